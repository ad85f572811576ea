"""Looking tags up, however a provider spells their keys."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from meterbook.database import Database, Table, literal
from meterbook.sources.source import plain_name

PROVIDER_PREFIX = re.compile(r"(?i)^\s*(resource_?tags[/_])?(user[:_])?")
FEW_VALUES, MANY_VALUES = 100, 1_000
PERSONAL_KEY = r"^name$|createdby|creator|owner|user|email|contact|author|runas"
IDENTIFIER = r"[0-9a-f]{8}-?[0-9a-f]{4}|\d{4}-?\d\d-?\d\d|\d{7}"


def tag_name(key: str) -> str:
    """A key without its provider's prefix, case and punctuation.

    >>> {tag_name(key) for key in ("user:CostCenter", "user_cost_center", "resourceTags/cost-center")}
    {'costcenter'}
    """
    return plain_name(PROVIDER_PREFIX.sub("", key))


@dataclass(frozen=True)
class Tags:
    """The tag `keys` that occur in a bill, and by `tag_name` the `other_keys` that the parameters say mean the same."""

    keys: list[str]
    other_keys: Mapping[str, list[str]]

    def spellings(self, key: str) -> list[str]:
        """The exact spelling comes first, since a row can hold two."""
        wanted = [tag_name(k) for k in (key, *self.other_keys.get(tag_name(key), ()))]
        found = [k for k in self.keys if tag_name(k) in wanted]
        return sorted(found, key=lambda k: (k != key, wanted.index(tag_name(k))))

    def value(self, key: str) -> str:
        """SQL for the first value under any spelling of the key."""
        pointers = ["/" + k.replace("~", "~0").replace("/", "~1") for k in self.spellings(key)]
        values = [f"nullif(trim(tags ->> {literal(pointer)}), '')" for pointer in pointers]
        return f"CASE WHEN tags LIKE '%{{%' THEN coalesce({', '.join(values)}) END" if values else "NULL::VARCHAR"


def find_tags(db: Database, charges: Table, other_keys: Mapping[str, list[str]]) -> Tags:
    distinct = f"SELECT DISTINCT tags FROM {charges} WHERE tags LIKE '%{{%'"
    keys = db.values(f"SELECT DISTINCT unnest(json_keys(tags)) FROM ({distinct}) ORDER BY 1")
    return Tags(keys, {tag_name(key): others for key, others in other_keys.items()})


@dataclass(frozen=True)
class TagKey:
    """A tag key on the bill, and the `share` of absolute cost that has it."""

    key: str
    share: float
    distinct_values: int
    example: str
    holds_identifiers: bool

    @property
    def is_grouping(self) -> bool:
        """Whether it names kinds of work, rather than single things or people."""
        is_personal = "@" in self.example or re.search(PERSONAL_KEY, tag_name(self.key))
        return not (self.holds_identifiers or is_personal or self.distinct_values > FEW_VALUES)


def survey(db: Database, charges: str) -> list[TagKey]:
    """The tag keys on these charges, those that cover the most cost first."""
    found = db.rows(f"""
        WITH texts AS (SELECT tags, sum(abs(effective))::DOUBLE AS cost FROM {charges} GROUP BY tags),
        pairs AS (SELECT unnest(json_keys(tags)) AS key, unnest(tags ->> '$.*') AS value, cost
                  FROM texts WHERE tags LIKE '%{{%')
        SELECT key, least(1, coalesce(sum(cost) / nullif((SELECT sum(cost) FROM texts), 0), 0)) AS share,
            count(DISTINCT hash(value)) AS n, arg_max(value, cost),
            n > {MANY_VALUES} OR n > 10 AND avg(regexp_matches(lower(value), {literal(IDENTIFIER)})::INT) > 0.5
        FROM pairs WHERE trim(value) <> '' GROUP BY key ORDER BY share DESC, key""")
    return [TagKey(*row) for row in found]
