"""AWS Cost and Usage Reports, legacy and 2.0, amortised as AWS's own dashboards do it."""

import re

from meterbook.sources.bill_lines import INVOICE_STATE, PERIOD_START, variant
from meterbook.sources.source import Source, field

# A negotiated discount is in each line's columns, in rows of its own, or in both. The columns are read, since they say
# whose usage earned it, and the ledger drops the rows that repeat them.
DISCOUNT_COLUMNS = {
    f"{kind.lower()}_discount": field("number", f"discount/{kind}Discount")
    for kind in ("Edp", "PrivateRate", "Bundled", "Spp", "Distributor", "RIVolume")
}
LISTED_DISCOUNTS = r"""list_sum(regexp_extract_all(discounts, '[:=]\s*"?(-?[0-9][-+0-9.eE]*)', 1)::DECIMAL(38, 12)[])"""
DISCOUNT = f"""abs(coalesce(discount, {" + ".join(f"coalesce({name}, 0)" for name in DISCOUNT_COLUMNS)}
    + CASE WHEN has_discount OR has_net THEN 0 ELSE coalesce({LISTED_DISCOUNTS}, 0) END))"""
IS_DISCOUNT = "line_type LIKE '%Discount'"
NET = f"""coalesce(net, CASE WHEN {IS_DISCOUNT} THEN billed
    WHEN billed > 0 THEN billed - {DISCOUNT} WHEN billed < 0 THEN billed + {DISCOUNT} END, billed)"""
DISCOUNTING = f"""CASE
    WHEN {IS_DISCOUNT} THEN CASE WHEN net IS NULL AND line_type = 'BundledDiscount' THEN 'bundled row'
        WHEN net IS NULL THEN 'row' WHEN line_type IN ('EdpDiscount', 'PrivateRateDiscount') THEN 'net row' END
    WHEN bundled_discount <> 0 THEN CASE WHEN abs(billed - {NET}) > abs(bundled_discount) * 1.001
        THEN 'net' ELSE 'bundled' END
    WHEN {NET} <> billed THEN 'net' END"""


def _discounted(amount: str, net: str = NET, gross: str = "billed") -> str:
    """SQL for an amount that has no net column, less the share that came off `gross`."""
    scaled = f"(({amount})::DOUBLE * ({net})::DOUBLE / ({gross})::DOUBLE)::DECIMAL(38, 10)::DECIMAL(38, 12)"
    return f"CASE WHEN {gross} <> 0 AND {net} <> {gross} THEN {scaled} ELSE {amount} END"


def _total(first: str, second: str) -> str:
    return f"coalesce({first} + {second}, {first}, {second})"


UNUSED_PLAN = "plan_commitment - plan_used"
NET_PLAN = _total("net_plan_upfront", "net_plan_recurring")
# An export that leaves out the amortisation columns keeps its billed cost.
AMORTISED = f"""coalesce(CASE
    WHEN line_type = 'SavingsPlanCoveredUsage' THEN coalesce(net_plan_effective, {_discounted("plan_effective")})
    WHEN line_type = 'SavingsPlanRecurringFee' AND {NET_PLAN} IS NOT NULL
        THEN {_discounted(UNUSED_PLAN, NET_PLAN, "plan_commitment")}
    WHEN line_type = 'SavingsPlanRecurringFee' THEN {_discounted(UNUSED_PLAN)}
    WHEN line_type = 'SavingsPlanNegation' AND (has_plan_effective OR has_net_plan_effective) THEN 0
    WHEN line_type = 'SavingsPlanUpfrontFee' THEN 0
    WHEN line_type = 'DiscountedUsage' THEN coalesce(net_reserved_effective, reserved_effective)
    WHEN line_type = 'RIFee' THEN coalesce({_total("net_unused_upfront", "net_unused_recurring")},
                                           {_discounted(_total("unused_upfront", "unused_recurring"))})
    WHEN line_type = 'Fee' AND reservation <> '' THEN 0
    WHEN line_type = 'Refund' AND service ILIKE '%SavingsPlans%'
         AND NOT regexp_matches(coalesce(description, ''), '(?i)discount|enterprise|\\bedp\\b|private pricing')
        THEN 0
    END, {NET})"""

# A marketplace product's code is a random string.
SELLER = """CASE WHEN service NOT LIKE 'Amazon%' AND service NOT LIKE 'AWS%'
    THEN concat_ws(' ', legal_entity, product_name) END"""

CATEGORY = """CASE
    WHEN line_type = 'Tax' THEN 'Tax'
    WHEN line_type IN ('Credit', 'Refund') THEN 'Credit'
    WHEN line_type LIKE '%Fee' THEN 'Purchase'
    ELSE 'Usage' END"""

