"""Which alerts and models can go?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.reads import first_builds, read_log
from meterbook.dataset.run_costs import model_efforts
from meterbook.display.blocks import Section, absent
from meterbook.questions.review import compute, fetch, show


@once
def alert_rules(data: Dataset) -> Section:
    """The quarter's alerts by rule, with a proposal for each."""
    if not data.alerts:
        return absent("No alert log. Add a table with rule, fired_at, acknowledged and acted_on.")
    if not (records := fetch.rule_records(data)):
        return absent(f"The log has no alert for {show.reviewed_name(data.scope.period)}.")
    return show.alerts_section(compute.proposals_first(records))


@once
def unread_models(data: Dataset) -> Section:
    """Models that nobody reads."""
    if not data.models or not (log := read_log(data)):
        return absent("To find unread models, add dbt's manifest.json and a table with table and read_at.")
    if not log.first_day or not log.last_day:
        return absent(f"The log of reads begins after {data.scope.period.title}.")
    nodes = fetch.nodes(data)
    quiet = compute.quiet_models(nodes, log.last_reads, model_efforts(data), first_builds(data), log.last_day)
    has_match = bool(compute.logged_schemas(nodes, log.last_reads))
    return show.models_section(quiet, (log.last_day - log.first_day).days + 1, has_match, data.scope)


def overview(data: Dataset) -> Section:
    """The title of `review`."""
    return show.opening(alert_rules(data), unread_models(data), data.scope)
