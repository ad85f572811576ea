"""The warehouses and reservations that queries ran in: all the work in each, and what was paid for it.

These hold every team's work, since anyone's query keeps a warehouse awake. They name no query and no sender.
"""

from dataclasses import dataclass

from meterbook.database import Table
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.queries.costs import is_counted
from meterbook.model.querying import ON_DEMAND, RESERVED
from meterbook.reading.records import each_once


@dataclass(frozen=True)
class Places:
    """`work` has each timed execution with its `place`. Times are seconds from 1970.

    `hours` has a warehouse's metered cost and credits, and `minutes` a reservation's baseline and autoscaled slots.
    """

    work: Table
    hours: Table
    minutes: Table | None


def load_places(data: Dataset, executions: Table, warehouse_hours: Table) -> Places:
    work = f"""SELECT group_id, model, if(model = '{RESERVED}', reservation, upper(warehouse)) AS place,
            epoch(coalesce(started_at, created_at)) AS starts, epoch(finished_at) AS ends, slot_ms, cost, size
        FROM {executions} WHERE model <> '{ON_DEMAND}' AND {is_counted(data.scope)} AND summed_executions IS NULL
            AND finished_at >= coalesce(started_at, created_at) AND cost IS NOT NULL"""
    hours = f"SELECT model, warehouse AS place, epoch(hour) AS starts, cost, credits FROM {warehouse_hours}"
    minutes = None
    if exports := data.inputs.of("reservations"):
        rows = f"""SELECT reservation, epoch(minute) AS starts, baseline,
                coalesce(autoscaled_slot_seconds, if(most = baseline, 0, NULL)) AS autoscaled_slot_seconds
            FROM {each_once(data.db, exports)}"""
        minutes = data.db.view("paid_minutes", rows)
    return Places(data.db.view("placed_work", work), data.db.view("paid_hours", hours), minutes)