COMMITMENT = """CASE
    WHEN line_type IN ('SavingsPlanCoveredUsage', 'SavingsPlanNegation', 'DiscountedUsage') THEN 'Used'
    WHEN line_type IN ('SavingsPlanRecurringFee', 'RIFee') THEN 'Unused' END"""


def tag_key(header: str) -> str | None:
    """The tag that a legacy column holds.

    >>> tag_key("resourceTags/user:Team"), tag_key("resource_tags_user_cost_center")
    ('user:Team', 'user_cost_center')
    >>> tag_key("Resource Tags / User:Team")
    'User:Team'
    """
    match = re.fullmatch(r"resource[\W_]*tags\s*[/_.:\s]\s*(.+)", header.strip(), re.IGNORECASE)
    return match[1] if match else None


CUR = Source(
    name="aws",
    title="AWS Cost and Usage Report",
    table="charges",
    fields={
        "billed": field("number", "lineItem/UnblendedCost", need="column"),
        "starts": field("time", "lineItem/UsageStartDate", need="value"),
        "ends": field("time", "lineItem/UsageEndDate"),
        "invoice_month": field("date", "bill/BillingPeriodStartDate"),
        "line_type": field("text", "lineItem/LineItemType"),
        "description": field("text", "lineItem/LineItemDescription"),
        "currency": field("text", "lineItem/CurrencyCode"),
        "billing_account": field("text", "bill/PayerAccountId"),
        "account": field("text", "lineItem/UsageAccountId"),
        "account_name": field("text", "line_item_usage_account_name"),
        "service": field("text", "lineItem/ProductCode", "product/ProductName", "product.product_name"),
        "sku": field("text", "lineItem/UsageType"),
        "unit": field("text", "pricing/unit"),
        "quantity": field("number", "lineItem/UsageAmount"),
        "resource": field("text", "lineItem/ResourceId"),
        "operation": field("text", "lineItem/Operation"),
        "region_code": field("text", "product/regionCode", "product.region"),
        "region": field("text", "product/region"),
        "zone": field("text", "lineItem/AvailabilityZone"),
        "tags": field("nested", "resource_tags", "tags"),
        "plan_effective": field("number", "savingsPlan/SavingsPlanEffectiveCost"),
        "plan_commitment": field("number", "savingsPlan/TotalCommitmentToDate"),
        "plan_used": field("number", "savingsPlan/UsedCommitment"),
        "reservation": field("text", "reservation/ReservationARN"),
        "reserved_effective": field("number", "reservation/EffectiveCost"),
        "unused_upfront": field("number", "reservation/UnusedAmortizedUpfrontFeeForBillingPeriod"),
        "unused_recurring": field("number", "reservation/UnusedRecurringFee"),
        "net": field("number", "lineItem/NetUnblendedCost"),
        "discount": field("number", "discount/TotalDiscount"),
        **DISCOUNT_COLUMNS,
        "discounts": field("json", "discount"),
        "net_plan_effective": field("number", "savingsPlan/NetSavingsPlanEffectiveCost"),
        "net_plan_upfront": field("number", "savingsPlan/NetAmortizedUpfrontCommitmentForBillingPeriod"),
        "net_plan_recurring": field("number", "savingsPlan/NetRecurringCommitmentForBillingPeriod"),
        "net_reserved_effective": field("number", "reservation/NetEffectiveCost"),
        "net_unused_upfront": field("number", "reservation/NetUnusedAmortizedUpfrontFeeForBillingPeriod"),
        "net_unused_recurring": field("number", "reservation/NetUnusedRecurringFee"),
        "invoice_id": field("text", "bill/InvoiceId"),
        "legal_entity": field("text", "lineItem/LegalEntity"),
        "product_name": field("text", "product/ProductName"),
    },
    mapping={
        "provider": "'AWS'",
        "invoice_month": PERIOD_START,
        "billed": NET,
        "effective": AMORTISED,
        "discounting": DISCOUNTING,
        "invoice_state": INVOICE_STATE,
        "region": "coalesce(nullif(region_code, ''), region)",
        "seller": SELLER,
        "category": CATEGORY,
        "commitment": COMMITMENT,
        # Not the line's type, which changes when AWS moves a commitment's cover.
        "variant": variant("operation", "zone"),
        # A negation repeats the quantity of the usage that it cancels.
        "quantity": "CASE WHEN line_type IS NULL OR line_type LIKE '%Usage' THEN quantity END",
    },
    tag_column=tag_key,
)
