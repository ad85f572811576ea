"""Which names mean the same table. A name may lack its project or database, and even its schema."""

from collections import defaultdict
from collections.abc import Mapping


def short(name: str) -> str:
    """The name as schema.table."""
    return ".".join(name.split(".")[-2:])


def may_be(name: str, fuller: str) -> bool:
    return f".{fuller}".endswith(f".{name}")


def may_match(one: str, other: str) -> bool:
    return may_be(one, other) or may_be(other, one)


def completed(listed: tuple[str, ...], parsed: tuple[str, ...]) -> tuple[str, ...]:
    """The listed tables, each with its project if only the query's text has that. Without a list, the text's."""
    if not listed:
        return parsed
    return tuple(sorted({full for name in listed for full in [t for t in parsed if may_be(name, t)] or [name]}))


def shown_names(names: set[str]) -> dict[str, str]:
    """Each name as schema.table, unless two projects or databases have such a table."""
    homes = defaultdict(set)
    for name in names:
        if name != short(name):
            homes[short(name)].add(name)
    return {name: name if len(homes[short(name)]) > 1 else short(name) for name in names}


def intervals_of(read: set[str], changes: Mapping[str, float], known: set[str]) -> dict[str, float]:
    """The seconds between changes of each table that is read, where some changes can only be that table's.

    A partial name stands for a fuller one unless the `known` names have another that it could mean.

    >>> intervals_of({"prod.s.a", "prod.s.b", "s.c"}, {"dev.s.a": 60, "s.b": 60, "dev.s.c": 60}, {"prod.s.c"})
    {'prod.s.b': 60}
    """
    namesakes = defaultdict(set)
    for name in {*read, *changes, *known}:
        namesakes[name.rpartition(".")[2]].add(name)
    found = {}
    for name in read:
        alike = namesakes[name.rpartition(".")[2]]
        written = [other for other in alike if other in changes and may_match(name, other)]
        if any(_is_one_table(min(name, other, key=len), alike) for other in written):
            found[name] = min(changes[other] for other in written)
    return found


def _is_one_table(name: str, alike: set[str]) -> bool:
    meanings = [other for other in alike if may_be(name, other)]
    return all(may_be(other, max(meanings, key=len)) for other in meanings)
