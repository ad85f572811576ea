"""Looking tags up, however a provider spells their keys."""

import re

from meterbook.engine.database import Database, literal
from meterbook.sources.source import plain_name

PROVIDER_PREFIX = re.compile(r"(?i)^\s*(resource_?tags[/_])?(user[:_])?")


def tag_name(key: str) -> str:
    """
    >>> {tag_name(key) for key in ("user:CostCenter", "user_cost_center", "resourceTags/cost-center")}
    {'costcenter'}
    """
    return plain_name(PROVIDER_PREFIX.sub("", key))


class Tags:
    """The tag keys that occur in a table's `tags` column."""

    def __init__(self, db: Database, table: str) -> None:
        distinct = f"SELECT DISTINCT tags FROM {table} WHERE tags LIKE '%{{%'"
        self.keys: list[str] = db.values(f"SELECT DISTINCT unnest(json_keys(tags)) FROM ({distinct}) ORDER BY 1")

    def spellings(self, key: str) -> list[str]:
        """The exact spelling comes first, since a row can hold two."""
        return sorted((k for k in self.keys if tag_name(k) == tag_name(key)), key=lambda k: k != key)

    def value(self, *keys: str) -> str:
        """SQL for the first value under any of the keys."""
        pointers = ["/" + k.replace("~", "~0").replace("/", "~1") for key in keys for k in self.spellings(key)]
        values = [f"nullif(trim(tags ->> {literal(pointer)}), '')" for pointer in pointers]
        return f"CASE WHEN tags LIKE '%{{%' THEN coalesce({', '.join(values)}) END" if values else "NULL::VARCHAR"
