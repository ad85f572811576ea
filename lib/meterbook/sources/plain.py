"""Formats that anyone can keep in a spreadsheet."""

from meterbook.sources.bill_lines import variant
from meterbook.sources.source import Source, field

# Patterns for one lower-case word. The loose ones are also names, so alone they never get a row refused.
TOTAL_WORDS = (
    "(?:grand|sub)?total(?:s|e|es|en|t|i)?|sums?|gesamt(?:summe|kosten|betrag|ergebnis)?|insgesamt|(?:zwischen|end)?summe"
    "|totaux|(?:sub|eind)?totaal|razem|celkem|toplam|yhteensä|итого|всего|合計|小計|総計|合计|小计|总计|합계|소계"
)
LOOSE_TOTAL_WORDS = (
    "all|overall|everything|combined|altogether|together|aggregate|summary|summed|tot|ttl"
    "|alle|ergebnis|somme|suma|soma|summa"
)
# Columns that tell one file's rows from another's.
DETAILS = (
    ("account", "account_id", "subscription", "project", "workspace"),
    ("region", "location"),
    ("environment", "env", "stage"),
    ("provider", "vendor", "cloud"),
    ("resource", "sku", "warehouse", "cluster"),
)

COSTS = Source(
    name="costs",
    title="plain costs",
    table="charges",
    fields={
        "starts": field("date", "date", need="value"),
        "pipeline": field("text", "pipeline", need="column"),
        "billed": field("number", "cost", need="value"),
        "team": field("text", "team"),
        "service": field("text", "service"),
        "currency": field("text", "currency"),
        "resource": field("text", "resource", "resource_id", "warehouse", "cluster"),
        "sku": field("text", "sku"),
        **{f"own_{names[0]}": field("text", *names) for names in DETAILS},
    },
    mapping={
        "effective": "billed",
        **{name: f"own_{name}" for name in ("provider", "account", "region")},
        "tags": "{'pipeline': pipeline, 'team': team}",
        "variant": variant(*(f"own_{names[0]}" for names in DETAILS)),
    },
    may_hold_totals=True,
)

# A row without a status finished, since it has a finish time.
STATUS = """CASE
    WHEN status IS NULL THEN CASE WHEN finished_at IS NULL THEN 'running' ELSE 'success' END
    WHEN lower(trim(status)) IN ('success', 'succeeded', 'successful', 'ok', 'done', 'complete',
                                 'completed', 'finished', 'pass', 'passed') THEN 'success'
    WHEN lower(trim(status)) IN ('running', 'queued', 'pending', 'scheduled', 'started') THEN 'running'
    WHEN regexp_matches(status, '(?i)fail|error|cancel|abort|kill|time[d _-]*out|skip|crash|retry|oom')
        THEN 'failed'
    ELSE error('status is ''' || left(status, 60) || '''. Write success, failed or running') END"""

TRIGGER = """CASE WHEN coalesce(trim(trigger), '') = '' THEN NULL
    WHEN lower(trim(trigger)) IN ('scheduled', 'manual', 'backfill') THEN lower(trim(trigger))
    ELSE error('trigger is ''' || left(trigger, 60) || '''. Write scheduled, manual or backfill') END"""

NOT_A_TOTAL = f"""CASE WHEN cost IS NOT NULL
        AND regexp_full_match(lower(pipeline), ' *(grand |sub-)?({TOTAL_WORDS}):? *')
    THEN error('pipeline is ''' || pipeline || '''. Remove rows of totals, which would count twice')
    ELSE pipeline END"""

RUNS = Source(
    name="runs",
    title="plain runs",
    table="runs",
    fields={
        "pipeline": field("text", "pipeline", need="value"),
        "finished_at": field("local", "finished_at", need="column"),
        "started_at": field("local", "started_at"),
        "scheduled_at": field("local", "scheduled_at"),
        "status": field("text", "status"),
        "run_id": field("text", "run_id"),
        "trigger": field("text", "trigger"),
        "team": field("text", "team"),
        "currency": field("text", "currency"),
        **{name: field("number", name) for name in ("duration_s", "cost", "bytes", "rows_in", "rows_out")},
        **{name: field("number", name) for name in ("peak_rss_mb", "memory_limit_mb", "nodes", "node_hours")},
    },
    mapping={
        "pipeline": NOT_A_TOTAL,
        "status": STATUS,
        "trigger": TRIGGER,
        "started_at": "coalesce(started_at, finished_at - to_microseconds((duration_s * 1e6)::BIGINT))",
    },
    where="coalesce(finished_at, started_at, scheduled_at) IS NOT NULL",
    left_out="rows with no time, such as totals",
)

UNITS = Source(
    name="units",
    title="plain units",
    table="units",
    fields={
        "day": field("date", "date", "month", need="value"),
        "unit": field("text", "unit", need="value"),
        "quantity": field("number", "quantity", need="value"),
        "team": field("text", "team"),
        "pipeline": field("text", "pipeline"),
    },
)
