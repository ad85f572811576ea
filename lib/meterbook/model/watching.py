"""Parameters of the margin and health reports."""

import datetime
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from meterbook.model.group import Group

Signal = Literal[
    "stale", "absent", "failed", "slack", "freshness", "memory", "schema", "lineage",
    "rows", "volume", "distribution", "duration", "cost",
]  # fmt: skip
SIGNALS_WORST_FIRST: tuple[Signal, ...] = get_args(Signal)


def _link(url: str) -> str:
    if not url.lower().startswith(("https://", "http://")):
        raise ValueError("a link starts with https://")
    return url


Link = Annotated[str, AfterValidator(_link)]


class Change(Group):
    date: datetime.date = Field(description="The day it went live.")
    note: str = Field(description="What changed. Shown beside a step in margin within a week of it.")
    pipeline: str | None = Field(None, description="Default: any pipeline.")


class Mute(Group):
    subject: str = Field(description="A pipeline or a table.")
    signal: Signal | None = Field(None, description="One [signal](health.md). Default: all.")
    since: datetime.date = Field(description="The first day of silence.")
    until: datetime.date | None = Field(None, description="The last. Without one, it is a quarantine.")
    reason: str | None = Field(None, description="Shown with its age.")


class TableFacts(Group):
    team: str | None = Field(None, description="Its owner.")
    max_age_hours: float | None = Field(None, gt=0, description="Default: until its next usual update is overdue.")
    runbook: Link | None = Field(None, description="Where its alerts link to.")


class Health(Group):
    slack_minutes: float = Field(45, ge=0, description="Alert under this much slack.")
    ratio: float = Field(2, gt=1, description="Alert beyond this multiple, or fraction, of the last 14 runs' median.")
    memory_share: float = Field(0.6, gt=0, le=1, description="Alert from this share of the memory limit.")
    runbook: Link | None = Field(None, description="Where alerts link to; `{signal}` is filled in.")
    mutes: list[Mute] = Field([], description="Checks that raise no alert, and stay in sight.")
