"""Deadlines as users write them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Deadline:
    """Minutes after local midnight or, where `relative`, after the scheduled start.

    >>> Deadline.parse("6:30"), Deadline.parse("1h30m")
    (Deadline(minutes=390, relative=False), Deadline(minutes=90, relative=True))
    """

    minutes: int
    relative: bool = False

    @classmethod
    def parse(cls, text: str) -> "Deadline":
        if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", text.strip()):
            return cls(int(clock[1]) * 60 + int(clock[2]))
        span = re.fullmatch(r"\+?(?:(\d{1,3}) ?h)? ?(?:(\d{1,4}) ?m(?:in)?)?", text.strip().lower())
        if span and (minutes := int(span[1] or 0) * 60 + int(span[2] or 0)):
            return cls(minutes, relative=True)
        raise ValueError('write a clock time in quotes, such as "06:00", or a duration, such as 2h30m')

    def __str__(self) -> str:
        hours, minutes = divmod(self.minutes, 60)
        return f"schedule + {hours}:{minutes:02}" if self.relative else f"{hours:02}:{minutes:02}"
