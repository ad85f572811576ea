"""What the shop sold each day, for cost per order."""

from pathlib import Path

import pandas as pd

from meterbook.demo.days import DAYS, SHOP_WEEK, noise, random_stream, trend

ORDERS_PER_DAY = 41_000


def write_units(path: Path, seed: int) -> None:
    orders = ORDERS_PER_DAY * trend(SHOP_WEEK) * noise(random_stream(seed, "units/orders"), 0.03)
    table = pd.DataFrame({"date": DAYS.strftime("%Y-%m-%d"), "unit": "order", "quantity": orders.round().astype(int)})
    table.to_csv(path, index=False, lineterminator="\n")
