"""What the company's monitors saw: snapshots of its main tables, and a log of alerts."""

import numpy as np
import pandas as pd

from meterbook.demo.days import DAYS, noise, random_stream

SNAPSHOT_DAYS = 60
# A table's team, rows and columns.
TABLES = {
    "gold.fct_sales": ("analytics", 1_900_000, "order_id,store_id,sold_at,net_amount"),
    "gold.dim_customers": ("analytics", 840_000, "customer_id,segment,joined_on"),
    "raw.supplier_prices": ("data-eng", 52_000, "supplier_id,sku,price"),
    "raw.store_stock": ("data-eng", 310_000, "store_id,sku,on_hand"),
}
# A rule's team, and its alerts, acknowledgements and actions in the last two months.
RULES = {
    "task_retried": ("data-eng", 148, 0, 0),
    "row_count_changed": ("analytics", 121, 121, 1),
    "run_over_two_hours": ("data-eng", 82, 82, 0),
    "run_failed": ("data-eng", 34, 34, 29),
    "table_stale": ("analytics", 27, 27, 15),
}


def table_snapshots(seed: int) -> pd.DataFrame:
    days, frames = DAYS[-SNAPSHOT_DAYS:], {}
    for name, (team, rows, columns) in TABLES.items():
        rng = random_stream(seed, f"snapshots/{name}")
        frames[name] = pd.DataFrame(
            {
                "table": name,
                "team": team,
                "observed_at": days + pd.Timedelta(hours=7),
                "updated_at": days + pd.to_timedelta(rng.integers(200, 320, len(days)), "min"),
                "rows": (rows * noise(rng, 0.02)[-len(days) :]).astype(int),
                "columns": columns,
                "metric": "null_share",
                "value": (0.012 * noise(rng, 0.05)[-len(days) :]).round(5),
            }
        )
    # A supplier's feed has stopped, a column has gone, and a stock load is just inside a loose test.
    prices, customers, stock = frames["raw.supplier_prices"], frames["gold.dim_customers"], frames["raw.store_stock"]
    frozen = ["updated_at", "rows", "value"]
    prices.loc[prices.index[-3:], frozen] = prices.iloc[-4][frozen].tolist()
    customers.loc[customers.index[-1], "columns"] = "customer_id,joined_on"
    stock.loc[stock.index[-1], "rows"] = int(0.51 * stock["rows"].iloc[-15:-1].median())
    return pd.concat(frames.values())


def alert_log(seed: int) -> pd.DataFrame:
    rng, frames = random_stream(seed, "alerts"), []
    for rule, (team, alerts, acknowledged, acted_on) in RULES.items():
        minutes = rng.choice(SNAPSHOT_DAYS * 1440, alerts, replace=False)
        fired_at = DAYS[-SNAPSHOT_DAYS] + pd.to_timedelta(minutes, "min")
        flags = {"acknowledged": np.arange(alerts) < acknowledged, "acted_on": np.arange(alerts) < acted_on}
        frames.append(pd.DataFrame({"rule": rule, "team": team, "fired_at": fired_at, **flags}))
    return pd.concat(frames).sort_values(["fired_at", "rule"])
