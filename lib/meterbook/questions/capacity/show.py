"""What each choice of capacity would cost, in money and in waiting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import pandas as pd

from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Section, Stat, Stats, Text, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.capacity import Capacity
from meterbook.model.findings import Finding
from meterbook.model.money import cents
from meterbook.model.scope import Scope
from meterbook.questions.overview.show import decisions, masthead

if TYPE_CHECKING:
    from meterbook.analysis.capacity.scenarios import Outcome

TRUSTED_FIT = 0.7
# A saving smaller than this is not worth a change.
LEAST_SAVING = 0.03
LABEL_PIXELS, AXIS_PIXELS = 28, 110


@dataclass(frozen=True)
class Advice:
    """`best` is None where no size meets the grade of service. `classes` sets it against today."""

    reservation: str
    today: "Outcome"
    best: "Outcome | None"
    classes: pd.DataFrame
    fit: float
    is_approximate: bool
    is_size_stated: bool
    days: int
    busy_hour: int
    settings: Capacity
    is_list_price: bool
    slot_price: float | None
    has_working_jobs: bool

    @property
    def is_confident(self) -> bool:
        return self.fit >= TRUSTED_FIT and not self.is_approximate


def finding(advice: Advice, scope: Scope) -> Finding:
    today, best, money, target = advice.today, advice.best, Money.of(scope), advice.settings.grade_of_service
    state = f"Jobs are short of slots for {words.percent(today.poor_share)} of working time"
    if not advice.is_confident:
        doubt = (
            "a record without JOBS_TIMELINE's detail is too coarse"
            if advice.is_approximate
            else "the replay does not match the record well enough"
        )
        return Finding(
            "capacity", advice.reservation, f"The busy hour is {advice.busy_hour:02}:00; {doubt} to recommend a size"
        )
    if best is None or best.yearly_cost is None:
        why = (
            "set prices.slot_hour to compare sizes"
            if advice.slot_price is None
            else f"no size that was tried brings that to {words.percent(target)}"
        )
        return Finding("capacity", advice.reservation, f"{state}; {why}")
    if not advice.has_working_jobs:
        return Finding("capacity", advice.reservation, "No job ran in working hours, so no size can be recommended")
    if today.yearly_cost is None:
        return Finding(
            "capacity", advice.reservation, f"{state}; add total_bytes_billed to compare on demand with slots"
        )
    is_enough = today.poor_share <= target
    if best is today or (is_enough and today.yearly_cost and best.yearly_cost > (1 - LEAST_SAVING) * today.yearly_cost):
        return Finding(
            "capacity", advice.reservation, "Today's capacity meets the grade of service, and no size is much cheaper"
        )
    change = None if today.yearly_cost is None else best.yearly_cost - today.yearly_cost
    price = (
        f"for {money.rough(best.yearly_cost)} a year"
        if change is None
        else f"for {money.rough(abs(change))} a year {'more' if change > 0 else 'less'}"
    )
    headline = f"{state}; “{best.choice.name}” makes that {words.percent(best.poor_share)}, {price}"
    hours, value = today.waiting_hours - best.waiting_hours, best.break_even(today)
    tradeoff = f"People wait {words.number(round(abs(hours)))} hours a year {'less' if hours >= 0 else 'more'}"
    tradeoff += (
        f", which pays if an hour is worth {'over' if hours > 0 else 'under'} {money.exact(value)}" if value else ""
    )
    if losers := advice.classes.job_class[advice.classes.slower_share > 0.1].tolist():
        tradeoff += f". Slower: {words.listed(losers)} jobs"
    monthly, yearly = (cents(-change / 12), cents(-change)) if change is not None and change < 0 else (None, None)
    action = f"Move {advice.reservation.rpartition('.')[2]} to {best.choice.name.lower()}".replace(
        "to autoscale from", "to autoscaling from"
    )
    return Finding("capacity", advice.reservation, headline, None, None, monthly, yearly, action, tradeoff)


def basis(advice: Advice, scope: Scope) -> str:
    choice = advice.today.choice
    size = (
        f"{choice.max_slots:,} fixed slots"
        if choice.baseline == choice.max_slots
        else f"autoscaling from {choice.baseline:,} to {choice.max_slots:,} slots"
    )
    parts = [
        "Approximate: each job's slots by the second are not known. Add this month's JOBS_TIMELINE."
    ] * advice.is_approximate
    parts.append(
        f"Today is {'on demand' if choice.on_demand else size}"
        + ("." if advice.is_size_stated else ", inferred from the peak; set capacity.max_slots.")
    )
    parts.append(f"Replaying it gives {words.percent(advice.fit)} of recorded durations to within a quarter.")
    parts.append(f"Yearly figures extend {words.count(advice.days, 'recorded day')}.")
    if advice.slot_price is not None:
        parts.append(
            f"A slot-hour is at {'the list' if advice.is_list_price else 'your'} price, "
            f"{Money.of(scope).price(advice.slot_price)}."
        )
    return " ".join([*parts, "Autoscaling is taken to react at once, so its timings are a best case."])


def summary_section(advice: Advice, scope: Scope) -> Section:
    """For `monthly`."""
    found = finding(advice, scope)
    blocks: list[Block] = [
        Text(words.sentence(found.headline), "lead"),
        *([Text(words.sentence(found.tradeoff))] if found.tradeoff else []),
    ]
    return Section([*blocks, Text(basis(advice, scope), "method")], {"busy_hour": advice.busy_hour}, findings=[found])


def opening(advice: Advice, scope: Scope) -> Section:
    found, today = finding(advice, scope), advice.today
    title = (
        found.headline.partition("; ")[0] + f"; the busy hour is {advice.busy_hour:02}:00"
        if found.action
        else found.headline
    )
    stats = [
        Stat("Today's cost", Money.of(scope).rough(today.yearly_cost), "a year"),
        Stat("People waiting", words.number(round(today.waiting_hours)), "hours a year"),
        Stat(
            "Short of slots",
            words.percent(today.poor_share),
            f"of working time; the aim is {words.percent(advice.settings.grade_of_service)}",
        ),
        Stat("Replay matches", words.percent(advice.fit), "of recorded durations"),
    ]
    blocks = [
        *masthead("Capacity report", title, scope),
        Stats(stats),
        *(decisions([found], scope, "") if found.action else []),
    ]
    blocks += [Text("Whether to trust it", "label"), Text(basis(advice, scope), "absent")]
    return Section(blocks, {"title": title, "busy_hour": advice.busy_hour, "replay_fit": advice.fit}, findings=[found])


def _table(outcomes: Sequence["Outcome"], today: "Outcome") -> pd.DataFrame:
    rows = [
        (
            o.choice.name,
            None if o.yearly_cost is None else cents(o.yearly_cost),
            *np.quantile(o.seconds, [0.5, 0.95]),
            o.waiting_hours,
            o.break_even(today),
            o.poor_share,
            o.choice.baseline,
            o.choice.max_slots,
        )
        for o in outcomes
    ]
    columns = [
        "name",
        "yearly_cost",
        "p50_seconds",
        "p95_seconds",
        "waiting_hours",
        "break_even_hour_value",
        "poor_share",
        "baseline",
        "max_slots",
    ]
    return pd.DataFrame(rows, columns=columns)


def scenarios_section(outcomes: Sequence["Outcome"], classes: pd.DataFrame, scope: Scope) -> Section:
    frame = _table(outcomes, outcomes[0])
    fastest, cheapest = (
        frame.loc[frame.waiting_hours.idxmin()],
        frame.dropna(subset="yearly_cost").sort_values("yearly_cost"),
    )
    headline = f"People wait least with “{fastest['name']}”" + (
        f", and “{cheapest.name.iloc[0]}” costs least." if len(cheapest) else "."
    )
    fields = [
        text_field("Choice", "name"),
        number_field("A year", "yearly_cost", Money.of(scope).rough),
        number_field("Median job", "p50_seconds", words.seconds, minor=True),
        number_field("Slowest 5%", "p95_seconds", words.seconds, minor=True),
        number_field("Hours waited", "waiting_hours", words.number),
        number_field("Even at, an hour", "break_even_hour_value", Money.of(scope).exact),
    ]
    cells = classes.assign(
        text=[
            f"{words.seconds(c.p50_seconds)} / {words.seconds(c.p95_seconds)}"
            + " (gains)" * (c.faster_share > c.slower_share + 0.1)
            + " (loses)" * (c.slower_share > c.faster_share + 0.1)
            for c in classes.itertuples()
        ]
    )
    wide = cells.pivot_table("text", "name", "job_class", aggfunc="first", sort=False).reset_index()
    by_class = [text_field("Choice", "name"), *(text_field(name.capitalize(), name) for name in wide.columns[1:])]
    method = (
        "Hours waited are those of people's own queries, in a year. “Even at” is the value of an hour at which the "
        "change in waiting offsets the change in cost. A dash for cost means that the export lacks bytes, "
        "or a price is not set."
    )
    blocks: list[Block] = [
        Text(headline, "lead"),
        table_of(frame, fields, 60),
        Text("Who gains and who loses: the median job, and the slowest 5%", "heading"),
        table_of(wide, by_class, 60),
        Text(method, "method"),
    ]
    return Section(blocks, tables={"scenarios": frame, "scenario_classes": classes})


def labelled(points: pd.DataFrame, target: float, width: int) -> pd.DataFrame:
    """Those with room for a label. Sizes that meet the aim come first, from the cheapest."""
    least_gap = np.ptp(points.yearly_cost) * LABEL_PIXELS / (width - AXIS_PIXELS)
    kept: dict[Any, float] = {}
    ranked = points.assign(misses=points.poor_share > target).sort_values(["misses", "yearly_cost"])
    for row, cost in ranked.yearly_cost.items():
        if all(abs(cost - other) >= least_gap for other in kept.values()):
            kept[row] = cost
    return points[points.index.isin(kept)]


def frontier_section(searched: Sequence["Outcome"], advice: Advice, scope: Scope) -> Section:
    frame, target = _table(searched, advice.today), advice.settings.grade_of_service
    headline = f"No size that was tried keeps poor service under {words.percent(target)}."
    if advice.best:
        headline = f"“{advice.best.choice.name}” is the cheapest that keeps poor service under {words.percent(target)}"
        headline += "." if advice.is_confident else ", by a replay that is too rough to rely on."
    blocks: list[Block] = [
        Text("Set prices.slot_hour to compare sizes." if advice.slot_price is None else headline, "lead")
    ]
    points = frame.dropna(subset="yearly_cost").astype({"yearly_cost": float})
    if len(points) > 1:
        points = points.assign(meets=np.where(points.poor_share <= target, "Meets the aim", "Misses it"))
        title = (
            f"From {points.max_slots.iloc[0]:,} to {points.max_slots.iloc[-1]:,} slots, "
            f"waiting goes from {words.number(points.waiting_hours.iloc[0])} to "
            f"{words.number(points.waiting_hours.iloc[-1])} hours a year"
        )

        def draw(width: int) -> Any:
            x = alt.X("yearly_cost:Q", axis=charts.money_axis(Money.of(scope)), scale=alt.Scale(zero=False, padding=20))
            y = alt.Y(
                "waiting_hours:Q",
                title="Hours waited a year",
                scale=alt.Scale(type="sqrt"),
                axis=alt.Axis(format="~s", tickCount=4),
            )
            base = charts.plot(points[["yearly_cost", "waiting_hours", "max_slots", "meets"]]).encode(x=x, y=y)
            colour = charts.colours("meets", ["Meets the aim", "Misses it"], [charts.BLUE, charts.ORANGE], width)
            named = charts.plot(labelled(points, target, width)[["yearly_cost", "waiting_hours", "max_slots"]])
            labels = named.mark_text(align="left", dx=6, dy=-8).encode(x=x, y=y, text=alt.Text("max_slots:Q"))
            return alt.layer(base.mark_circle(size=70, opacity=1).encode(color=colour), labels)

        blocks.append(Chart(title, f"Yearly cost against waiting, for each maximum. {title}.", draw))
    method = (
        "Each point is a maximum, with its cheapest baseline. "
        "Service is poor while the reservation is full and jobs have few slots each."
    )
    return Section([*blocks, Text(method, "method")], tables={"frontier": frame})
