"""What the shop sold each day, for cost per order."""

import pandas as pd

from meterbook.demo.days import DAYS, SHOP_WEEK, noise, random_stream, trend

ORDERS_PER_DAY = 41_000


def daily_orders(seed: int) -> pd.DataFrame:
    orders = ORDERS_PER_DAY * trend(SHOP_WEEK) * noise(random_stream(seed, "units/orders"), 0.03)
    return pd.DataFrame({"date": DAYS.strftime("%Y-%m-%d"), "unit": "order", "quantity": orders.round().astype(int)})
