"""The questions that can be asked of a set of exports."""

from collections.abc import Callable
from functools import wraps

import pandas as pd

from meterbook.book import scaling
from meterbook.book.anomalies import Anomalies
from meterbook.book.answer import Answer
from meterbook.book.data import Data
from meterbook.book.deadlines import Deadlines
from meterbook.book.spend import Spending
from meterbook.model.parameters import Parameters
from meterbook.views import opening, words
from meterbook.views.blocks import Section


def question(answer: Callable[["Book"], Section]) -> Callable[["Book"], Answer]:
    """Work a section out once, however many cells show it."""

    @wraps(answer)
    def ask(book: "Book") -> Answer:
        if answer not in book._answers:
            book._answers[answer] = Answer(answer(book), book.totals)
        return book._answers[answer]

    return ask


class Book:
    """A month of a data platform. Each question gives an answer that displays in a notebook cell."""

    def __init__(self, parameters: Parameters) -> None:
        self._data = data = Data(parameters)
        self._spending, self._anomalies, self._deadlines = Spending(data), Anomalies(data), Deadlines(data)
        self._answers: dict[object, Answer] = {}
        self.totals = {
            "month": str(data.scope.month),
            "currency": data.currency,
            "billed_cost": self._spending.billed,
            "effective_cost": self._spending.effective,
            "provisional": not data.trust.is_complete,
        }

    def __repr__(self) -> str:
        scope, files = self._data.scope, words.count(len(self._data.inputs.exports), "file")
        return f"<Book: {scope.month.title}, {scope.money.exact(self._spending.effective)}, from {files}>"

    @property
    def charges(self) -> pd.DataFrame:
        """Every day's cost by provider, account, service, SKU, pipeline and team."""
        if not self._data.ledger:
            return pd.DataFrame()
        labels = "day, invoice_month, provider, account, service, sku, category, pipeline, team"
        amounts = "sum(billed) AS billed_cost, sum(effective) AS effective_cost"
        return self._data.db.frame(f"SELECT {labels}, {amounts} FROM ledger GROUP BY ALL ORDER BY ALL")

    @property
    def runs(self) -> pd.DataFrame:
        """Every run up to the end of the month, with times in UTC."""
        return self._data.runs.copy()

    @question
    def overview(self) -> Section:
        """The first screen."""
        answers = (self.incidents(), self.margin(), self.attribution(), self.hidden_work(), self.autoscale())
        findings = [finding for answer in answers for finding in answer.findings]
        findings.sort(key=lambda finding: finding.importance, reverse=True)
        margins = self._deadlines.margins
        unseen = ["anomalies"] * (self._anomalies.costs is None) + ["deadlines"] * isinstance(margins, str)
        blind_spot = f"There is too little data to judge {' or '.join(unseen)}." if unseen else ""
        data = self._data
        return opening.section(self._spending.overview(), margins, findings, data.scope, data.trust, blind_spot)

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
        spend = self._spending.effective
        return self._anomalies.section(None if spend is None else float(spend))

    @question
    def autoscale(self) -> Section:
        """Slot-hours billed against slot-hours used."""
        return scaling.slot_overhead(self._data)

    @question
    def hidden_work(self) -> Section:
        """Jobs that absorbed more work by taking more machines."""
        return scaling.hidden_work(self._data)
