"""How tools sign their queries, in labels, tags and comments."""

from collections.abc import Container

# What it is called, and the keys that name it. The first that is present wins.
NAMED_ORIGINS = (
    ("dbt", ("node_id", "@@dbt_model_name", "dbt_model")),
    ("Looker Studio", ("looker_studio_report_id",)),
    ("Tableau", ("dashboard-luid", "workbook-luid")),
    ("Metabase dashboard", ("dashboardID",)),
    ("Metabase card", ("cardID",)),
    ("Airflow", ("airflow-dag",)),
    ("Dashboard", ("dashboard", "dashboard_id")),
    ("Pipeline", ("pipeline",)),
    ("Origin", ("origin",)),
)
ORIGIN_KEYS = [key for _, keys in NAMED_ORIGINS for key in keys]
# Tools whose name for it lies inside an address or a comment of their own.
PATTERN_ORIGINS = (
    ("Hex", r'Hex query metadata:.*"project_id"\s*:\s*"([\w-]+)'),
    ("Sigma", r"Sigma Σ.*/workbook/([\w-]+)"),
    ("Mode", r"mode(?:analytics)?\.com/[^\"]*/reports/(\w+)"),
    ("Databricks job", r'"job_info"\s*:\s*\{[^}]*"job_id"\s*:\s*"(\w+)'),
)
# Tools that sign a query without saying which dashboard or model it serves.
UNNAMED_ORIGINS = (
    ("Looker", "Looker Query Context|looker-context-"),
    ("Power BI", '"PowerQuery"'),
    ("Metabase", "Metabase::"),
    ("Tableau", "tableau-query-origins"),
    ("dbt", r'dbt_invocation_id|"app"\s*:\s*"dbt"'),
)
LETTER = r"\w\x{80}-\x{10FFFF}"
IN_QUOTES = r'(?:[^"\\]|\\.)*'
QUOTED = rf"""("{IN_QUOTES}"|''[^'']*'')"""
LONGEST_NAME = 120


def unescaped(text: str) -> str:
    """SQL for what stood between JSON's quotes, or NULL if that is nothing."""
    return f"""list_transform([{text}], lambda raw: nullif(CASE WHEN contains(raw, '\\')
        THEN coalesce(try(('"' || raw || '"')::JSON ->> '$'), raw) ELSE raw END, ''))[1]"""


def keyed(text: str, key: str) -> str:
    """SQL for a key's value in JSON, in BigQuery's key and value pairs, or in `key: value` and `key=value`.

    `key = value` is more likely a predicate that was commented out, so it does not count. Nor does a person's address.
    """
    quote = "[\"'']"
    quoted = f"{quote}{key}{quote}\\s*(?:,\\s*{quote}value{quote}\\s*)?:\\s*{QUOTED}"
    forms = [f"(?:^|--|/\\*|[,;|]|\\w:\\s*\\S+)\\s*{key}{quote}?(?::\\s*|=)([{LETTER}.:/+&-]+)(?:$|[\\s,;*}}])"]
    if key == "dashboard":  # Its name may have several words, if the comment holds nothing else.
        forms.insert(0, f"/\\*\\s*{key}:\\s*([^*:=,;|\\n]+?)\\s*\\*/")
    in_quotes = unescaped(f"regexp_extract({text}, '{quoted}', 1)[2:-2]")
    bare = [f"nullif(regexp_extract({text}, '{form}', 1), '')" for form in forms]
    name = f"regexp_replace(coalesce({in_quotes}, {', '.join(bare)}), '(?s)^null$|.*\\S@\\S.*', '')"
    return f"""CASE WHEN contains({text}, '{key}')
        THEN nullif(left(trim(regexp_replace({name}, '[[:cntrl:]]+', ' ', 'g')), {LONGEST_NAME}), '') END"""


def named_origin(text: str, present: Container[str] = ORIGIN_KEYS) -> str:
    """SQL for what sent a query. Each key costs milliseconds to compile, so only those `present` are tried."""
    keys = [(tool, key) for tool, keys in NAMED_ORIGINS for key in keys]
    named = [f"'{tool} ' || {keyed(text, key)}" if key in present else "NULL" for tool, key in keys]
    found = [f"'{tool} ' || nullif(regexp_extract({text}, '{pattern}', 1), '')" for tool, pattern in PATTERN_ORIGINS]
    return f"coalesce({', '.join(named[:1] + found + named[1:])})"


def unnamed_origin(text: str) -> str:
    cases = " ".join(f"WHEN regexp_matches({text}, '{mark}') THEN '{tool}'" for tool, mark in UNNAMED_ORIGINS)
    return f"CASE {cases} END"
