"""A loaded dataset's costs under a further filter, or for another period. Nothing is read again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.scoping import scope_for
from meterbook.dataset.trust import Trust, judge_trust
from meterbook.inputs.exports import Inputs
from meterbook.model.dimensions import Filter
from meterbook.model.errors import InputError
from meterbook.model.loading import validate
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period


def asked_again(data: Dataset, **arguments: Any) -> Dataset:
    """The costs for another `by`, `period` or `against`, and a further `where`. None leaves each as it is."""
    given: Mapping[str, Any] = {name: value for name, value in arguments.items() if value is not None}
    if not given:
        return data
    asked = validate(Parameters, given, where="Arguments")
    changes = {name: getattr(asked, name) for name in given if name != "where"}
    if "period" in given:
        changes |= {"month": None, "since": None}
    parameters = data.parameters.model_copy(update=changes)
    period = parameters.asked_period if "period" in given else None
    periods = (period or data.scope.period), parameters.compared_with(period or data.scope.period)
    if periods == (data.scope.period, data.scope.against):
        return filtered(replace(data, parameters=parameters), asked.where)
    judged = _judged(data)
    if periods not in judged:
        scope = scope_for(*periods, data.extent, parameters, data.scope.currency, data.scope.team)
        scope = replace(scope, where=data.scope.where)
        judged[periods] = judge_trust(data.inputs, parameters, scope, data.ledger, data.priced, data.trust.run_pricing)
    trust = judged[periods]
    return filtered(replace(_costs_alone(data), parameters=parameters, scope=trust.scope, trust=trust), asked.where)


@once
def _judged(data: Dataset) -> dict[tuple[Period, Period], Trust]:
    """The pairs of periods that were asked about. Most questions return to one."""
    return {}


def filtered(data: Dataset, where: Filter) -> Dataset:
    """The costs that match. A filter chooses lines of the bill, so runs, queries and budgets are left out."""
    if not where:
        return data
    if not data.costs:
        raise InputError(
            "where chooses among the lines of a bill, and cannot filter runs or queries. "
            "The inputs hold no costs, so leave it out with -p where=."
        )
    costs = data.costs.narrowed(where)
    scope = replace(data.scope, where=(*data.scope.where, costs.as_shown(where)))
    return replace(
        _costs_alone(data),
        parameters=data.parameters.model_copy(update={"budget": None, "budgets": {}}),
        scope=scope,
        trust=replace(data.trust, scope=scope, unmatched=[*data.trust.unmatched, *costs.unmatched(where)]),
        costs=costs,
        ledger=costs.as_ledger(scope),
    )


def _costs_alone(data: Dataset) -> Dataset:
    inputs = data.inputs
    files_alone = Inputs(files=inputs.files, histories=inputs.histories, lacks_history=inputs.lacks_history)
    return replace(data, inputs=files_alone, run_rows=None, tasks=None, units=None, snapshots=None, metering=None)
