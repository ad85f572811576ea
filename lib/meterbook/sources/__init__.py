"""The formats that Meterbook reads. A file is taken for the first whose telltale columns it has."""

from meterbook.sources import aws, bigquery, focus, plain
from meterbook.sources.source import Source

SOURCES: dict[str, Source] = {
    source.name: source
    for source in (
        focus.FOCUS,
        aws.CUR,
        bigquery.JOBS_TIMELINE,
        plain.RUNS,
        plain.COSTS,
    )
}
