"""Charges as rows of a FOCUS 1.2 bill, and the files that hold them."""

import gzip
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from meterbook.demo.catalogue import Account, Sku

# Rows are plain columns until the bill is written: a value holds for every row, an array for one each.
Rows = dict[str, Any]

DECIMAL = pa.decimal128(20, 9)
TIMESTAMP = pa.timestamp("us", "UTC")
TYPE_BY_SUFFIX = {"Cost": DECIMAL, "Price": DECIMAL, "Quantity": DECIMAL, "Start": TIMESTAMP, "End": TIMESTAMP}


def account_rows(account: Account, starts: np.ndarray, ends: np.ndarray, usd: np.ndarray | float) -> Rows:
    """Charges with no price or quantity, such as tax; each runs from its start until before its end."""
    months = starts.astype("datetime64[M]")
    return {
        "BillingAccountId": account.billing_account_id,
        "BillingAccountName": "Example Retail",
        "BillingCurrency": "USD",
        "BillingPeriodStart": months,
        "BillingPeriodEnd": months + 1,
        "ChargePeriodStart": starts,
        "ChargePeriodEnd": ends,
        "ChargeClass": None,
        "InvoiceId": np.strings.add(f"{account.billing_account_id}-", months.astype(str)),
        "InvoiceIssuerName": account.provider,
        "ProviderName": account.provider,
        "PublisherName": account.provider,
        "SubAccountId": account.sub_account_id,
        "SubAccountName": account.sub_account_name,
        **dict.fromkeys(("BilledCost", "EffectiveCost", "ContractedCost", "ListCost"), usd),
    }


def usage_rows(
    sku: Sku, resource_id: str, quantity: pd.Series, tags: dict[str, str], unit_usd: float | None = None
) -> Rows:
    """A row for each day in the index of `quantity`, at the list price unless `unit_usd` is given."""
    unit_usd = sku.list_usd if unit_usd is None else unit_usd
    days = quantity.index.to_numpy().astype("datetime64[D]")
    # Four decimals of quantity and five of price keep every cost exact in nine.
    amount = quantity.to_numpy(dtype=float).round(4)
    return account_rows(sku.account, days, days + 1, amount * unit_usd) | {
        "ChargeCategory": "Usage",
        "ChargeDescription": f"{sku.service}: {sku.sku_id}",
        "ChargeFrequency": "Usage-Based",
        "ConsumedQuantity": amount,
        "ConsumedUnit": sku.unit,
        "ContractedUnitPrice": unit_usd,
        "ListCost": amount * sku.list_usd,
        "ListUnitPrice": sku.list_usd,
        "PricingCategory": "Standard",
        "PricingQuantity": amount,
        "PricingUnit": sku.unit,
        "RegionId": sku.account.region,
        "RegionName": sku.account.region,
        "ResourceId": resource_id,
        "ResourceName": resource_id,
        "ServiceCategory": sku.service_category,
        "ServiceName": sku.service,
        "SkuId": sku.sku_id,
        "SkuPriceId": f"{sku.sku_id}-{sku.list_usd:g}",
        "Tags": json.dumps(tags) if tags else None,
    }


def write_bill(charges: list[Rows], folder: Path) -> None:
    """Write the history as Parquet, and the latest month as the compressed CSV that a console gives."""
    bill = pa.concat_tables(map(_table, charges), promote_options="default")
    bill = bill.select(sorted(bill.column_names)).sort_by("ChargePeriodStart")
    months = bill["BillingPeriodStart"]
    first, latest = months[0], months[-1]
    history = bill.filter(pc.less(months, latest))
    previous = history["BillingPeriodStart"][-1]

    folder.mkdir(exist_ok=True)
    span = f"{first.as_py():%Y-%m}-to-{previous.as_py():%Y-%m}"
    pq.write_table(history, folder / f"focus-{span}.parquet", compression="zstd")
    text = _csv(bill.filter(pc.equal(months, latest)))
    # A gzip header records the time of writing unless it is given one.
    (folder / f"focus-{latest.as_py():%Y-%m}.csv.gz").write_bytes(gzip.compress(text, mtime=0))


def _table(rows: Rows) -> pa.Table:
    count = len(rows["ChargePeriodStart"])
    return pa.table({name: _column(name, values, count) for name, values in rows.items()})


def _column(name: str, values: Any, count: int) -> pa.Array:
    kind = next((kind for suffix, kind in TYPE_BY_SUFFIX.items() if name.endswith(suffix)), pa.string())
    if values is None:
        return pa.nulls(count, kind)
    if not isinstance(values, np.ndarray):
        return pa.repeat(values, count).cast(kind)
    return pa.array(values.astype("datetime64[us]") if kind == TIMESTAMP else values).cast(kind)


def _csv(bill: pa.Table) -> bytes:
    columns = [
        np.datetime_as_string(column.to_numpy(), unit="s", timezone="UTC") if column.type == TIMESTAMP else column
        for column in bill.columns
    ]
    content = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns, bill.column_names), content)
    return content.getvalue()
