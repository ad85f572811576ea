"""Whose each query is: what the parameters or its labels say, else whose cost it is on the bill."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from meterbook.database import Table, literal, literals
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.queries.costs import BILL_LINES, is_counted
from meterbook.model.querying import ON_DEMAND

NEARLY_ALL = Decimal("0.9")
# What a bill knows of where a query ran: its project on demand, else its warehouse.
PLACE = f"CASE WHEN model = '{ON_DEMAND}' THEN project ELSE upper(warehouse) END"
WAREHOUSE_MODELS = ("Snowflake", "Databricks")


@dataclass(frozen=True)
class Line:
    """Cost on the bill. `place` is an account as the ledger names it, or a warehouse."""

    place: str | None
    team: str | None
    pipeline: str | None
    cost: Decimal

    def is_at(self, place: str) -> bool:
        return self.place == place or (self.place or "").endswith(f"({place})")


@dataclass(frozen=True)
class OwnedQueries:
    """`executions` refer to their fingerprint by `group_id`, and to their row of `signers` by `signer_id`."""

    executions: Table
    kinds: Table
    signers: Table


def own_queries(data: Dataset, executions: Table, priced: Table, kinds: Table) -> OwnedQueries:
    """The priced executions with their owners. Small whole numbers stand for those, since grouping by them is fast.

    A sender has one number for each owner that the bill can give its queries.
    """
    db, ledger = data.db, None if data.is_estimate else data.ledger
    _settle_teams(data, kinds)
    payers = _payers(data, ledger, executions, kinds) if ledger else {}
    overrulings = [*(_ruled_projects(data, ledger) if ledger else []), *_handovers(data, kinds)]
    owners = list(dict.fromkeys([(None, None), *payers.values()]))
    first_overruling, teams = len(owners), list(dict.fromkeys(team for _, team in overrulings))
    owners += [(team, None) for team in teams]
    cases = " ".join(f"WHEN {when} THEN {owners.index(owner)}" for when, owner in payers.items())
    paid_by = f"CASE WHEN is_open THEN CASE {cases} ELSE 0 END ELSE 0 END" if payers else "0"
    if overrulings:
        cases = " ".join(f"WHEN {when} THEN {first_overruling + teams.index(team)}" for when, team in overrulings)
        paid_by = f"CASE WHEN is_assigned THEN 0 {cases} ELSE {paid_by} END"
    rows = f"""SELECT *, dense_rank() OVER (ORDER BY fingerprint)::INT AS group_id, team IS NULL AS is_open,
        dense_rank() OVER (ORDER BY origin, account, team, pipeline, is_tagged) * {len(owners)} AS sender_id
        FROM {kinds}"""
    numbered = db.table("kinds", rows)
    listed = ", ".join(f"({n}, {literal(team)}, {literal(pipeline)})" for n, (team, pipeline) in enumerate(owners))
    signers = f"""SELECT DISTINCT sender_id + number AS signer_id, origin, account, is_tagged,
            CASE WHEN number >= {first_overruling} THEN paying_team ELSE coalesce(team, paying_team) END AS team,
            coalesce(pipeline, paying_pipeline) AS pipeline
        FROM {numbered} JOIN (VALUES {listed}) owners(number, paying_team, paying_pipeline)
            ON is_open OR number = 0 OR number >= {first_overruling}"""
    owned = f"""SELECT *, sender_id + {paid_by} AS signer_id
        FROM {priced} JOIN (SELECT kind, group_id FROM {numbered}) USING (kind)
        JOIN (SELECT kind AS signed_as, sender_id, is_open, is_assigned, pipeline AS own_pipeline, team AS own_team
            FROM {numbered}) USING (signed_as)"""
    return OwnedQueries(db.view("owned_queries", owned), numbered, db.table("signers", signers))


def _settle_teams(data: Dataset, kinds: Table) -> None:
    """Let a label give way to the pipeline's owner, if it names a former one or the parameters overrule it."""
    names = data.names
    names.unify(kinds, "pipeline")
    names.unify(kinds, "team")
    stated = [names.spelt("pipeline", name) for name, pipeline in names.parameters.pipelines.items() if pipeline.team]
    data.db.run(f"""UPDATE {kinds} k SET team = o.team FROM {data.pipeline_owners} o
        WHERE k.pipeline = o.pipeline AND NOT is_assigned
            AND (k.team IS NULL OR list_contains(former, k.team) OR k.pipeline IN ({literals(stated)}))""")


