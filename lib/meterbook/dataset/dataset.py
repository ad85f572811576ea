"""The dataset: all that a question may read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, wraps
from typing import TypeVar, cast

import pandas as pd

from meterbook.database import Database, Table
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.names import Names
from meterbook.dataset.narrowing import runs_until
from meterbook.dataset.scoping import Extent
from meterbook.dataset.slices import Slice
from meterbook.dataset.trust import Trust
from meterbook.dataset.usage.pricing import Priced
from meterbook.inputs.exports import Inputs
from meterbook.model.parameters import Parameters
from meterbook.model.prices import Unpriced
from meterbook.model.scope import Scope

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A report's inputs, priced, owned and narrowed to its team. `load_dataset` makes one.

    The tables have the columns that `model.tables` describes, and each is None without data.
    """

    db: Database
    parameters: Parameters
    scope: Scope
    trust: Trust
    ledger: Ledger | None
    # The same costs, by any dimension.
    costs: Slice | None
    # Every run, with its `cost` and `cost_basis`.
    run_rows: Table | None
    tasks: Table | None
    units: Table | None
    snapshots: Table | None
    alerts: Table | None
    models: Table | None
    metering: Table | None
    # The period's last day with runs. They are exported on their own, and may stop before the bill does.
    runs_as_of: date
    # When the exports of runs and snapshots end. Another team's row shows that they went on after this team's.
    last_observed: datetime | None
    # These hold every team's rows, and so are for this package alone.
    inputs: Inputs
    extent: Extent
    names: Names
    priced: Priced
    pipeline_owners: Table
    company_tasks: Table | None
    company_snapshots: Table | None
    # Each is told of every result of `once`, as soon as it is worked out.
    listeners: list[Callable[[object], None]] = field(default_factory=list, init=False, repr=False)
    _results: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_estimate(self) -> bool:
        """Whether there is no bill, so that any ledger holds only what runs are thought to cost."""
        return not self.priced.all_bills

    @property
    def unpriced(self) -> list[Unpriced]:
        """The period's usage that has no price."""
        return self.trust.unpriced

    @property
    def unpriced_days(self) -> set[date]:
        """The days, in any period, on which some usage has no price."""
        return {usage.day for usage in self.priced.unpriced}

    def estimated_days(self, vendor: str) -> frozenset[date]:
        """The days on which no bill holds a vendor's usage, so that its cost is an estimate."""
        return self.priced.estimated_days.get(vendor, frozenset())

    def pipeline_named(self, name: str) -> str:
        """A pipeline's name as the tables spell it."""
        return self.names.spelt("pipeline", name) or name

    @property
    def has_runs(self) -> bool:
        return self.run_rows is not None

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs in time order, up to those that can serve the period's last deadline."""
        if not self.run_rows:
            return pd.DataFrame()
        return self.db.frame(f"FROM {runs_until(self.run_rows, self.scope.period)} ORDER BY happened_at, pipeline")

    @property
    def files_read(self) -> list[dict[str, object]]:
        """Facts about each input file. Their names may be other teams', so a team's report has none."""
        return [] if self.scope.team else [file.facts for file in self.inputs.files + self.inputs.histories]


def once(work: Callable[[Dataset], Result]) -> Callable[[Dataset], Result]:
    """Work a result out once for each dataset, however many answers need it."""

    @wraps(work)
    def remembered(data: Dataset) -> Result:
        if work not in data._results:
            data._results[work] = work(data)
            for listener in data.listeners:
                listener(data._results[work])
        return cast(Result, data._results[work])

    return remembered
