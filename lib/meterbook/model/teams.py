"""When two names are the same team. Nothing else compares team names."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence


def name_key(name: str) -> str:
    """A name without its case, surrounding space or Unicode form. Punctuation counts.

    >>> name_key(" Größe ") == name_key("GRO\\u0308SSE"), name_key("data-eng") == name_key("data_eng")
    (True, False)
    """
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).strip()


class Teams:
    """Compares team names. `spellings` is the parameter `spellings.values`: each name with its other spellings.

    >>> teams = Teams({"analytics": ["BI"]})
    >>> teams.same("bi ", "Analytics"), teams.find("bi", ["ml", "ANALYTICS"])
    (True, 'ANALYTICS')
    """

    def __init__(self, spellings: Mapping[str, Sequence[str]] | None = None) -> None:
        self._meant = {
            name_key(other): name_key(name) for name, others in (spellings or {}).items() for other in others
        }
        self._stated = {self.key(name): name for name in spellings or {}}

    def key(self, name: str | None) -> str | None:
        """What all spellings of a team have in common. A blank name is no team."""
        key = name_key(name or "")
        return self._meant.get(key, key) or None

    def stated(self, name: str) -> str | None:
        """The team's name as `spellings` has it, if at all."""
        return self._stated.get(self.key(name))

    def same(self, one: str | None, other: str | None) -> bool:
        """Whether both are one team, or both are none."""
        return self.key(one) == self.key(other)

    def find(self, name: str | None, among: Iterable[str]) -> str | None:
        """The first of `among` that is this team."""
        return next((other for other in among if self.same(name, other)), None)
