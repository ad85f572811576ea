"""When jobs are short of slots, and what one more query would have met."""

from typing import Any

import altair as alt
import pandas as pd

from meterbook.analysis.timetable import to_local
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Columns, Section, Text, number_field, table_of, text_field
from meterbook.model.capacity import NO_RESERVATION, Capacity
from meterbook.model.scope import Scope
from meterbook.questions.capacity.compute import BusyHours, share_near_best
from meterbook.questions.capacity.evidence import FULL_UTILISATION

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
HOUR_TICKS = alt.Axis(values=[0, 6, 12, 18], labelExpr="datum.value + ':00'")
HOURS = alt.X("hour:O", title=None, scale=alt.Scale(domain=list(range(24))), axis=HOUR_TICKS)


def section(result: BusyHours, settings: Capacity, scope: Scope) -> Section:
    reservations, weekly, profile, projects = result.reservations, result.weekly, result.profile, result.projects
    main = reservations.iloc[0]
    busy = profile[profile.hour == main.busy_hour].iloc[0]
    load = f"{words.number(busy.slots_per_job)} slots each, with {words.number(busy.jobs)} running at once"
    headline = f"The busy hour starts at {main.busy_hour:02}:00. Jobs then get {load}."
    by_job = f"Slots for each job are fewest at {main.busy_hour:02}:00"
    if result.is_even:
        headline, by_job = f"No hour stands out. Jobs get {load}.", "Slots for each job are the same at every hour"
    by_use = f"These jobs use {words.percent(main.utilisation)} of the slots"
    if result.full_hours:
        by_use += f", and over {FULL_UTILISATION:.0%} for {words.count(result.full_hours, 'hour')} a day"
    marked_hour = -1 if result.is_even else main.busy_hour
    left = _bars(by_use, profile, field="utilisation", style="%", marked_hour=marked_hour)
    right = _bars(by_job, profile, field="slots_per_job", style="~s", marked_hour=marked_hour)
    opens, closes = settings.working_hours
    service = (
        f"Between {opens:02}:00 and {closes:02}:00, "
        f"jobs had under {settings.slots_per_job:g} slots each for {main.grade_of_service:.1%} of the time."
    )
    split = f"The work is spread over {len(projects):,} projects; the largest has {words.percent(projects.max())}."
    if result.is_one_project:
        split = "These jobs are all in one project, so a person's query competes with scheduled jobs on equal terms."
    blocks: list[Block] = [Text(headline, "lead"), Text(f"{service} {split}"), Columns([[left], [right]])]
    own = weekly[weekly.reservation == main.reservation].dropna(subset="slots_per_job")
    if own.weekday.nunique() > 2 and own.slots_per_job.nunique() > 1:
        blocks.append(_week(own))
    shares = [
        text_field("Class of job", "job_class", str.capitalize),
        number_field("Jobs", "jobs", words.number),
        number_field("Of jobs", "job_share", words.percent),
        number_field("Of work", "work_share", words.percent),
    ]
    blocks.append(table_of(result.classes, shares, 3))
    if len(reservations) > 1:
        fields = [
            text_field("Reservation", "reservation"),
            number_field("Slot-hours", "slot_hours", words.number, minor=True),
            number_field("Used", "utilisation", words.percent),
            number_field("Busy hour", "busy_hour", lambda hour: f"{hour:02}:00"),
            number_field("Poor", "grade_of_service", words.percent),
        ]
        blocks.append(table_of(reservations, fields, 12))
    whose = "jobs on demand" if main.reservation == NO_RESERVATION else main.reservation
    method = f"This is for {whose}, in {scope.timezone}. The busy hour has the lowest median of slots for each job."
    tables = {"reservations": reservations, "busy_hours": weekly, "job_classes": result.classes}
    summary = {"busy_hour": int(main.busy_hour), "grade_of_service": float(main.grade_of_service)}
    return Section([*blocks, Text(method, "method")], summary, tables)


def _bars(title: str, profile: pd.DataFrame, field: str, style: str, marked_hour: int) -> Chart:
    def draw(width: int) -> Any:
        colour = charts.marked(f"datum.hour == {marked_hour}")
        y = alt.Y(f"{field}:Q", title=None, axis=alt.Axis(format=style, tickCount=4))
        bars = charts.plot(profile[["hour", field]].dropna()).mark_bar()
        return bars.encode(x=HOURS, y=y, color=colour).properties(height=130)

    return Chart(title, f"Bar chart by hour of the day. {title}.", draw, half=True)


def _week(weekly: pd.DataFrame) -> Chart:
    worst = weekly.loc[weekly.slots_per_job.idxmin()]
    title = f"The worst hour of the week is {WEEKDAYS[worst.weekday]} at {worst.hour:02}:00"

    def draw(width: int) -> Any:
        scale = alt.Scale(type="sqrt", range=[charts.ORANGE, "#f7f3ef"])
        legend = alt.Legend(title="Slots for each job", gradientLength=140)
        colour = alt.Color("slots_per_job:Q", scale=scale, legend=legend)
        marks = charts.plot(weekly[["hour", "slots_per_job"]].assign(row=weekly.weekday)).mark_rect(stroke="white")
        return marks.encode(x=HOURS, y=charts.name_axis(WEEKDAYS, width), color=colour).properties(height=150)

    return Chart(title, f"Slots for each job by weekday and hour. {title}.", draw)


def probe(probes: pd.DataFrame, settings: Capacity, scope: Scope) -> Section:
    probes = probes.assign(day=to_local(probes.second.to_numpy().astype("datetime64[s]"), scope.timezone))
    names = list(probes.name.unique())
    today = probes[probes.name == names[0]]
    worst = today.loc[today.seconds.idxmax()]
    least, most = words.seconds(today.seconds.min()), words.seconds(worst.seconds)
    when = "whenever it starts" if least == most else f"at best, and {most} at {worst.day:%H:%M}"
    headline = f"The same query takes {least} {when}."
    title = f"It is near its best at {words.percent(share_near_best(today.seconds))} of start times"
    if len(names) > 1:
        longest = probes.seconds[probes.name == names[1]].max()
        title += f"; at the recommended size it takes at most {words.seconds(longest)}"

    def draw(width: int) -> Any:
        colour = charts.colours("name", names, [charts.ORANGE, charts.BLUE], width)
        lines = charts.plot(probes[["day", "name", "seconds"]]).mark_line(strokeWidth=1.3)
        return lines.encode(x=charts.time_axis(probes.day, width), y=alt.Y("seconds:Q", title="Seconds"), color=colour)

    method = (
        f"A query of {settings.probe_slot_seconds:g} slot-seconds that can use {settings.probe_slots} slots is added "
        f"to the exported jobs of {words.day(worst.day)}, the fullest day, at every second minute in turn."
    )
    blocks: list[Block] = [
        Text(headline, "lead"),
        Chart(title, f"The query's duration by start time. {headline}", draw),
        Text(method, "method"),
    ]
    table = probes.assign(started_at=probes.day.map(pd.Timestamp.isoformat))[["name", "started_at", "seconds"]]
    return Section(blocks, tables={"probe": table})
