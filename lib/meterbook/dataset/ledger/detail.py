"""The ledger's rows taken apart again, by the tags and resources of the lines that they were summed from.

Each line gets its row's owners in their shares, so the parts always sum to the ledger. Amounts here are floats.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from meterbook.database import Database, Table, literal, literals
from meterbook.dataset.ledger.ownership import Ownership
from meterbook.reading.reductions import AMOUNTS

# Azure writes one resource's path in upper case on some lines and in lower case on others.
RESOURCE = """nullif(nullif(trim(CASE WHEN starts_with(resource, '/') THEN lower(resource) ELSE resource END),
    ''), 'NULL')"""
Sums = Mapping[str, tuple[str, str]]
"""By the name of each sum, its amount and SQL for the rows that it counts."""


@dataclass(frozen=True)
class Detail:
    """`ledger` has all of the company's rows, and `kept` the columns that placing them kept apart.

    Where it `holds_lines`, the first question about resources takes longer, and each later one a fraction of that.
    """

    ownership: Ownership
    ledger: Table
    kept: Sequence[str]
    holds_lines: bool
    _tag_columns: dict[str, str] = field(default_factory=dict, init=False, compare=False)

    @property
    def db(self) -> Database:
        return self.ownership.charges.db

    @cached_property
    def tagged(self) -> Table:
        """The ledger with `tags`. A row with resources has its lines' `line_group`, and a factor for each amount."""
        shares = ", ".join(
            f"""coalesce({amount}::DOUBLE / nullif(sum({amount}) OVER cell, 0)::DOUBLE, 1 / count(*) OVER cell)
                AS {amount}"""
            for amount in AMOUNTS
        )
        parts = ", ".join(f"line.{amount}::DOUBLE * share.{amount} AS {amount}" for amount in AMOUNTS)
        # A share of a pool or of a discount comes from lines that may be other teams'.
        is_own = "pool IS NULL AND follows IS NULL" if self.ownership.names.parameters.team else "true"
        rows = f"""SELECT share.* REPLACE ({parts}), line_sums, line_key, CASE WHEN {is_own} THEN tags END AS tags,
                CASE WHEN {is_own} AND resource_sample IS NOT NULL
                    THEN dense_rank() OVER (ORDER BY line.day, line_key)::INT END AS line_group
            FROM (SELECT * REPLACE ({shares}) FROM {self.ledger} WINDOW cell AS (PARTITION BY cell)) share
            JOIN ({self.ownership.with_cells(self.kept)}) line USING (cell)"""
        factors = ", ".join(f"coalesce({name} / nullif(line_sums.{name}, 0), 0) AS {name}_factor" for name in AMOUNTS)
        return self.db.table("tagged", f"SELECT * EXCLUDE (line_sums), {factors} FROM ({rows})")

    def tag_column(self, dimension: str) -> str:
        """The column of `tagged` that has a tag's values. JSON is slow to read, so each tag is read once."""
        if dimension not in self._tag_columns:
            value, column = self.ownership.tag_value(dimension), f"tag_{len(self._tag_columns)}"
            self.db.run(f"ALTER TABLE {self.tagged} ADD {column} VARCHAR; UPDATE {self.tagged} SET {column} = {value}")
            self._tag_columns[dimension] = column
        return self._tag_columns[dimension]

    @cached_property
    def _lines(self) -> Table:
        """Each line's `line_group`, amounts and `resource`, which is a number for `_names` where lines are held."""
        groups = f"(SELECT DISTINCT line_key, line_group FROM {self.tagged} WHERE line_group IS NOT NULL)"
        lines = f"({self._stored_lines}) JOIN {groups} USING (line_key)"
        if not self.holds_lines:
            return self.db.view("lines", f"FROM {lines}")
        numbered = f"{lines} JOIN {self._names} ON resource IS NOT DISTINCT FROM written"
        return self.db.table("lines", f"SELECT line_group, number AS resource, {', '.join(AMOUNTS)} FROM {numbered}")

    @cached_property
    def _stored_lines(self) -> str:
        return self.ownership.charges.resource_lines()

    @cached_property
    def _names(self) -> Table:
        names = f"SELECT row_number() OVER ()::INT AS number, resource AS written, {RESOURCE} AS name"
        return self.db.table("resources", f"{names} FROM (SELECT DISTINCT resource FROM ({self._stored_lines}))")

    def _named(self, rows: str) -> str:
        """SQL for rows that come from `_lines`, with each `resource` by its name."""
        if not self.holds_lines:
            return f"SELECT * REPLACE ({RESOURCE} AS resource) FROM ({rows})"
        return f"SELECT part.* REPLACE (name AS resource) FROM ({rows}) part JOIN {self._names} ON resource = number"

    def with_resources(self, rows: str) -> str:
        """SQL for a selection of `tagged`, with a row for each line and its `resource`."""
        return f"({self._by_line(rows, self._lines)} UNION ALL SELECT *, NULL FROM {rows} WHERE line_group IS NULL)"

    def of_resources(self, rows: str, names: Sequence[str]) -> str:
        """The same for a few resources alone. Their lines are picked roughly first, since naming all is slow."""
        lines: str = self._lines
        if not self.holds_lines:
            picked = " OR ".join(
                f"contains({'lower(resource)' if name.startswith('/') else 'resource'}, {literal(name)})"
                for name in names
            )
            lines = self.db.table("picked", f"FROM {lines} WHERE {picked}")
        return f"(FROM ({self._by_line(rows, lines)}) WHERE resource IN ({literals(names)}))"

    def _by_line(self, rows: str, lines: str) -> str:
        parts = ", ".join(f"line.{amount} * {amount}_factor AS {amount}" for amount in AMOUNTS)
        joined = f"{lines} line JOIN {rows} whole USING (line_group)"
        return self._named(f"SELECT whole.* REPLACE ({parts}), resource FROM {joined}")

    def sums_by_resource(self, rows: str, columns: Sequence[str], sums: Sums) -> str:
        """SQL for sums over a selection of `tagged`, by its columns and `resource`. A group may take several rows.

        The lines are many, so they meet only a number for each group, and are named once they are summed.
        """
        keyed = f"(SELECT *, hash({', '.join(['0', *columns])}) AS grouped FROM {rows})"

        def summed(suffix: str) -> str:
            return ", ".join(
                f"sum({amount}{suffix}) FILTER ({test}) AS {name}" for name, (amount, test) in sums.items()
            )

        factors = f"SELECT line_group, grouped, {summed('_factor')} FROM {keyed} GROUP BY ALL"
        parts = ", ".join(f"sum(line.{amount} * factor.{name}) AS {name}" for name, (amount, _) in sums.items())
        lines = f"""SELECT grouped, resource, {parts}
            FROM {self._lines} line JOIN ({factors}) factor USING (line_group) GROUP BY ALL"""
        others = f"SELECT grouped, NULL, {summed('')} FROM {keyed} WHERE line_group IS NULL GROUP BY ALL"
        groups = f"SELECT DISTINCT {', '.join(['grouped', *columns])} FROM {keyed}"
        return f"(FROM ({groups}) JOIN ({self._named(lines)} UNION ALL {others}) USING (grouped))"
