"""From parameters to a dataset, step by step."""

import os

from meterbook.database import Database
from meterbook.dataset import activity, narrowing, run_costs, scoping
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.inputs import scan_inputs
from meterbook.dataset.ledger.building import build_ledger
from meterbook.dataset.ledger.charges import combine_bills
from meterbook.dataset.names import stated_names
from meterbook.dataset.pipeline_owners import find_pipeline_owners
from meterbook.dataset.rescoping import filtered
from meterbook.dataset.slices import Slice
from meterbook.dataset.trust import judge_trust
from meterbook.dataset.usage.pricing import price_usage, runs_as_bill
from meterbook.inputs.exports import Inputs
from meterbook.model import handover
from meterbook.model.loading import confined, refuse_blank_team
from meterbook.model.parameters import LATEST, Parameters


def load_dataset(
    parameters: Parameters,
    inputs: Inputs | None = None,
    latest: scoping.Latest = False,
    keep_resources: bool = False,
) -> Dataset:
    """The dataset for the period, team and filter that the parameters name.

    With `latest`, the default month is the last with any data, complete or not.
    `keep_resources` prepares for many questions about resources.
    """
    parameters = confined(parameters)
    refuse_blank_team(parameters.team)
    if parameters.month == LATEST:
        parameters, latest = parameters.model_copy(update={"month": None}), latest or True

    # Read. Of two spellings of a name the first holds, so the order of the tables matters.
    db = Database()
    keep_lines = os.environ.get(handover.LINES_VARIABLE) == "1"
    inputs = inputs or scan_inputs(db, parameters, keep_lines=keep_lines, keep_resources=keep_resources)
    inputs = inputs.checked()
    names = stated_names(db, parameters)
    parameters = names.parameters
    runs = activity.load_runs(db, inputs, names)
    tasks = activity.load_tasks(db, inputs, names)
    units = activity.load_units(db, inputs, names)

    # Price usage, and give every charge its owner.
    priced = price_usage(db, inputs, parameters)
    bills = priced.all_bills
    if runs and not bills:
        bills = runs_as_bill(db, runs, inputs.of("runs")[0], parameters)
    ledger = (
        build_ledger(combine_bills(db, bills, priced, parameters), names, runs, units, keep_resources)
        if bills
        else None
    )
    snapshots = activity.load_observed(db, inputs.of("snapshots"), names)
    alerts = activity.load_observed(db, inputs.of("alerts"), names)
    models = activity.load_models(db, inputs, names)

    # Choose the period and the team.
    run_days = activity.local_days(db, runs, parameters.timezone) if runs else []
    extent = scoping.extent_of(db, inputs, ledger, priced, run_days, latest)
    period = parameters.asked_period or scoping.choose_month(extent, parameters, latest)
    team = scoping.known_team(db, inputs, names, period)
    currency = ledger.currency if ledger else parameters.currency
    scope = scoping.scope_for(period, parameters.compared_with(period), extent, parameters, currency, team)

    # Narrow everything to that team.
    ledger = ledger.narrowed(team) if ledger else None
    billed = ledger if priced.all_bills else None
    company_rows = ledger.company_rows if ledger else None
    owners = find_pipeline_owners(db, names, period, runs, billed)
    own_runs = runs and narrowing.own_runs(db, run_costs.priced_runs(runs, billed, parameters, currency), owners, team)
    own_snapshots = snapshots and narrowing.own_snapshots(db, snapshots, parameters, scope)
    run_pricing = run_costs.run_pricing(db, own_runs, parameters, scope)
    data = Dataset(
        db=db,
        parameters=narrowing.own_parameters(db, names, owners, own_snapshots, team) if team else parameters,
        scope=scope,
        trust=judge_trust(inputs, parameters, scope, ledger, priced, run_pricing),
        names=names,
        priced=priced,
        ledger=ledger,
        costs=Slice(ledger) if ledger else None,
        extent=extent,
        run_rows=own_runs,
        tasks=tasks and narrowing.own_tasks(db, tasks, owners, team),
        units=units and narrowing.own_units(db, units, owners, team),
        snapshots=own_snapshots,
        alerts=alerts and narrowing.own_alerts(db, alerts, team),
        models=models and narrowing.own_models(db, models, team),
        metering=priced.metering and narrowing.own_metering(db, priced.metering, company_rows, team),
        runs_as_of=min([*run_days[-1:], period.last_day]),
        last_observed=activity.last_observed(db, runs, snapshots),
        inputs=inputs,
        pipeline_owners=owners,
        company_tasks=tasks,
        company_snapshots=snapshots,
    )
    return filtered(data, parameters.where)
