"""When will a margin run out? The method is explained in docs/forecast.md."""

from meterbook.analysis.erosion.outlook import Outlook, Step, forecast

__all__ = ["Outlook", "Step", "forecast"]
