"""What 200 rules add to a report on 5 million rows with 100,000 resources."""

import json

import generators
from timing import WORK, measure, meterbook, side_by_side

RULES = [
    *({"resource": f"*/app{n}-*", "team": f"team_{n % 9}"} for n in range(120)),
    *({"tags": {"pipeline": f"pipeline_{n}"}, "from": "2026-10-15", "team": "moved"} for n in range(40)),
    *({"sku": f"SKU{n}", "account": f"*{n % 8}", "pool": "common"} for n in range(40)),
]


def compare(report: str, ending: str) -> None:
    bill, rules = generators.bill(5_000_000, ending), WORK / "rules.yaml"
    rules.write_text(json.dumps({"rules": RULES, "shared": {"common": {"split": "direct"}}}))
    costs = side_by_side(
        {
            "none": lambda: measure(meterbook(report, bill)),
            "rules": lambda: measure(meterbook(report, bill, "-f", rules)),
        }
    )
    print(f"{report} {ending}: {costs['none']} without, {costs['rules']} with", flush=True)


if __name__ == "__main__":
    for report in ("attribution", "monthly"):
        for ending in ("parquet", "csv"):
            compare(report, ending)
