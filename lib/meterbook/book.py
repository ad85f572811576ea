"""The questions that can be asked of a set of exports."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from decimal import Decimal
from functools import partial, wraps
from typing import Any

import pandas as pd

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.loading import load_dataset
from meterbook.dataset.own_sql import run_sql
from meterbook.dataset.rescoping import asked_again
from meterbook.dataset.scoping import Latest
from meterbook.display import additions, words
from meterbook.display.answer import Answer
from meterbook.display.blocks import Section, absent
from meterbook.display.html import draw_ahead
from meterbook.display.spending import with_filter
from meterbook.model import handover
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.tables import DIMENSIONS
from meterbook.questions import (
    bridges,
    capacity,
    commitments,
    costs,
    drivers,
    health,
    hidden_work,
    incidents,
    margin,
    outlook,
    overview,
    owners,
    queries,
    review,
    unit_costs,
)

NOT_FILTERED = "This is left out, since the report is filtered, and a filter chooses only among costs."
Period = str | int | date | None
Where = Mapping[str, Any] | None


def question(ask: Callable[[Dataset], Section], is_of_costs: bool = False) -> Callable[["Book"], Answer]:
    """A method that answers once, however many cells show it. Only one that `is_of_costs` can follow a filter."""

    @wraps(ask, assigned=("__doc__",))
    def answer(book: "Book") -> Answer:
        if book._data.scope.where and not is_of_costs:
            return _answer(lambda _: absent(NOT_FILTERED), book._data)
        if ask not in book._answers:
            book._answers[ask] = _answer(ask, book._data)
        return book._answers[ask]

    return answer


cost_question = partial(question, is_of_costs=True)


def unfiltered(ask: Callable[[Dataset], Section], report: str) -> Callable[["Book"], Answer]:
    """The first screen of a report that is not about the bill's lines, and so refuses a filter."""

    @wraps(ask, assigned=("__doc__",))
    def answer(book: "Book") -> Answer:
        if book._data.scope.where:
            raise InputError(
                f"where chooses among the lines of a bill, so {report} cannot follow it. Leave it out with "
                "-p where=, or run explore, monthly, attribution or anomalies."
            )
        return question(ask)(book)

    return answer


def _answer(ask: Callable[[Dataset], Section], data: Dataset, is_follow_up: bool = False) -> Answer:
    section, totals = once(ask)(data), _totals(data)
    if "title" in section.summary:  # A first screen also records what the report was made from.
        totals = totals | {"inputs": data.files_read}
    return Answer(with_filter(section, data.scope, is_follow_up), totals, data.scope.team, data.names.teams)


@once
def _totals(data: Dataset) -> dict[str, object]:
    scope = data.scope
    totals: dict[str, object] = {
        "month": str(scope.period),
        "first_day": scope.period.first_day.isoformat(),
        "last_day": scope.period.last_day.isoformat(),
        "against": str(scope.against),
        "where": list(scope.where),
        "currency": scope.currency,
        "billed_cost": spending.billed(data),
        "effective_cost": spending.effective(data),
        "previous_cost": spending.previous(data),
        "provisional": not data.trust.is_complete,
    }
    if data.unpriced and not scope.team:
        totals["unpriced"] = [asdict(usage) for usage in data.unpriced]
    return totals


def _draw_section(result: object) -> None:
    if isinstance(result, Section):
        draw_ahead(result.blocks)


