"""Placing each charge with a pipeline, team or pool, by rule or by tag."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from meterbook.database import Table, like, literal, literals
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.following import CATEGORY, IS_REDUCTION, charge_kind
from meterbook.dataset.names import Names, stated_team
from meterbook.model.allocation import Rule
from meterbook.model.dimensions import TAG
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.tables import DIMENSIONS

RULE_INPUTS = ("provider", "account", "account_name", "service", "sku", "matches")


@dataclass(frozen=True)
class Ownership:
    """The parameters' rules and the bill's tags, which together say whose a charge is."""

    charges: Charges
    names: Names

    @property
    def rules(self) -> list[Rule]:
        return self.names.parameters.rules

    def place(self, rows: str, kept: Sequence[str], amounts: Sequence[str]) -> Table:
        """The rows' amounts by dimension, kept column, kind of `charge`, pipeline, team, tag, pool and rule.

        A row `is_claimed` by its tag or by a rule that singles it out, and `is_named` by a rule's account, service or
        SKU. A pool's rows have no owner until it is split. The rows must have billed, effective and quantity.
        """
        parameters = self.names.parameters
        spent = ", ".join(["number", "rule_team", "account_name", "matches", *self._tag_columns.values()])
        owned = f"""SELECT * EXCLUDE ({spent}) REPLACE (
                coalesce(account_name || ' (' || account || ')', account, account_name) AS account,
                CASE WHEN pool IS NULL THEN pipeline END AS pipeline,
                CASE WHEN pool IS NULL THEN coalesce(rule_team, {stated_team(parameters)}, team) END AS team),
            NULL::VARCHAR AS follows, false AS is_spread, false AS is_idle
            FROM ({self._ruled(self._numbered(self._summed(rows, kept, amounts)))})"""
        placed = self.charges.db.table("placed", owned)
        for kind in ("pipeline", "team", "tag"):
            self.names.unify(placed, kind, "abs(effective)")
        return placed

    def place_resources(self, rows: str, apart: Sequence[str], quantity: int) -> Table:
        """The line items on which `rows` holds, placed by resource. Days are summed unless a value of `apart` differs.

        Line items come with effective cost alone. With a `quantity` of 0, negative usage is a discount.
        """
        keys = ", ".join([*apart, self._era])
        lines = self.charges.resources(rows, keys, self.names.parameters.resource_patterns)
        measured = f"(SELECT *, effective AS billed, {quantity} AS quantity FROM {lines})"
        return self.place(measured, ["resource"], ["billed", "effective"])

    @cached_property
    def _tag_columns(self) -> dict[str, str]:
        """A column's name for each tag key that a rule tests."""
        keys = sorted({key for rule in self.rules for key in rule.tags})
        return {key: f"tag_{position}" for position, key in enumerate(keys)}

    @property
    def _era(self) -> str:
        """SQL that is the same for days on which the same rules hold."""
        edges = [f"day >= '{rule.first_day}'" for rule in self.rules if rule.first_day]
        edges += [f"day > '{rule.until}'" for rule in self.rules if rule.until]
        return " + ".join(f"({edge})::INT" for edge in sorted(set(edges))) or "0::INT"

    def tag_value(self, dimension: str) -> str:
        """SQL for the value of a dimension such as tag:env."""
        tags, key = self.charges.tags, dimension.removeprefix(TAG)
        if not tags.spellings(key):
            # The keys on other teams' lines are not for a team to see.
            hint = "Check its spelling." if self.names.parameters.team else suggest(key, tags.keys)
            raise InputError(f"{quoted(dimension)} is asked for, but the bill has no such tag. {hint}")
        return tags.value(key)

    def with_cells(self, kept: Sequence[str]) -> str:
        """SQL for the bills' daily rows, each with the `cell` of the placed rows that it went into."""
        return f"SELECT *, hash({', '.join(self._labels(kept).values())}) AS cell FROM {self.charges.rows}"

    def _labels(self, kept: Sequence[str]) -> dict[str, str]:
        """SQL by name for all that a rule can test, with the tags that matter."""
        labels = {name: name for name in ("day", "billing_account", "commitment", *kept, *RULE_INPUTS, *DIMENSIONS)}
        tags = [("pipeline", "pipeline"), ("team", "team"), *self._tag_columns.items()]
        labels |= {column: self.charges.tags.value(key) for key, column in tags}
        by = self.names.parameters.main_dimension or ""
        grouping_tag = self.tag_value(by) if by.startswith(TAG) else "NULL::VARCHAR"
        return labels | {"category": CATEGORY, "tag": grouping_tag, "is_reduction": IS_REDUCTION}

    def _summed(self, rows: str, kept: Sequence[str], amounts: Sequence[str]) -> str:
        """SQL for the amounts by their labels. A `cell` stands for one set of those."""
        labels = self._labels(kept)
        labelled = ", ".join([*(f"{sql} AS {name}" for name, sql in labels.items()), *amounts])
        names, sums = ", ".join(labels), ", ".join(f"sum({amount}) AS {amount}" for amount in amounts)
        # Azure's two exports give one measure each, so a row's kind shows only once they are summed.
        return f"""SELECT * EXCLUDE (is_reduction) REPLACE (lower(commitment) AS commitment), hash({names}) AS cell,
                {charge_kind("is_reduction")} AS charge, coalesce(pipeline, team) IS NOT NULL AS is_tagged
            FROM (SELECT {names}, {sums} FROM (SELECT {labelled} FROM {rows}) GROUP BY ALL)"""

    def _numbered(self, summed: str) -> str:
        """SQL that adds the `number` of the first rule that holds. Rules are tried once for each kind of charge."""
        if not self.rules:
            return f"SELECT *, NULL::INT AS number FROM ({summed})"
        inputs = ", ".join([*RULE_INPUTS, "charge", "is_tagged", *self._tag_columns.values(), self._era])
        cases = " ".join(f"WHEN {self._condition(rule)} THEN {n}" for n, rule in enumerate(self.rules, 1))
        return f"""WITH summed AS MATERIALIZED (SELECT *, hash({inputs}) AS kind FROM ({summed}))
            SELECT * EXCLUDE (kind) FROM summed
            JOIN (SELECT kind, CASE {cases} END AS number FROM (SELECT DISTINCT ON (kind) * FROM summed))
                USING (kind)"""

    def _ruled(self, numbered: str) -> str:
        """SQL that adds what each row's rule says of it."""

        def of_rule(texts: Sequence[str | None]) -> str:
            return f"list_extract([{literals(texts)}]::VARCHAR[], number)"

        def is_among(test: Callable[[Rule], object]) -> str:
            return f"coalesce(number IN {[0, *(n for n, rule in enumerate(self.rules, 1) if test(rule))]}, false)"

        # The patterns of a rule that serves several teams may name the others' resources.
        is_company = not self.names.parameters.team
        labels = [rule.label(n, with_patterns=is_company or bool(rule.team)) for n, rule in enumerate(self.rules, 1)]
        return f"""SELECT * REPLACE (coalesce({of_rule([r.pipeline for r in self.rules])}, pipeline) AS pipeline),
            {of_rule([r.team for r in self.rules])} AS rule_team, {of_rule([r.pool for r in self.rules])} AS pool,
            coalesce({of_rule(labels)}, CASE WHEN pipeline IS NOT NULL THEN 'Tag: pipeline'
                                             WHEN team IS NOT NULL THEN 'Tag: team' END) AS rule,
            is_tagged OR {is_among(lambda r: r.tags or r.resource or r.charge)} AS is_claimed,
            {is_among(lambda r: r.account or r.service or r.sku)} AS is_named
            FROM ({numbered})"""

    def _condition(self, rule: Rule) -> str:
        def any_of(columns: Sequence[str], patterns: Sequence[str]) -> str:
            return " OR ".join(like(f"lower({column})", pattern) for column in columns for pattern in patterns)

        aliases, known = self.names.aliases, self.names.parameters.resource_patterns
        tests = [any_of([name], getattr(rule, name)) for name in ("provider", "service", "sku")]
        tests.append(any_of(["account", "account_name"], rule.account))
        for key, patterns in rule.tags.items():
            others = [other for other, name in aliases.items() if name.lower() in map(str.lower, patterns)]
            tests.append(any_of([self._tag_columns[key]], [*patterns, *others]))
        tests.append(" OR ".join(f"contains(matches, ',{known.index(p.lower())},')" for p in rule.resource))
        tests += [f"replace(charge, 'negation', 'commitment') IN ({literals(rule.charge)})"] if rule.charge else []
        tests += ["NOT is_tagged"] if rule.untagged else []
        tests += [f"day >= {literal(rule.first_day)}"] if rule.first_day else []
        tests += [f"day <= {literal(rule.until)}"] if rule.until else []
        return " AND ".join(f"({test})" for test in tests if test) or "true"
