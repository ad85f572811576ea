"""`monthly` as a bill grows, beside a bare DuckDB group-by on the same columns. Usage: scale.py [ROWS]"""

import sys

import generators
from timing import measure, meterbook, side_by_side

BARE = """import duckdb, sys
duckdb.execute('''SELECT ChargePeriodStart::DATE, BillingPeriodStart, BillingCurrency, ProviderName, SubAccountId,
    ServiceName, SkuId, ChargeCategory, Tags, sum(BilledCost), sum(EffectiveCost), sum(PricingQuantity),
    max(ChargePeriodEnd), min(hash(ResourceId)) FROM read_parquet(?) GROUP BY ALL''', sys.argv[1:]).to_arrow_table()"""

if __name__ == "__main__":
    small, large = (generators.bill(rows) for rows in (50_000, int((sys.argv[1:] or [50_000_000])[0])))
    costs = side_by_side(
        {
            "start-up": lambda: measure(meterbook("monthly", small)),
            "monthly": lambda: measure(meterbook("monthly", large)),
            "bare start-up": lambda: measure([sys.executable, "-c", BARE, small]),
            "bare": lambda: measure([sys.executable, "-c", BARE, large]),
        }
    )
    print("\n".join(f"{name:16}{cost}" for name, cost in costs.items()))
    ours, bare = (costs[a].seconds - costs[b].seconds for a, b in [("monthly", "start-up"), ("bare", "bare start-up")])
    print(f"Beyond start-up: {ours / bare:.1f} times the bare scan")
