"""Google Cloud's standard and detailed billing exports, nested or flattened.

Extracts write arrays as JSON or as Python literals, so these are read by pattern.
"""

from meterbook.sources.bill_lines import variant
from meterbook.sources.source import Source, field

AMOUNT = r"""["'']amount["'']\s*:\s*["'']?([-+0-9.eE]+)"""
CREDITS = f"""coalesce(credit_total, CASE WHEN credits IS NULL OR credits = '[]' THEN 0
    WHEN regexp_matches(credits, '^\\s*[\\[{{]')
        THEN coalesce(list_sum(regexp_extract_all(credits, '{AMOUNT}', 1)::DECIMAL(38, 12)[]), 0)
    ELSE coalesce(TRY_CAST(credits AS DECIMAL(38, 12)),
                  error('credits is ''' || left(credits, 60) || '''. Export it with TO_JSON_STRING')) END)"""
NET_COST = f"""CASE WHEN has_expanded
    THEN error('credits or labels is ''expanded into rows'', which repeats costs. Export it with TO_JSON_STRING')
    ELSE cost + {CREDITS} END"""

# Google's [{key, value}, ...] as a JSON object.
MEMBER = r"""to_json(regexp_extract(pair, '["'']{}["'']\s*:\s*["'']([^"'']*)', 1))"""
MEMBERS = rf"""list_transform(regexp_extract_all(tags, '\{{[^{{}}]*\}}'),
    lambda pair: {MEMBER.format("key")} || ':' || {MEMBER.format("value")})"""
TAGS_JSON = f"CASE WHEN tags LIKE '[%' THEN '{{' || array_to_string({MEMBERS}, ',') || '}}' ELSE tags END"

BILLING = Source(
    name="gcp",
    title="Google Cloud billing export",
    table="charges",
    fields={
        "cost": field("number", "cost", need="value"),
        "starts": field("time", "usage_start_time", need="value"),
        "ends": field("time", "usage_end_time"),
        "credits": field("json", "credits"),
        "credit_total": field("number", "credits_amount", "credit_amount", "total_credits"),
        "expanded": field("text", "credits_type", "credits_name", "labels_key"),
        "invoice": field("text", "invoice.month"),
        "cost_type": field("text", "cost_type"),
        "currency": field("text", "currency"),
        "billing_account": field("text", "billing_account_id"),
        "account": field("text", "project.id"),
        "account_name": field("text", "project.name"),
        "service": field("text", "service.description"),
        "sku": field("text", "sku.description", "sku.id"),
        "unit": field("text", "usage.pricing_unit"),
        "quantity": field("number", "usage.amount_in_pricing_units"),
        "resource": field("text", "resource.global_name", "resource.name"),
        "location": field("text", "location.location"),
        "region": field("text", "location.region"),
        "exported_at": field("time", "export_time"),
        "zone": field("text", "location.zone"),
        "labels": field("json", "labels"),
        "project_labels": field("json", "project.labels"),
        "resource_tags": field("json", "tags"),
    },
    mapping={
        "provider": "'Google Cloud'",
        # No amortised figure exists, so both measures are the cost after credits.
        "billed": NET_COST,
        "effective": NET_COST,
        "invoice_month": """CASE WHEN invoice IS NOT NULL THEN coalesce(
            try_strptime(left(replace(invoice, '-', ''), 6), '%Y%m'),
            error('invoice.month is ''' || left(invoice, 60) || '''. Write it as 202611')) END""",
        "category": """CASE lower(coalesce(cost_type, 'regular'))
            WHEN 'regular' THEN 'Usage' WHEN 'tax' THEN 'Tax' ELSE 'Adjustment' END""",
        # A multi-region, such as US, is a location with no region.
        "region": "coalesce(nullif(region, ''), lower(location))",
        # Google never rewrites a row. Late usage and corrections are further rows, with a later export time.
        "variant": variant("location", "region", "zone", "exported_at"),
        # The first of two equal keys is the one that is read.
        "tags": "CASE WHEN labels LIKE '{%' THEN labels ELSE concat('[', labels, resource_tags, project_labels) END",
    },
    tags_json=TAGS_JSON,
)