class Book:
    """A period of a data platform. Each question gives an answer that displays in a notebook cell."""

    def __init__(self, parameters: Parameters, latest: Latest = False, is_shown: bool = False) -> None:
        """With `is_shown`, each section's charts are drawn while the next is worked out."""
        # Under the runner a book has its notebook's few questions. Anywhere else, many may follow.
        is_open = handover.FOLDER_VARIABLE not in os.environ
        self._data = data = load_dataset(parameters, latest=latest, keep_resources=is_open)
        if is_shown:
            data.listeners.append(_draw_section)
        self._answers: dict[object, Answer] = {}
        self.totals = _totals(data)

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

    def costs(
        self, by: str | Sequence[str] | None = None, where: Where = None, period: Period = None, against: Period = None
    ) -> Answer:
        """Cost by any dimensions. `where` adds to the book's own filter, and the rest take the place of its own."""
        return self._asked(costs.section, by=by, where=where, period=period, against=against)

    def trend(
        self, by: str | None = None, where: Where = None, period: Period = None, against: Period = None
    ) -> Answer:
        """Cost over both periods, by day or by month. It takes the arguments of `costs`."""
        return self._asked(costs.trend, by=by, where=where, period=period, against=against)

    def sql(self, query: str, **frames: pd.DataFrame) -> pd.DataFrame:
        """The result of DuckDB's SQL over the tables `costs`, `runs` and `queries`, and over any frames by name."""
        return run_sql(self._data, query, frames)

    def drivers(self, where: Where = None, period: Period = None, against: Period = None) -> Answer:
        """Why cost moved: the few slices of any dimensions that explain it. The arguments are those of `costs`."""
        return self._asked(drivers.section, where=where, period=period, against=against)

    def _asked(self, ask: Callable[[Dataset], Section], **arguments: Any) -> Answer:
        data = asked_again(self._data, **arguments)
        answer = _answer(ask, data, is_follow_up=data is not self._data)
        return answer if data is self._data else replace(answer, report_totals=self.totals)

    def add_finding(
        self,
        headline: str,
        *,
        action: str | None = None,
        owner: str | None = None,
        monthly_cost: float | Decimal | None = None,
        subject: str | None = None,
    ) -> None:
        """Put a finding of your own on the first screen. `subject` identifies it when its headline changes."""
        section = additions.finding(self._data, headline, action, owner, monthly_cost, subject)
        additions.add(section, self._data, self.totals)

    def add_table(self, name: str, frame: pd.DataFrame | pd.Series) -> None:
        """Put a frame's first rows on the first screen, and all of them in the tables folder and the workbook."""
        additions.add(additions.table(name, frame), self._data, self.totals)

    def set_title(self, title: str) -> None:
        """Give the page and its mail a title of your own."""
        additions.add(additions.title(self._data, title), self._data, self.totals)

    # A method hides the module of its name from the lines below it, so it comes last among those of that module.
    attribution_overview = cost_question(overview.attribution)
    attribution = cost_question(overview.who_spent_what)
    explore_overview = cost_question(overview.explore)
    follow_up = cost_question(overview.since_last_report)
    overview = cost_question(overview.monthly)
    invoice = cost_question(bridges.invoice)
    bridge = cost_question(bridges.change)
    teams = cost_question(owners.teams)
    allocation = cost_question(owners.allocation)
    coverage = cost_question(owners.coverage)
    outlook = cost_question(outlook.section)
    unit_costs = question(unit_costs.section)
    commitments = cost_question(commitments.section)
    anomalies_overview = cost_question(incidents.overview)
    incident_details = cost_question(incidents.details)
    incident_statistics = cost_question(incidents.statistics)
    incidents = cost_question(incidents.section)
    margin_overview = unfiltered(margin.overview, "margin")
    erosion = question(margin.erosion)
    margin = question(margin.section)
    health = unfiltered(health.section, "health")
    review_overview = unfiltered(review.overview, "review")
    alert_rules = question(review.alert_rules)
    unread_models = question(review.unread_models)
    queries_overview = unfiltered(queries.overview, "queries")
    query_groups = question(queries.groups)
    query_senders = question(queries.senders)
    byte_limits = question(queries.byte_limits)
    realised_savings = question(queries.realised_savings)
    query_reconciliation = question(queries.reconciliation)
    queries = question(queries.section)
    hidden_work = question(hidden_work.section)
    capacity_overview = unfiltered(capacity.overview, "capacity")
    autoscale = question(capacity.autoscale)
    busy_hours = question(capacity.busy_hours)
    probe = question(capacity.probe)
    scenarios = question(capacity.scenarios)
    frontier = question(capacity.frontier)
    slot_overhead = question(capacity.slot_overhead)
    auto_suspend = question(capacity.auto_suspend)
    capacity = question(capacity.section)
