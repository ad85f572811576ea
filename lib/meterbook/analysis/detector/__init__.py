"""Finds incidents in daily series, using no data later than the day it raises them. See docs/detector.md."""

from meterbook.analysis.detector.episode import Episode
from meterbook.analysis.detector.plain import plain_rule
from meterbook.analysis.detector.scan import detect

__all__ = ["Episode", "detect", "plain_rule"]