def _ruled_projects(data: Dataset, ledger: Ledger) -> list[tuple[str, str]]:
    """SQL for the executions in each project that a rule gives to a team, with that team. The rule beats a label."""
    rules = [rule.label(n, with_patterns=True) for n, rule in enumerate(ledger.ownership.rules, 1) if rule.team]
    if not rules:
        return []
    ruled = data.db.rows(f"""SELECT account, team, list(day), bool_or(is_last), max(day) FROM (
            SELECT account, day, min(team) AS team, day = max(day) OVER (PARTITION BY account) AS is_last,
                count(DISTINCT team) = 1 AND bool_and(team IS NOT NULL AND coalesce(rule IN ({literals(rules)}), false))
                    AS is_ruled
            FROM {ledger.company_rows} WHERE {BILL_LINES[ON_DEMAND]} AND charge IS NULL AND effective > 0
            GROUP BY account, day)
        WHERE is_ruled AND account IS NOT NULL GROUP BY ALL ORDER BY ALL""")
    found = []
    for account, team, days, is_current, last in ruled:
        project = literal(account.removesuffix(")").rpartition("(")[2])
        when = f"day IN ({literals(days)}) OR {is_current} AND day > '{last}'"
        found.append((f"model = '{ON_DEMAND}' AND project = {project} AND ({when})", team))
    return found


def _handovers(data: Dataset, kinds: Table) -> list[tuple[str, str]]:
    """SQL for a pipeline's executions before each handover, with the team that keeps them."""
    handovers = data.db.rows(f"""SELECT pipeline, team, unnest(handovers, recursive := true)
        FROM {data.pipeline_owners} WHERE pipeline IN (SELECT pipeline FROM {kinds}) ORDER BY ALL""")
    return [
        (f"own_pipeline = {literal(pipeline)} AND own_team = {literal(team)} AND day < '{day}'", giver)
        for pipeline, team, day, giver in handovers
    ]


def _payers(data: Dataset, ledger: Ledger, executions: Table, kinds: Table) -> dict[str, tuple[str | None, str | None]]:
    """The team and pipeline that bear a place's cost, by SQL for its executions. A reservation is shared."""
    unsigned = f"kind IN (SELECT kind FROM {kinds} WHERE team IS NULL)"
    places = data.db.rows(f"SELECT DISTINCT model, {PLACE} FROM {executions} WHERE {unsigned} ORDER BY ALL")
    signing = set(data.db.values(f"SELECT DISTINCT team FROM {kinds} WHERE team IS NOT NULL"))
    bills = {model: _lines(data, ledger, model) for model in {model for model, _ in places}}
    found = {}
    for model, place in places:
        lines = bills[model]
        if place:
            lines = [line for line in lines if line.is_at(place)] or [line for line in lines if not line.place]
        team, pipeline = _nearly_all(lines, "team"), _nearly_all(lines, "pipeline")
        # The rest of the cost must belong to teams whose queries say that they are theirs.
        if any(line.team != team and line.team not in signing for line in lines):
            team = None
        if team or (pipeline and not any(line.team for line in lines)):
            found[f"model = {literal(model)} AND {PLACE} IS NOT DISTINCT FROM {literal(place)}"] = team, pipeline
    return found


def _lines(data: Dataset, ledger: Ledger, model: str) -> list[Line]:
    """The bill's cost of a model on the counted days, by place and owner."""
    counted = is_counted(data.scope)
    of_vendor = f"provider = {literal(model)} AND {counted}"
    is_owned = f"FROM {ledger.company_rows} WHERE {of_vendor} AND team IS NOT NULL"
    if model == ON_DEMAND:
        place, rows = "account", f"{ledger.company_rows} WHERE {BILL_LINES[ON_DEMAND]} AND {counted}"
    elif model in WAREHOUSE_MODELS and data.db.any(is_owned):
        table = ledger.company_resources(of_vendor)
        place, rows = "upper(resource)", f"{table} WHERE {counted}"
    else:
        return []
    sums = f"SELECT {place}, team, pipeline, sum(effective) AS cost FROM {rows} GROUP BY ALL"
    return [Line(*row) for row in data.db.rows(f"FROM ({sums}) WHERE cost > 0")]


def _nearly_all(lines: list[Line], owner: str) -> str | None:
    """The team or pipeline, as `owner` says, that has nearly all the cost."""
    costs: dict[str | None, Decimal] = defaultdict(Decimal)
    for line in lines:
        costs[getattr(line, owner)] += line.cost
    return next((name for name, cost in costs.items() if cost > NEARLY_ALL * sum(costs.values())), None)
