"""Placing each charge with a pipeline, team or pool, by rule or by tag."""

from collections.abc import Callable, Sequence

from meterbook.database import like, literal, literals
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.following import CATEGORY, IS_REDUCTION, charge_kind
from meterbook.dataset.names import Names, stated_team
from meterbook.model.allocation import Rule
from meterbook.model.errors import InputError, quoted, suggest

RULE_INPUTS = ("provider", "account", "account_name", "service", "sku", "matches")


class Ownership:
    def __init__(self, charges: Charges, names: Names) -> None:
        self.db, self.tags, self.names, self.parameters = charges.db, charges.tags, names, charges.parameters
        self.rules = self.parameters.rules
        by = self.parameters.by or ""
        self.by_key = by[4:] if by.startswith("tag:") else None
        if self.by_key and not self.tags.spellings(self.by_key):
            raise InputError(f"by is {quoted(by)}, but the bill has no such tag. {suggest(by[4:], self.tags.keys)}")
        keys = sorted({key for rule in self.rules for key in rule.tags})
        self.tag_columns = {key: f"tag_{position}" for position, key in enumerate(keys)}

    @property
    def era(self) -> str:
        """SQL that is the same for days on which the same rules hold."""
        edges = [f"day >= '{rule.first_day}'" for rule in self.rules if rule.first_day]
        edges += [f"day > '{rule.until}'" for rule in self.rules if rule.until]
        return " + ".join(f"({edge})::INT" for edge in sorted(set(edges))) or "0::INT"

    def place(self, rows: str, table: str, kept: Sequence[str], amounts: Sequence[str]) -> None:
        """Build `table`: the rows' amounts by the kept columns, kind of `charge`, pipeline, team, tag, pool and rule.

        A row `is_claimed` by its tag or by a rule that singles it out, and `is_named` by a rule's account, service or
        SKU. The rows must have billed, effective and quantity.
        """
        values = {"pipeline": "pipeline", "team": "team", **{c: key for key, c in self.tag_columns.items()}}
        extracted = [f"{self.tags.value(key)} AS {column}" for column, key in values.items()]
        extracted.append(f"{self.tags.value(self.by_key) if self.by_key else 'NULL::VARCHAR'} AS tag")
        labels = ", ".join(dict.fromkeys(["day", "billing_account", "commitment", *kept, *RULE_INPUTS]))
        sums = ", ".join(f"sum({amount}) AS {amount}" for amount in amounts)
        # Azure's two exports give one measure each, so a row's kind shows only once they are summed.
        summed = f"""SELECT {labels}, {CATEGORY} AS category, {", ".join(extracted)}, is_reduction,
            {sums} FROM (SELECT *, {IS_REDUCTION} AS is_reduction FROM {rows}) GROUP BY ALL"""
        self.db.run(f"""CREATE TABLE {table} AS
            SELECT * EXCLUDE (is_reduction) REPLACE (lower(commitment) AS commitment),
                {charge_kind("is_reduction")} AS charge,
                coalesce(pipeline, team) IS NOT NULL AS is_tagged FROM ({summed})""")
        # Rules are tried once for each kind of charge, not for each day.
        inputs = ", ".join([*RULE_INPUTS, "charge", "is_tagged", *self.tag_columns.values(), self.era])
        cases = " ".join(f"WHEN {self._condition(rule)} THEN {n}" for n, rule in enumerate(self.rules, 1))
        kinds = f"SELECT DISTINCT ON (kind) * FROM (SELECT *, hash({inputs}) AS kind FROM {table})"
        matched = f"SELECT kind, CASE {cases} END AS number FROM ({kinds})"
        numbered = (
            f"{table} JOIN ({matched}) ON kind = hash({inputs})"
            if cases
            else f"(SELECT *, NULL::INT AS number FROM {table})"
        )

        def of_rule(texts: list[str | None]) -> str:
            return f"list_extract([{literals(texts)}]::VARCHAR[], number)"

        def is_among(test: Callable[[Rule], object]) -> str:
            return f"coalesce(number IN {[0, *(n for n, rule in enumerate(self.rules, 1) if test(rule))]}, false)"

        # The patterns of a rule that serves several teams may name the others' resources.
        labels_of_rules: list[str | None] = [
            rule.label(n, with_patterns=bool(rule.team or not self.parameters.team))
            for n, rule in enumerate(self.rules, 1)
        ]
        ruled = f"""SELECT * REPLACE (coalesce({of_rule([r.pipeline for r in self.rules])}, pipeline) AS pipeline),
            {of_rule([r.team for r in self.rules])} AS rule_team, {of_rule([r.pool for r in self.rules])} AS pool,
            coalesce({of_rule(labels_of_rules)}, CASE WHEN pipeline IS NOT NULL THEN 'Tag: pipeline'
                                                      WHEN team IS NOT NULL THEN 'Tag: team' END) AS rule,
            is_tagged OR {is_among(lambda r: r.tags or r.resource or r.charge)} AS is_claimed,
            {is_among(lambda r: r.account or r.service or r.sku)} AS is_named, NULL::VARCHAR AS follows
            FROM {numbered}"""
        self.db.run(f"CREATE OR REPLACE TABLE {table} AS {self._owned(ruled)}")
        for kind in ("pipeline", "team", *["tag"] * bool(self.by_key)):
            self.names.unify(table, kind, "abs(effective)")

    def _owned(self, ruled: str) -> str:
        """A pool's rows have no owner until it is split."""
        spent = [
            "number",
            "rule_team",
            "account_name",
            "matches",
            *self.tag_columns.values(),
            *["kind"] * bool(self.rules),
        ]
        return f"""SELECT * EXCLUDE ({", ".join(spent)}) REPLACE (
            coalesce(account_name || ' (' || account || ')', account, account_name) AS account,
            CASE WHEN pool IS NULL THEN pipeline END AS pipeline,
            CASE WHEN pool IS NULL THEN coalesce(rule_team, {stated_team(self.parameters)}, team) END AS team)
            FROM ({ruled})"""

    def _condition(self, rule: Rule) -> str:
        def any_of(columns: Sequence[str], patterns: Sequence[str]) -> str:
            return " OR ".join(like(f"lower({column})", pattern) for column in columns for pattern in patterns)

        aliases, known = self.names.aliases, self.parameters.resource_patterns
        tests = [any_of([name], getattr(rule, name)) for name in ("provider", "service", "sku")]
        tests.append(any_of(["account", "account_name"], rule.account))
        for key, patterns in rule.tags.items():
            others = [other for other, name in aliases.items() if name.lower() in map(str.lower, patterns)]
            tests.append(any_of([self.tag_columns[key]], [*patterns, *others]))
        tests.append(" OR ".join(f"contains(matches, ',{known.index(p.lower())},')" for p in rule.resource))
        tests += [f"replace(charge, 'negation', 'commitment') IN ({literals(rule.charge)})"] if rule.charge else []
        tests += ["NOT is_tagged"] if rule.untagged else []
        tests += [f"day >= {literal(rule.first_day)}"] if rule.first_day else []
        tests += [f"day <= {literal(rule.until)}"] if rule.until else []
        return " AND ".join(f"({test})" for test in tests if test) or "true"
