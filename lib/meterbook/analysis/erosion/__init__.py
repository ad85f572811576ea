"""The forecast of the day on which a margin runs out. See docs/forecast.md."""

from meterbook.analysis.erosion.outlook import Outlook, Step, forecast

__all__ = ["Outlook", "Step", "forecast"]
