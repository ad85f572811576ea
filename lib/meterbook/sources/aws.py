"""AWS Cost and Usage Reports, legacy and 2.0, amortised as AWS's own dashboards do it."""

import re

from meterbook.sources.source import PERIOD_START, Source, field

# Discounts stay in their own negative rows, so the net columns would count them twice.
# An export that leaves out the amortisation columns keeps its billed cost.
AMORTISED = """CASE
    WHEN line_type = 'SavingsPlanCoveredUsage' THEN coalesce(plan_effective, billed)
    WHEN line_type = 'SavingsPlanRecurringFee' THEN coalesce(plan_commitment - plan_used, billed)
    WHEN line_type = 'SavingsPlanNegation' AND has_plan_effective THEN 0
    WHEN line_type = 'SavingsPlanUpfrontFee' THEN 0
    WHEN line_type = 'DiscountedUsage' THEN coalesce(reserved_effective, billed)
    WHEN line_type = 'RIFee' THEN coalesce(unused_upfront + unused_recurring, unused_upfront,
                                           unused_recurring, billed)
    WHEN line_type = 'Fee' AND reservation <> '' THEN 0
    WHEN line_type = 'Refund' AND service ILIKE '%SavingsPlans%'
         AND NOT regexp_matches(coalesce(description, ''), '(?i)discount|enterprise|\\bedp\\b|private pricing')
        THEN 0
    ELSE billed END"""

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
    """
    match = re.fullmatch(r"resource_?tags[/_](.+)", header.strip(), re.IGNORECASE)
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
        "tags": field("nested", "resource_tags", "tags"),
        "plan_effective": field("number", "savingsPlan/SavingsPlanEffectiveCost"),
        "plan_commitment": field("number", "savingsPlan/TotalCommitmentToDate"),
        "plan_used": field("number", "savingsPlan/UsedCommitment"),
        "reservation": field("text", "reservation/ReservationARN"),
        "reserved_effective": field("number", "reservation/EffectiveCost"),
        "unused_upfront": field("number", "reservation/UnusedAmortizedUpfrontFeeForBillingPeriod"),
        "unused_recurring": field("number", "reservation/UnusedRecurringFee"),
    },
    mapping={
        "provider": "'AWS'",
        "invoice_month": PERIOD_START,
        "effective": AMORTISED,
        "category": CATEGORY,
        "commitment": COMMITMENT,
        # A negation repeats the quantity of the usage that it cancels.
        "quantity": "CASE WHEN line_type IS NULL OR line_type LIKE '%Usage' THEN quantity END",
    },
    tag_column=tag_key,
)
