"""Times follow-ups in an open book, beside pandas with the whole bill in memory. Usage: follow_ups.py [ROWS]"""

import json
import os
import statistics
import sys
import tempfile
import time

import generators
import pandas as pd

import meterbook

COLUMNS = {"service": "ServiceName", "account": "SubAccountId", "sku": "SkuId", "resource": "ResourceId"}
MONTHS = ("2026-10-01", "2026-11-01", "2026-12-01")
WEEKS = ("2026-11-09", "2026-11-16", "2026-11-23")
# Each has its levels, its filter, its period, and the days that open the period before, this one and the next.
QUESTIONS = {
    "by service": (["service"], {}, "2026-11", MONTHS),
    "by team and SKU, for a week": (["team", "sku"], {}, "2026-W47", WEEKS),
    "by tag, in one account": (["tag:env"], {"account": "000000000003"}, "2026-11", MONTHS),
    "by resource, in one service": (["resource"], {"service": "Service 7"}, "2026-11", MONTHS),
    "by resource": (["resource"], {}, "2026-11", MONTHS),
    "by resource, for a week": (["resource"], {}, "2026-W47", WEEKS),
}


def in_memory(path):
    """The bill as a practised analyst holds it: categories, floats, and each tag text parsed once."""
    labels = [*COLUMNS.values(), "Tags"]
    bill = pd.read_parquet(path, columns=["ChargePeriodStart", "EffectiveCost", *labels], read_dictionary=labels)
    for name, key in (("team", "team"), ("tag:env", "env")):
        values = {text: json.loads(text).get(key) for text in bill.Tags.cat.categories}
        bill[name] = bill.Tags.map(values).astype("category")
    return bill.rename(columns={column: name for name, column in COLUMNS.items()}).astype({"EffectiveCost": float})


def with_pandas(bill, by, where, edges):
    chosen = bill.ChargePeriodStart.between(edges[0], edges[2], inclusive="left")
    for name, value in where.items():
        chosen &= bill[name] == value
    rows = bill.loc[chosen, [*by, "ChargePeriodStart", "EffectiveCost"]]
    sums = rows.groupby([*by, rows.ChargePeriodStart >= edges[1]], observed=True, dropna=False).EffectiveCost.sum()
    frame = sums.unstack(fill_value=0).set_axis(["previous", "current"], axis="columns")
    return frame.assign(change=frame.current - frame.previous).sort_values("current", ascending=False).reset_index()


def timed(ask, *arguments, **keywords):
    start = time.perf_counter()
    return ask(*arguments, **keywords), time.perf_counter() - start


def main(rows):
    path = generators.bill(rows)
    book, book_s = timed(meterbook.load, path)
    bill, bill_s = timed(in_memory, path)
    print(f"{'opening':32}{book_s:6.2f} s, pandas {bill_s:.2f} s")
    for name, (by, where, period, edges) in QUESTIONS.items():
        ours, theirs = [], []
        for _ in range(5):
            answer, seconds = timed(book.costs, by=by, where=where, period=period)
            frame, frame_s = timed(getattr, answer, "frame")
            rival, rival_s = timed(with_pandas, bill, by, where, edges)
            assert abs(frame.current.sum() - rival.current.sum()) < 0.01
            ours.append(seconds + frame_s)
            theirs.append(rival_s)
        usual, rival_usual = statistics.median(ours), statistics.median(theirs)
        ratio = f"{rival_usual / usual:.1f}x faster"
        print(
            f"{name:32}{1000 * usual:6.0f} ms (first {1000 * ours[0]:.0f}), pandas {1000 * rival_usual:.0f} ms, {ratio}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["METERBOOK_CACHE"] = cache
        main(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
