"""The ledger's rows taken apart again, by the tags and resources of the lines that they were summed from.

Each line gets its row's owners in their shares, so the parts always sum to the ledger. Amounts here are floats.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from meterbook.database import Database, Table
from meterbook.dataset.ledger.ownership import Ownership
from meterbook.reading.reductions import AMOUNTS

# Azure writes one resource's path in upper case on some lines and in lower case on others.
RESOURCE = """nullif(nullif(trim(CASE WHEN starts_with(resource, '/') THEN lower(resource) ELSE resource END),
    ''), 'NULL')"""
Sums = Mapping[str, tuple[str, str]]
"""By the name of each sum, its amount and SQL for the rows that it counts."""


@dataclass(frozen=True)
class Detail:
    """`ledger` has all of the company's rows, and `kept` the columns that placing them kept apart."""

    ownership: Ownership
    ledger: Table
    kept: Sequence[str]

    @property
    def db(self) -> Database:
        return self.ownership.charges.db

    @cached_property
    def tagged(self) -> Table:
        """The ledger with `tags`. Where a row has resources, it has a `line_key` and a factor for each amount."""
        shares = ", ".join(
            f"""coalesce({amount}::DOUBLE / nullif(sum({amount}) OVER cell, 0)::DOUBLE, 1 / count(*) OVER cell)
                AS {amount}"""
            for amount in AMOUNTS
        )
        parts = ", ".join(f"line.{amount}::DOUBLE * share.{amount} AS {amount}" for amount in AMOUNTS)
        # A share of a pool or of a discount comes from lines that may be other teams'.
        is_own = "pool IS NULL AND follows IS NULL" if self.ownership.names.parameters.team else "true"
        rows = f"""SELECT share.* REPLACE ({parts}), line_sums, CASE WHEN {is_own} THEN tags END AS tags,
                CASE WHEN {is_own} AND resource_sample IS NOT NULL THEN line_key END AS line_key
            FROM (SELECT * REPLACE ({shares}) FROM {self.ledger} WINDOW cell AS (PARTITION BY cell)) share
            JOIN ({self.ownership.with_cells(self.kept)}) line USING (cell)"""
        factors = ", ".join(f"coalesce({name} / nullif(line_sums.{name}, 0), 0) AS {name}_factor" for name in AMOUNTS)
        return self.db.table("tagged", f"SELECT * EXCLUDE (line_sums), {factors} FROM ({rows})")

    @cached_property
    def _lines(self) -> Table:
        return self.db.view("resource_lines", self.ownership.charges.resource_lines())

    def with_resources(self, rows: str) -> str:
        """SQL for a selection of `tagged`, with a row for each line and its `resource`."""
        parts = ", ".join(f"line.{amount} * {amount}_factor AS {amount}" for amount in AMOUNTS)
        return f"""(SELECT whole.* REPLACE ({parts}), {RESOURCE} AS resource
                FROM {self._lines} line JOIN {rows} whole USING (line_key)
            UNION ALL SELECT *, NULL FROM {rows} WHERE line_key IS NULL)"""

    def sums_by_resource(self, rows: str, columns: Sequence[str], sums: Sums) -> str:
        """SQL for sums over a selection of `tagged`, by its columns and `resource`. A group may take several rows.

        The lines are many, so they meet only a number for each group, and are cleaned once they are summed.
        """
        keyed = f"(SELECT *, hash({', '.join(['0', *columns])}) AS grouped FROM {rows})"

        def summed(suffix: str) -> str:
            return ", ".join(
                f"sum({amount}{suffix}) FILTER ({test}) AS {name}" for name, (amount, test) in sums.items()
            )

        factors = f"SELECT line_key, grouped, {summed('_factor')} FROM {keyed} GROUP BY ALL"
        parts = ", ".join(f"sum(line.{amount} * factor.{name}) AS {name}" for name, (amount, _) in sums.items())
        return f"""(SELECT * EXCLUDE (grouped) REPLACE ({RESOURCE} AS resource)
            FROM (SELECT DISTINCT {", ".join(["grouped", *columns])} FROM {keyed})
            JOIN (SELECT grouped, resource, {parts}
                  FROM {self._lines} line JOIN ({factors}) factor USING (line_key) GROUP BY ALL
                  UNION ALL SELECT grouped, NULL, {summed("")} FROM {keyed} WHERE line_key IS NULL GROUP BY ALL)
            USING (grouped))"""
