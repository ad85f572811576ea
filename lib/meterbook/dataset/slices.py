"""Any slice of the costs: the rows that a team may see and that match its filters, summed by any dimensions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NoReturn

from meterbook.database import identifier, like, literal
from meterbook.dataset.ledger.detail import Sums
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.dataset.ledger.tags import PROVIDER_PREFIX, tag_name
from meterbook.dataset.narrowing import of_team
from meterbook.model.dimensions import ORGANISATION, TAG, Filter
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.periods import Period
from meterbook.model.scope import Scope

SUGGESTED_FROM, MOST_UNMATCHED = 5_000, 5
MOST_TAG_TEXTS = 5_000
# The vendor names these, so they say nothing of a team.
PUBLIC = ("provider", "region", "service", "sku", "category")


@dataclass(frozen=True)
class Slice:
    """The rows of an unfiltered `ledger` that match all `filters`."""

    ledger: Ledger
    filters: tuple[Filter, ...] = ()

    def narrowed(self, where: Filter) -> "Slice":
        return replace(self, filters=(*self.filters, where)) if where else self

    @property
    def has_resources(self) -> bool:
        return self.ledger.db.any(f"FROM {self.ledger.charges.rows} WHERE resource_sample IS NOT NULL")

    def grouping_tags(self, period: Period) -> list[str]:
        """The tags that sort costs into a few groups, as dimensions. A bill with very many tag texts gives none."""
        charges = self.ledger.charges
        owners = [key for name in ("pipeline", "team") for key in charges.tags.spellings(name)]
        if set(charges.tags.keys) <= set(owners):
            return []
        if self.ledger.db.values(f"SELECT approx_count_distinct(tags) FROM {charges.rows}")[0] > MOST_TAG_TEXTS:
            return []
        keys = [tag.key for tag in self.ledger.tag_keys(period) if tag.is_grouping and tag.key not in owners]
        return list({tag_name(key): TAG + PROVIDER_PREFIX.sub("", key) for key in keys}.values())

    def column(self, dimension: str) -> str:
        """SQL for a dimension's value."""
        if dimension.startswith(TAG):
            return self.ledger.detail.tag_column(dimension)
        if dimension not in ORGANISATION:
            return dimension
        teams = self.ledger.ownership.names.parameters.teams
        cases = [f"WHEN {literal(team)} THEN {literal(getattr(facts, dimension))}" for team, facts in teams.items()]
        return f"(CASE team {' '.join(cases)} END)::VARCHAR" if cases else "NULL::VARCHAR"

    def rows(self, dimensions: Collection[str] = ()) -> str:
        """SQL for the rows, in enough detail for these dimensions. They have the ledger's columns, and maybe more."""
        if not self._needs_resources(dimensions):
            return self._summed_rows(dimensions)
        lines = self.ledger.detail.with_resources(self._summed_rows(dimensions))
        return f"(FROM {lines} WHERE {self._condition(of_resources=True)})"

    def rows_of(self, resources: Sequence[str], dimensions: Collection[str]) -> str:
        """SQL for the `rows` of some resources, which are named as `sums` gave them."""
        return self.ledger.detail.of_resources(self._summed_rows([*dimensions, "resource"]), resources)

    def sums(self, dimensions: Sequence[str], sums: Sums, more: dict[str, str] | None = None) -> str:
        """SQL for the sums by a column for each dimension, and by `more` columns, which are SQL by name.

        Only rows that some sum counts form a group. Each sum is a float, and NULL where it counts none.
        """
        columns = {name: self.column(name) for name in dimensions if name != "resource"} | (more or {})
        # Numbered, since tags may differ by case alone, and SQL's names cannot.
        numbered = [f"level_{number}" for number in range(len(columns))]
        added = "".join(f", {sql} AS {name}" for name, sql in zip(numbered, columns.values(), strict=True))
        counted = " OR ".join(dict.fromkeys(f"({test})" for _, test in sums.values()))
        rows = f"(SELECT *{added} FROM {self._summed_rows(dimensions)} WHERE {counted})"
        named = [f"{level} AS {identifier(name)}" for level, name in zip(numbered, columns, strict=True)]
        if self._needs_resources(dimensions):
            rows = self.ledger.detail.sums_by_resource(rows, numbered, sums)
            rows += f" WHERE {self._condition(of_resources=True)}"
            named += ["resource"] if "resource" in dimensions else []
            totals = [f"sum({name}) AS {name}" for name in sums]
        else:
            totals = [f"sum({amount}) FILTER ({test})::DOUBLE AS {name}" for name, (amount, test) in sums.items()]
        return f"SELECT {', '.join([*named, *totals])} FROM {rows} GROUP BY ALL"

    def movement(self, dimensions: Sequence[str], scope: Scope, more: dict[str, str] | None = None) -> str:
        """SQL for `current` cost, and on comparable days the `previous` and `compared` cost."""
        now = self.ledger.comparable_rows(scope.period, scope.against)
        before = self.ledger.comparable_rows(scope.against, scope.period)
        rows = {"previous": before, "compared": now, "current": within(scope.period)}
        return self.sums(dimensions, {name: ("effective", test) for name, test in rows.items()}, more)

    def as_ledger(self, scope: Scope) -> Ledger:
        """A ledger of these rows alone. Filters that match none of the company's costs are refused."""
        company, db = self._of_company(), self.ledger.db
        amounts = [f"round(sum({name}), 9)::{SQL_DECIMAL} AS {name}" for name in ("billed", "effective")]
        labels = [name for name in self.ledger.columns if name not in ("billed", "effective", "quantity")]
        rows = f"SELECT {', '.join([*labels, *amounts])}, sum(quantity) AS quantity FROM {company.rows()} GROUP BY ALL"
        table = db.table("filtered", rows)
        if not db.any(f"FROM {table} WHERE {within(scope.period)} OR {within(scope.against)}"):
            self._refuse(scope)
        return replace(self.ledger, company_rows=table).narrowed(self.ledger.team)

    def as_shown(self, where: Filter) -> Filter:
        """A filter as a team's report may word it. A pattern that fits none of its costs may name another team."""
        team = self.ledger.team
        return {
            dimension: self._own_patterns(dimension, patterns) if team and dimension not in PUBLIC else patterns
            for dimension, patterns in where.items()
        }

    def _own_patterns(self, dimension: str, patterns: Sequence[str | None]) -> list[str | None]:
        def is_barred(pattern: str | None) -> bool:
            return bool(pattern and pattern.startswith("!"))

        own = self._fitting(dimension, patterns)
        if all(map(is_barred, own)) and not all(map(is_barred, patterns)):
            return [f"outside {self.ledger.team}"]
        return own or [f"within {self.ledger.team}"]

    def unmatched(self, where: Filter) -> list[tuple[str, str]]:
        """The patterns that fit no cost, in a filter that may match all the same. A team is told of none."""
        found = []
        for dimension, patterns in {} if self.ledger.team else where.items():
            if len(patterns) > 1 or (patterns[0] or "").startswith("!"):
                fitting = self._fitting(dimension, patterns)
                found += [(dimension, each.removeprefix("!")) for each in patterns if each and each not in fitting]
        return found[:MOST_UNMATCHED]

    def _fitting(self, dimension: str, patterns: Sequence[str | None]) -> list[str | None]:
        """The patterns that, without their !, fit some cost of the report's team."""
        bare = [(pattern or "").removeprefix("!").strip() or None for pattern in patterns]
        tests = ", ".join(f"bool_or({self._matches(dimension, pattern)})" for pattern in bare)
        [fits] = self.ledger.db.rows(f"SELECT {tests} FROM {Slice(self.ledger).rows([dimension])}")
        return [pattern for pattern, is_fitting in zip(patterns, fits, strict=True) if is_fitting]

    def _refuse(self, scope: Scope) -> NoReturn:
        db, company = self.ledger.db, self._of_company()
        for dimension, patterns in (pair for where in self.filters for pair in where.items()):
            if not db.any(f"FROM {replace(company, filters=({dimension: patterns},)).rows()}"):
                listed = ", ".join(quoted(pattern or "") for pattern in patterns)
                hint = self._nearest(dimension, patterns)
                raise InputError(f"where.{dimension} is {listed}, which matches no cost. {hint}")
        raise InputError(
            f"No cost in {scope.period.title} or {scope.against.title} matches all of where. "
            "Leave out a condition, or choose another period."
        )

    def _nearest(self, dimension: str, patterns: Sequence[str | None]) -> str:
        sums = Slice(self.ledger).sums([dimension], {"cost": ("effective", "true")})
        values = self.ledger.db.values(f"""SELECT {identifier(dimension)} AS value FROM ({sums})
            WHERE value IS NOT NULL ORDER BY abs(cost) DESC, value LIMIT {SUGGESTED_FROM}""")
        if not values:
            return f"No cost has any {dimension}."
        wanted, by_lower = (patterns[0] or "").strip("!*?").lower(), {value.lower(): value for value in values}
        near = [value for value in by_lower if wanted and wanted in value] + get_close_matches(wanted, by_lower)
        if near:
            return f"The nearest values are: {', '.join(by_lower[value] for value in list(dict.fromkeys(near))[:5])}."
        return suggest("", values[:10])

    def _of_company(self) -> "Slice":
        return replace(self, ledger=replace(self.ledger, team=None))

    def _needs_resources(self, dimensions: Collection[str]) -> bool:
        return "resource" in dimensions or any("resource" in where for where in self.filters)

    def _summed_rows(self, dimensions: Collection[str]) -> str:
        """SQL for the rows before they are split by resource."""
        named = [*dimensions, *(dimension for where in self.filters for dimension in where)]
        is_detailed = any(name == "resource" or name.startswith(TAG) for name in named)
        table = self.ledger.detail.tagged if is_detailed else self.ledger.detail.ledger
        return f"(FROM {table} WHERE {of_team(self.ledger.team)} AND {self._condition(of_resources=False)})"

    def _condition(self, of_resources: bool) -> str:
        """SQL for the filters on resources, or for all the others."""
        tests = []
        for dimension, patterns in (pair for where in self.filters for pair in where.items()):
            if (dimension == "resource") != of_resources:
                continue
            barred = [pattern for pattern in patterns if pattern and pattern.startswith("!")]
            tests += [f"NOT {self._matches(dimension, pattern[1:].strip() or None)}" for pattern in barred]
            if wanted := [self._matches(dimension, pattern) for pattern in patterns if pattern not in barred]:
                tests.append(f"({' OR '.join(wanted)})")
        return " AND ".join(tests) or "true"

    def _matches(self, dimension: str, pattern: str | None) -> str:
        column, names = self.column(dimension), self.ledger.ownership.names
        if pattern is None:
            return f"({column} IS NULL)"
        if dimension in ("team", "pipeline"):
            pattern = names.spelt(dimension, pattern) or pattern
        # The ledger writes an account as "name (id)", and a pattern may be for either.
        forms = [pattern, f"{pattern} (*)", f"* ({pattern})"] if dimension == "account" else [pattern]
        return f"coalesce({' OR '.join(like(f'lower({column})', form) for form in forms)}, false)"
