"""Whose each query is: what the parameters or its labels say, else whose cost it is on the bill."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from meterbook.database import Database, literal, literals
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.names import Names
from meterbook.dataset.queries.costs import BILL_LINES, ON_DEMAND

NEARLY_ALL = Decimal("0.9")
# What a bill knows of where a query ran: its project on demand, else its warehouse.
PLACE = f"CASE WHEN model = '{ON_DEMAND}' THEN project ELSE upper(warehouse) END"
WAREHOUSE_MODELS = ("Snowflake", "Databricks")


@dataclass(frozen=True)
class Payer:
    """Whose cost a place's queries are, where they do not say so themselves."""

    model: str
    place: str | None
    team: str | None
    pipeline: str | None

    @property
    def pays(self) -> str:
        """SQL that is true for those executions."""
        return f"model = {literal(self.model)} AND {PLACE} IS NOT DISTINCT FROM {literal(self.place)}"


@dataclass(frozen=True)
class Line:
    """Cost on the bill. `place` is an account as the ledger names it, or a warehouse."""

    place: str | None
    team: str | None
    pipeline: str | None
    cost: Decimal

    def is_at(self, place: str) -> bool:
        return self.place == place or (self.place or "").endswith(f"({place})")


def settle_teams(db: Database, names: Names) -> None:
    """Settles `kinds.team`. A label gives way to the pipeline's owner if it names a former one, or is overruled."""
    names.unify("kinds", "pipeline")
    names.unify("kinds", "team")
    stated = [names.spelt("pipeline", name) for name, pipeline in names.parameters.pipelines.items() if pipeline.team]
    db.run(f"""UPDATE kinds k SET team = o.team FROM pipeline_owners o
        WHERE k.pipeline = o.pipeline AND NOT is_assigned
            AND (k.team IS NULL OR list_contains(former, k.team) OR k.pipeline IN ({literals(stated)}))""")


def find_overrulings(db: Database, ledger: Ledger | None) -> list[tuple[str, str]]:
    """SQL for executions whose cost is another team's than `kinds` says, with that team. The first that fits holds.

    A rule that gives a team a whole project beats a label, and a pipeline's earlier queries stay with its earlier team.
    """
    found = []
    if ledger and any(rule.team for rule in ledger.ownership.rules):
        numbered = enumerate(ledger.ownership.rules, 1)
        rules = literals([rule.label(n, with_patterns=True) for n, rule in numbered if rule.team])
        ruled = db.rows(f"""SELECT account, team, list(day), bool_or(is_last), max(day) FROM (
                SELECT account, day, min(team) AS team, day = max(day) OVER (PARTITION BY account) AS is_last,
                    count(DISTINCT team) = 1 AND bool_and(team IS NOT NULL AND coalesce(rule IN ({rules}), false))
                        AS is_ruled
                FROM company_ledger WHERE service ILIKE '%bigquery%' AND ({BILL_LINES[ON_DEMAND]})
                    AND charge IS NULL AND effective > 0 GROUP BY account, day)
            WHERE is_ruled AND account IS NOT NULL GROUP BY ALL ORDER BY ALL""")
        for account, team, days, is_current, last in ruled:
            project = literal(account.removesuffix(")").rpartition("(")[2])
            when = f"day IN ({literals(days)}) OR {is_current} AND day > '{last}'"
            found.append((f"model = '{ON_DEMAND}' AND project = {project} AND ({when})", team))
    handovers = db.rows("""SELECT pipeline, team, unnest(handovers, recursive := true) FROM pipeline_owners
        WHERE pipeline IN (SELECT pipeline FROM kinds) ORDER BY ALL""")
    for pipeline, team, day, giver in handovers:
        found.append((f"own_pipeline = {literal(pipeline)} AND own_team = {literal(team)} AND day < '{day}'", giver))
    return found


def find_payers(db: Database, ledger: Ledger | None, period: str) -> list[Payer]:
    """The places whose cost in the period is one team's or one pipeline's. A reservation is shared, and has none."""
    if not ledger:
        return []
    unsigned = "kind IN (SELECT kind FROM kinds WHERE team IS NULL)"
    places = db.rows(f"SELECT DISTINCT model, {PLACE} FROM executions WHERE {unsigned} ORDER BY ALL")
    signing = set(db.values("SELECT DISTINCT team FROM kinds WHERE team IS NOT NULL"))
    bills = {model: _lines(db, ledger, model, period) for model in {model for model, _ in places}}
    found = []
    for model, place in places:
        lines = bills[model]
        if place:
            lines = [line for line in lines if line.is_at(place)] or [line for line in lines if not line.place]
        team = _sole_team(lines, signing)
        pipeline = _nearly_all(lines, "pipeline")
        if team or (pipeline and not any(line.team for line in lines)):
            found.append(Payer(model, place, team, pipeline))
    return found


def _lines(db: Database, ledger: Ledger, model: str, period: str) -> list[Line]:
    if model == ON_DEMAND:
        place, rows = "account", f"company_ledger WHERE service ILIKE '%bigquery%' AND ({BILL_LINES[ON_DEMAND]})"
    elif model in WAREHOUSE_MODELS:
        of_vendor = f"provider = '{model}' AND {period}"
        if not db.rows(f"FROM company_ledger WHERE {of_vendor} AND team IS NOT NULL LIMIT 1"):
            return []
        table = f"{model}_resources"
        ledger.company_resources(table, of_vendor)
        place, rows = "upper(resource)", f"{table} WHERE true"
    else:
        return []
    sums = f"SELECT {place}, team, pipeline, sum(effective) AS cost FROM {rows} AND {period} GROUP BY ALL"
    return [Line(*row) for row in db.rows(f"FROM ({sums}) WHERE cost > 0")]


def _sole_team(lines: Sequence[Line], signing: Collection[str]) -> str | None:
    """The team with nearly all the cost, if the rest belongs to teams whose queries say that they are theirs."""
    team = _nearly_all(lines, "team")
    return team if all(line.team == team or line.team in signing for line in lines) else None


def _nearly_all(lines: Sequence[Line], owner: str) -> str | None:
    costs: dict[str | None, Decimal] = {}
    for line in lines:
        name = getattr(line, owner)
        costs[name] = costs.get(name, Decimal(0)) + line.cost
    return next((name for name, cost in costs.items() if cost > NEARLY_ALL * sum(costs.values())), None)
