"""Can we buy less capacity, and what does autoscaling cost?"""

from collections.abc import Callable
from functools import wraps

import pandas as pd

from meterbook.analysis.capacity.record import parallelism
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.slots import SlotUsage, has_timeline, slot_usage
from meterbook.display.blocks import Section, absent
from meterbook.model.capacity import NO_RESERVATION, Capacity
from meterbook.questions.capacity import compute, fetch, show, show_busy_hours, show_overhead, warehouses
from meterbook.questions.capacity.evidence import Evidence
from meterbook.questions.capacity.planner import Planner
from meterbook.questions.capacity.reservations import Reservation, records


def _usage(data: Dataset) -> SlotUsage:
    usage = slot_usage(data)
    assert usage, "asked only where there are slots"
    return usage


@once
def _reservations(data: Dataset) -> list[Reservation]:
    """The period's reservations. The first is the one replayed, and the one that the parameters describe."""
    if not (usage := slot_usage(data)):
        return []
    settings = data.parameters.capacity
    others = Capacity(working_hours=settings.working_hours, slots_per_job=settings.slots_per_job)
    found = records(fetch.seconds(data, usage), settings, data.scope.timezone)
    projects = fetch.on_demand_projects(data, usage) if NO_RESERVATION in found else 1
    return [
        Reservation(name, record, others if place else settings, fetch.recorded(data, name, record), projects)
        for place, (name, record) in enumerate(found.items())
    ]


@once
def _jobs(data: Dataset) -> pd.DataFrame:
    main = _reservations(data)[0]
    jobs = fetch.jobs(data, _usage(data), main.name, main.record.origin, main.states())
    return jobs.assign(limit=parallelism(jobs, main.size))


@once
def _evidence(data: Dataset) -> Evidence:
    main, reserved = _reservations(data)[0], [each for each in _reservations(data) if not each.is_on_demand]
    price, is_list = data.parameters.price("slot_hour", data.scope.currency)
    billed, has_all_projects = fetch.billed_slots(data, main.record), data.parameters.capacity.all_projects
    return Evidence(reserved, has_all_projects, billed, compute.slot_price(main, price, is_list), is_list)


@once
def _planner(data: Dataset) -> Planner:
    main, jobs = _reservations(data)[0], _jobs(data).astype({"job_class": "category"})
    jobs = jobs.assign(project=pd.factorize(jobs.project)[0], sender=pd.factorize(jobs.sender)[0])
    tib, _ = data.parameters.price("bigquery_tib", data.scope.currency)
    return Planner(
        jobs,
        main.record,
        main.today,
        main.settings,
        slot_price=_evidence(data).price,
        tib_price=None if tib is None else float(tib),
        committed=compute.committed_slots(main, _evidence(data), data.scope.period.last_day),
    )


@once
def _advice(data: Dataset) -> compute.Advice:
    is_approximate = _usage(data).is_approximate or _usage(data).is_summary
    return compute.advise(_reservations(data)[0], _planner(data), _evidence(data), is_approximate)


def _needs_jobs(ask: Callable[[Dataset], Section]) -> Callable[[Dataset], Section]:
    @wraps(ask)
    def answer(data: Dataset) -> Section:
        if not _reservations(data):
            return show.no_slots(data.scope)
        return show.no_jobs(data.scope) if _usage(data).is_summary else ask(data)

    return answer


def _overhead(data: Dataset, with_senders: bool) -> Section:
    if not _reservations(data):
        return show.no_slots(data.scope)
    evidence, usage = _evidence(data), _usage(data)
    if not evidence.reserved:
        return absent("No job used a reservation's slots, so nothing was autoscaled.")
    overhead = compute.overhead(evidence.reserved)
    if doubt := next(filter(evidence.gap, evidence.reserved), None):
        return show_overhead.unknown(overhead, show.missing_projects(doubt, evidence))
    senders = compute.waste_by_sender(_jobs(data)) if with_senders and not usage.is_summary else None
    return show_overhead.slots(overhead, senders, evidence, data.scope, is_approximate=usage.is_approximate)


@once
def section(data: Dataset) -> Section:
    """The busy hour, and the size to move to."""
    # `monthly` shows nothing approximate, so JOBS alone will not do.
    if has_timeline(data) and _reservations(data):
        return show.summary(_advice(data), data.scope)
    return show.no_slots(data.scope)


@once
def autoscale(data: Dataset) -> Section:
    """Slot-hours billed against slot-hours used."""
    return _overhead(data, with_senders=False) if has_timeline(data) else show.no_slots(data.scope)


def overview(data: Dataset) -> Section:
    """The first screen of `capacity`."""
    if _reservations(data):
        return show.opening(_advice(data), data.scope)
    return show.opening_without_slots(auto_suspend(data).findings, data.scope)


def busy_hours(data: Dataset) -> Section:
    """Slots for each running job, beside utilisation."""
    if not _reservations(data):
        return show.no_slots(data.scope)
    jobs = _jobs(data).head(0) if _usage(data).is_summary else _jobs(data)
    return show_busy_hours.section(compute.busy_hours(_reservations(data), jobs), data.parameters.capacity, data.scope)


@_needs_jobs
def probe(data: Dataset) -> Section:
    """One query, replayed across the day."""
    return show_busy_hours.probe(compute.probes(_planner(data), _advice(data)), data.parameters.capacity, data.scope)


@_needs_jobs
def scenarios(data: Dataset) -> Section:
    """Each choice of capacity, with its cost and waiting."""
    return show.scenarios(*compute.scenarios(_planner(data), _advice(data)), _advice(data), data.scope)


@_needs_jobs
def frontier(data: Dataset) -> Section:
    """Cost against waiting, for each size."""
    advice = _advice(data)
    return show.frontier(compute.compared(advice.searched, advice.today), advice, data.scope)


def slot_overhead(data: Dataset) -> Section:
    """Unused slots, with their causes and senders."""
    return _overhead(data, with_senders=True)


@once
def auto_suspend(data: Dataset) -> Section:
    """Snowflake's idle time, under each auto-suspend setting."""
    if data.scope.team:
        return show.no_slots(data.scope)
    if (queries := fetch.snowflake_queries(data)).empty:
        return absent("No Snowflake queries. Add QUERY_HISTORY, with its warehouse sizes.")
    today_seconds = data.parameters.capacity.auto_suspend_seconds
    price, _ = data.parameters.price("snowflake_credit", data.scope.currency)
    found = warehouses.suspensions(queries, fetch.metered_hours(data), today_seconds, price)
    return show_overhead.suspension(found, data.scope)
