"""The questions that can be asked of a set of exports."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps

import pandas as pd

from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.loading import load_dataset
from meterbook.dataset.scoping import Latest
from meterbook.display import words
from meterbook.display.answer import Answer
from meterbook.display.blocks import Section
from meterbook.display.html import draw_ahead
from meterbook.model.parameters import Parameters
from meterbook.model.tables import DIMENSIONS
from meterbook.questions import (
    bridges,
    capacity,
    commitments,
    health,
    hidden_work,
    incidents,
    margin,
    outlook,
    overview,
    owners,
    queries,
    review,
    spend,
    unit_costs,
)


def question(ask: Callable[[Dataset], Section]) -> Callable[["Book"], Answer]:
    """A method that answers once, however many cells show it."""

    @wraps(ask, assigned=("__doc__",))
    def answer(book: "Book") -> Answer:
        if ask not in book._answers:
            data = book._data
            section = once(ask)(data)
            # A first screen also records what the report was made from.
            origin = {"inputs": data.files_read} if "title" in section.summary else {}
            book._answers[ask] = Answer(section, book.totals | origin, data.scope.team, data.names.teams)
        return book._answers[ask]

    return answer


def _draw_section(result: object) -> None:
    if isinstance(result, Section):
        draw_ahead(result.blocks)


class Book:
    """A period of a data platform. Each question gives an answer that displays in a notebook cell."""

    def __init__(self, parameters: Parameters, latest: Latest = False, is_shown: bool = False) -> None:
        """With `is_shown`, each section's charts are drawn while the next is worked out."""
        self._data = data = load_dataset(parameters, latest=latest)
        if is_shown:
            data.listeners.append(_draw_section)
        self._answers: dict[object, Answer] = {}
        ledger, period = data.ledger, data.scope.period
        self.totals: dict[str, object] = {
            "month": str(period),
            "currency": data.scope.currency,
            "billed_cost": ledger.billed(period) if ledger and not data.is_estimate else None,
            "effective_cost": ledger.effective(period) if ledger else None,
            "provisional": not data.trust.is_complete,
        }
        if data.unpriced and not data.scope.team:
            self.totals["unpriced"] = [asdict(usage) for usage in data.unpriced]

    def __repr__(self) -> str:
        data = self._data
        spent = words.Money.of(data.scope).exact(data.ledger.effective(data.scope.period) if data.ledger else None)
        return f"<Book: {data.scope.period.title}, {spent}, from {words.count(len(data.inputs.exports), 'file')}>"

    @property
    def charges(self) -> pd.DataFrame:
        """Every day's cost by the bill's dimensions, SKU, pipeline and team, with the rule that placed it."""
        if not self._data.ledger:
            return pd.DataFrame()
        labels = f"day, invoice_month, {', '.join(DIMENSIONS)}, sku, category, pipeline, team, rule, pool"
        amounts = "sum(billed) AS billed_cost, sum(effective) AS effective_cost"
        return self._data.db.frame(
            f"SELECT {labels}, {amounts} FROM {self._data.ledger.rows} GROUP BY ALL ORDER BY ALL"
        )

    @property
    def runs(self) -> pd.DataFrame:
        """Every run up to the end of the period, with times in UTC."""
        return self._data.runs.copy()

    # A method hides the module of its name from the lines below it, so it comes last among those of that module.
    attribution_overview = question(overview.attribution)
    follow_up = question(overview.since_last_report)
    overview = question(overview.monthly)
    attribution = question(spend.section)
    invoice = question(bridges.invoice)
    bridge = question(bridges.change)
    teams = question(owners.teams)
    allocation = question(owners.allocation)
    coverage = question(owners.coverage)
    outlook = question(outlook.section)
    unit_costs = question(unit_costs.section)
    commitments = question(commitments.section)
    anomalies_overview = question(incidents.overview)
    incident_details = question(incidents.details)
    incident_statistics = question(incidents.statistics)
    incidents = question(incidents.section)
    margin_overview = question(margin.overview)
    erosion = question(margin.erosion)
    margin = question(margin.section)
    health = question(health.section)
    review_overview = question(review.overview)
    alert_rules = question(review.alert_rules)
    unread_models = question(review.unread_models)
    queries_overview = question(queries.overview)
    query_groups = question(queries.groups)
    query_senders = question(queries.senders)
    byte_limits = question(queries.byte_limits)
    realised_savings = question(queries.realised_savings)
    query_reconciliation = question(queries.reconciliation)
    queries = question(queries.section)
    hidden_work = question(hidden_work.section)
    capacity_overview = question(capacity.overview)
    autoscale = question(capacity.autoscale)
    busy_hours = question(capacity.busy_hours)
    probe = question(capacity.probe)
    scenarios = question(capacity.scenarios)
    frontier = question(capacity.frontier)
    slot_overhead = question(capacity.slot_overhead)
    auto_suspend = question(capacity.auto_suspend)
    capacity = question(capacity.section)
