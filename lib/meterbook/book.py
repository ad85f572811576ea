"""The questions that can be asked of a set of exports."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps

import pandas as pd

from meterbook.dataset.dataset import Data
from meterbook.display import words
from meterbook.display.answer import Answer
from meterbook.display.blocks import Section
from meterbook.display.html import draw_ahead
from meterbook.model.parameters import Parameters
from meterbook.questions.bridges.fetch import Explanation
from meterbook.questions.capacity import fetch as scaling
from meterbook.questions.capacity import show as capacity
from meterbook.questions.health.fetch import health_section
from meterbook.questions.incidents.fetch import Anomalies
from meterbook.questions.margin.fetch import Deadlines
from meterbook.questions.overview import compute as first_screens
from meterbook.questions.overview.follow_up import LastReport
from meterbook.questions.owners.fetch import Owners
from meterbook.questions.queries.fetch import Queries
from meterbook.questions.review import fetch as review
from meterbook.questions.review.show import opening as review_opening
from meterbook.questions.spend.fetch import Spending
from meterbook.questions.unit_costs.fetch import unit_cost_section


def question(answer: Callable[["Book"], Section]) -> Callable[["Book"], Answer]:
    """Work a section out once, however many cells show it."""

    @wraps(answer)
    def ask(book: "Book") -> Answer:
        if answer not in book._answers:
            section = answer(book)
            # A first screen also records what the report was made from.
            origin = {"inputs": book._data.files_read} if "title" in section.summary else {}
            book._answers[answer] = Answer(section, book.totals | origin, book._data.team, book._data.names.teams)
            if book._is_shown:
                draw_ahead(section.blocks)
        return book._answers[answer]

    return ask


class Book:
    """A month of a data platform. Each question gives an answer that displays in a notebook cell."""

    def __init__(self, parameters: Parameters, latest: bool = False, is_shown: bool = False) -> None:
        """With `is_shown`, each answer's charts are drawn while the next is worked out."""
        self._is_shown = is_shown
        self._data = data = Data(parameters, latest=latest)
        self._spending, self._deadlines = Spending(data), Deadlines(data)
        self._anomalies = Anomalies(data, abs(float(self._spending.effective or 0)))
        self._explanation = Explanation(self._spending)
        self._owners = Owners(self._explanation)
        self._queries, self._scaling = Queries(data), scaling.Scaling(data)
        self._last_report = LastReport(data, self._deadlines)
        self._answers: dict[object, Answer] = {}
        self.totals: dict[str, object] = {
            "month": str(data.scope.month),
            "currency": data.currency,
            "billed_cost": self._spending.billed,
            "effective_cost": self._spending.effective,
            "provisional": not data.trust.is_complete,
        }
        if data.unpriced and not data.team:
            self.totals["unpriced"] = [asdict(usage) for usage in data.unpriced]

    def __repr__(self) -> str:
        scope, files = self._data.scope, words.count(len(self._data.inputs.exports), "file")
        return f"<Book: {scope.month.title}, {scope.money.exact(self._spending.effective)}, from {files}>"

    @property
    def charges(self) -> pd.DataFrame:
        """Every day's cost by provider, account, service, SKU, pipeline and team, with the rule that placed it."""
        if not self._data.ledger:
            return pd.DataFrame()
        labels = "day, invoice_month, provider, account, service, sku, category, pipeline, team, rule, pool"
        amounts = "sum(billed) AS billed_cost, sum(effective) AS effective_cost"
        return self._data.db.frame(f"SELECT {labels}, {amounts} FROM ledger GROUP BY ALL ORDER BY ALL")

    @property
    def runs(self) -> pd.DataFrame:
        """Every run up to the end of the month, with times in UTC."""
        return self._data.runs.copy()

    @question
    def overview(self) -> Section:
        """The first screen of `monthly`."""
        spend = [self.attribution(), self.bridge()]
        answers = [self.incidents(), self.margin(), self.queries()]
        answers += [self.capacity(), self.hidden_work(), self.autoscale()]
        return first_screens.monthly(answers + spend, self._owners, self._anomalies, self._deadlines, self._last_report)

    @question
    def attribution_overview(self) -> Section:
        """The first screen of `attribution`."""
        return first_screens.attribution([self.attribution(), self.bridge()], self._owners)

    @question
    def invoice(self) -> Section:
        """From effective cost to the invoice."""
        return self._explanation.invoice_section()

    @question
    def bridge(self) -> Section:
        """From last month to this one: day count, volume, price, new and gone."""
        return self._explanation.change_section()

    @question
    def teams(self) -> Section:
        """Each team's direct and shared cost, against its budget."""
        return self._owners.teams_section()

    @question
    def allocation(self) -> Section:
        """The rule or tag that placed each amount."""
        return self._owners.rules_section()

    @question
    def coverage(self) -> Section:
        """The share of cost that has an owner, and the largest items without."""
        return self._owners.coverage_section()

    @question
    def outlook(self) -> Section:
        """Spend to the end of the month and the year, and the record of such forecasts."""
        return self._explanation.outlook_section()

    @question
    def unit_costs(self) -> Section:
        """Cost for each run and each business unit."""
        return unit_cost_section(self._data)

    @question
    def commitments(self) -> Section:
        """Commitment coverage, and what went unused."""
        return self._explanation.commitment_section()

    @question
    def attribution(self) -> Section:
        """Who spent what, against the month before."""
        return self._spending.section()

    @question
    def margin(self) -> Section:
        """Each pipeline's slack, and the day on which it runs out."""
        return self._deadlines.section()

    @question
    def incidents(self) -> Section:
        """Anomalies, each counted once."""
        return self._anomalies.section()

    @question
    def anomalies_overview(self) -> Section:
        """The first screen of `anomalies`."""
        return self._anomalies.overview()

    @question
    def incident_details(self) -> Section:
        """Each incident with its chart, cause and id."""
        return self._anomalies.details()

    @question
    def incident_statistics(self) -> Section:
        """Incidents by month, kind, team and verdict."""
        return self._anomalies.statistics()

    @question
    def autoscale(self) -> Section:
        """Slot-hours billed against slot-hours used."""
        return self._scaling.answer(lambda study: study.overhead(), from_timeline=True)

    @question
    def hidden_work(self) -> Section:
        """Jobs that absorbed more work by taking more machines."""
        return scaling.hidden_work(self._data)

    @question
    def margin_overview(self) -> Section:
        """The first screen of `margin`."""
        return self._deadlines.overview()

    @question
    def erosion(self) -> Section:
        """What took each margin, and how its date has moved."""
        return self._deadlines.erosion()

    @question
    def health(self) -> Section:
        """Today's state of each pipeline and table."""
        return health_section(self._data)

    @question
    def review_overview(self) -> Section:
        """The title of `review`."""
        parts, scope = [self.alert_rules().section, self.unread_models().section], self._data.scope
        return review_opening(review.quarter_name(scope.month), parts, scope)

    @question
    def alert_rules(self) -> Section:
        """The quarter's alerts by rule, with a proposal for each."""
        return review.alerts_section(self._data)

    @question
    def unread_models(self) -> Section:
        """Models that nobody reads."""
        return review.models_section(self._data)

    @question
    def queries(self) -> Section:
        """The dearest query, and the largest savings."""
        return self._queries.answer(self._queries.summary)

    @question
    def queries_overview(self) -> Section:
        """The first screen of `queries`."""
        return self._queries.overview()

    @question
    def query_groups(self) -> Section:
        """Queries by fingerprint, with their schedules."""
        return self._queries.answer(self._queries.groups)

    @question
    def query_senders(self) -> Section:
        """Query cost by origin, account and table."""
        return self._queries.answer(self._queries.senders)

    @question
    def byte_limits(self) -> Section:
        """What a limit on each query's bytes would have stopped."""
        return self._queries.answer(self._queries.limits)

    @question
    def realised_savings(self) -> Section:
        """Costly queries that have since fallen."""
        return self._queries.answer(self._queries.falls)

    @question
    def query_reconciliation(self) -> Section:
        """Query costs against the bill."""
        return self._queries.answer(self._queries.reconciliation)

    @question
    def capacity(self) -> Section:
        """The busy hour, and the size to move to."""
        return self._scaling.answer(
            lambda study: capacity.summary_section(study.advice, study.scope), from_timeline=True
        )

    @question
    def capacity_overview(self) -> Section:
        """The first screen of `capacity`."""
        return self._scaling.overview()

    @question
    def busy_hours(self) -> Section:
        """Slots for each running job, beside utilisation."""
        return self._scaling.answer(lambda study: study.busy_hours())

    @question
    def probe(self) -> Section:
        """One query, replayed across the day."""
        return self._scaling.answer(lambda study: study.probe())

    @question
    def scenarios(self) -> Section:
        """Each choice of capacity, with its cost and waiting."""
        return self._scaling.answer(lambda study: study.scenarios())

    @question
    def frontier(self) -> Section:
        """Cost against waiting, for each size."""
        return self._scaling.answer(lambda study: study.frontier())

    @question
    def slot_overhead(self) -> Section:
        """Unused slots, with their causes and senders."""
        return self._scaling.answer(lambda study: study.overhead(with_senders=True))

    @question
    def auto_suspend(self) -> Section:
        """Snowflake's idle time, under each auto-suspend setting."""
        return self._scaling.suspension()

    @question
    def follow_up(self) -> Section:
        """This month against what the report before it said."""
        return self._last_report.section(self.outlook().section)
