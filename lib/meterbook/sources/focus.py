"""FOCUS 1.0 to 1.3. Rows do not state their version, so later names come first."""

from meterbook.sources.bill_lines import INVOICE_STATE, PERIOD_START, variant
from meterbook.sources.source import Source, field

FOCUS = Source(
    name="focus",
    title="FOCUS bill",
    table="charges",
    fields={
        "billed": field("number", "BilledCost", need="value"),
        "effective": field("number", "EffectiveCost", need="value"),
        "starts": field("time", "ChargePeriodStart", need="value"),
        "ends": field("time", "ChargePeriodEnd"),
        "invoice_month": field("date", "BillingPeriodStart"),
        "currency": field("text", "BillingCurrency"),
        "provider": field("text", "ServiceProviderName", "ProviderName"),
        "billing_account": field("text", "BillingAccountId"),
        "account": field("text", "SubAccountId"),
        "account_name": field("text", "SubAccountName"),
        "service": field("text", "ServiceName"),
        "sku": field("text", "SkuId"),
        "unit": field("text", "PricingUnit", "ConsumedUnit"),
        "quantity": field("number", "PricingQuantity", "ConsumedQuantity"),
        "category": field("text", "ChargeCategory"),
        "commitment": field("text", "CommitmentDiscountStatus"),
        "resource": field("text", "ResourceId"),
        "region": field("text", "RegionId", "Region"),
        "zone": field("text", "AvailabilityZone"),
        "sku_price": field("text", "SkuPriceId"),
        "seller": field("text", "PublisherName", "InvoiceIssuerName"),
        "invoice_id": field("text", "InvoiceId"),
        "agreement": field("text", "x_BillingAccountAgreement"),
        "tags": field("json", "Tags"),
    },
    mapping={
        "invoice_month": PERIOD_START,
        "variant": variant("region", "zone", "sku_price"),
        # Azure gives an Enterprise Agreement's lines no invoice id at any time.
        "invoice_state": f"CASE WHEN coalesce(agreement, '') <> 'EA' THEN {INVOICE_STATE} END",
    },
)
