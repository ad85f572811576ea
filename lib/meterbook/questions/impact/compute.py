"""What a proposed change does to a pipeline's work, cost and time."""

from dataclasses import dataclass

from meterbook.model.querying import BYTES_PER_TIB

GATED_RISE = 0.5


@dataclass(frozen=True)
class RunCost:
    """One run. None is unknown."""

    bytes: float | None = None
    node_hours: float | None = None
    seconds: float | None = None
    nodes: float | None = None
    cost: float | None = None


def _growth(before: float | None, after: float | None) -> float | None:
    return after / before if before and after is not None else None


def project(
    before: RunCost, stated: RunCost, tib_price: float | None, node_hour_price: float | None
) -> tuple[RunCost, RunCost]:
    """Both runs in full. What is not stated grows with the work, on today's machines."""
    nodes = stated.nodes or before.nodes
    node_hours = stated.node_hours
    if node_hours is None and nodes and stated.seconds is not None:
        node_hours = nodes * stated.seconds / 3600
    growths = [
        _growth(before.node_hours, node_hours),
        _growth(before.bytes, stated.bytes),
        _growth(before.seconds, stated.seconds),
    ]
    growth = next((ratio for ratio in [*growths, _growth(before.cost, stated.cost)] if ratio is not None), None)

    def grown(value: float | None) -> float | None:
        return None if value is None or growth is None else value * growth

    def priced(run: RunCost) -> float | None:
        if run.node_hours is not None and node_hour_price is not None:
            return run.node_hours * node_hour_price
        return None if run.bytes is None or tib_price is None else run.bytes / BYTES_PER_TIB * tib_price

    node_hours = grown(before.node_hours) if node_hours is None else node_hours
    seconds = stated.seconds
    if seconds is None:
        seconds = node_hours / nodes * 3600 if node_hours is not None and nodes else grown(before.seconds)
    was = priced(before) if before.cost is None else before.cost
    cost = grown(was) if stated.cost is None else stated.cost
    if before.cost is None and before.node_hours is None and before.bytes is not None and stated.cost is None:
        # A cost that comes from bytes moves with bytes alone.
        cost = priced(RunCost(stated.bytes))
    elif was is None and cost is None:  # A list price is never set against a cost of another kind.
        cost = priced(RunCost(stated.bytes, node_hours))
    return (
        RunCost(before.bytes, before.node_hours, before.seconds, before.nodes, was),
        RunCost(stated.bytes, node_hours, seconds, nodes, cost),
    )


def rise(before: RunCost, after: RunCost) -> float | None:
    """Of cost or, where that is unknown, of work."""
    for name in ("cost", "node_hours", "bytes", "seconds"):
        was, now = getattr(before, name), getattr(after, name)
        if was is not None and now is not None:
            return round(now / was - 1, 9) if was else float("inf") if now else 0.0
    return None
