"""The detector of incidents in daily series. It uses no data later than the day it raises one. See docs/detector.md."""

from meterbook.analysis.detector.episode import Episode
from meterbook.analysis.detector.plain import plain_rule
from meterbook.analysis.detector.scan import detect

__all__ = ["Episode", "detect", "plain_rule"]
