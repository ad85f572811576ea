"""Azure cost details: EA, MCA and legacy. Actual and amortized exports share their columns."""

from meterbook.sources.bill_lines import INVOICE_STATE, variant
from meterbook.sources.source import Source, field

KIND = "lower(coalesce(charge_type, 'usage'))"
IS_COMMITTED = "lower(replace(coalesce(pricing_model, ''), ' ', '')) IN ('reservation', 'savingsplan')"
IS_UNUSED = f"{KIND} LIKE 'unused%'"
IS_USED = f"({KIND} = 'usage' AND {IS_COMMITTED})"
IS_BOUGHT = f"({KIND} IN ('purchase', 'refund') AND {IS_COMMITTED})"

COST_DETAILS = Source(
    name="azure",
    title="Azure cost details",
    table="charges",
    fields={
        "cost": field("number", "CostInBillingCurrency", "Cost", "PreTaxCost", need="column"),
        "starts": field("date", "Date", "UsageDateTime", "UsageDate", need="value"),
        "service": field("text", "MeterCategory", need="column"),
        "invoice_month": field("date", "BillingPeriodStartDate"),
        "currency": field("text", "BillingCurrencyCode", "BillingCurrency", "Currency"),
        "billing_account": field("text", "BillingProfileId", "BillingAccountId"),
        "account": field("text", "SubscriptionId", "SubscriptionGuid"),
        "account_name": field("text", "SubscriptionName"),
        "sku": field("text", "MeterName", "MeterId"),
        "unit": field("text", "UnitOfMeasure"),
        "quantity": field("number", "Quantity", "UsageQuantity"),
        "charge_type": field("text", "ChargeType"),
        "pricing_model": field("text", "PricingModel"),
        "resource": field("text", "ResourceId", "InstanceId"),
        "meter": field("text", "MeterId"),
        "location": field("text", "ResourceLocation"),
        "details": field("json", "AdditionalInfo"),
        "seller": field("text", "PublisherName"),
        "invoice_id": field("text", "InvoiceId"),
        "tags": field("json", "Tags"),
    },
    mapping={
        "provider": "'Azure'",
        # Azure leaves the cost blank only on rows that name no service either.
        "service": """CASE WHEN cost IS NULL AND service <> ''
            THEN error('cost is ''blank'' on a row of ' || left(service, 60) || '. Export it again')
                ELSE service END""",
        "billed": f"CASE WHEN {IS_USED} OR {IS_UNUSED} THEN 0 ELSE cost END",
        "effective": f"CASE WHEN {IS_BOUGHT} THEN 0 ELSE cost END",
        "category": f"""CASE WHEN {KIND} = 'usage' OR {IS_UNUSED} THEN 'Usage' WHEN {KIND} = 'tax' THEN 'Tax'
            WHEN {KIND} IN ('purchase', 'refund') THEN 'Purchase' ELSE 'Adjustment' END""",
        "commitment": f"CASE WHEN {IS_USED} THEN 'Used' WHEN {IS_UNUSED} THEN 'Unused' END",
        # Azure varies the case of one identifier from row to row.
        "account": "lower(account)",
        "resource": "lower(resource)",
        "region": "lower(replace(location, ' ', ''))",
        "invoice_state": INVOICE_STATE,
        "variant": f"lower({variant('meter', 'location', 'details')})",
    },
    # EA files leave out the outer braces.
    tags_json="""CASE WHEN ltrim(tags) LIKE '"%' THEN '{' || tags || '}' ELSE tags END""",
    month_first=True,
)
