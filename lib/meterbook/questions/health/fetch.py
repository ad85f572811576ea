"""The table snapshots."""

import pandas as pd

from meterbook.dataset.dataset import Dataset


def snapshots(data: Dataset) -> pd.DataFrame:
    return data.db.frame(f"FROM {data.snapshots} ORDER BY observed_at") if data.snapshots else pd.DataFrame()
