"""What `meterbook init` writes: a commented parameter file, from the data."""

import json
import os
import re
from pathlib import Path

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.tags import TagKey, tag_name
from meterbook.dataset.loading import load_dataset
from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.addresses import local_path
from meterbook.model.allocation import PLACEHOLDER
from meterbook.model.errors import InputError
from meterbook.model.loading import is_path, with_paths_moved
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month
from meterbook.questions import owners

SHOWN_KEYS = 10
PROPOSED_RULES = 8
SYNONYMS = {
    "team": ("owner", "squad", "department", "businessunit", "costcenter", "group"),
    "pipeline": ("dag", "dagid", "job", "jobname", "workflow", "workload", "application", "app", "project"),
}


def text(value: object) -> str:
    """A YAML string that stays on its line, so that a name cannot leave a comment."""
    written = json.dumps(str(value), ensure_ascii=False)
    return written if written.isprintable() else json.dumps(str(value))


def write_starter(parameters: Parameters, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists. Choose another name with --out.")

    def from_file(entry: str) -> str:
        return os.path.relpath(entry, path.parent) if is_path(entry) and not local_path(entry).is_absolute() else entry

    data = load_dataset(parameters.model_copy(update={"where": {}}))
    period = data.scope.period
    parameter = "month" if isinstance(period, Month) else "period"
    # A bill may write its currency as no parameter can, such as US$.
    currency = data.scope.currency if re.fullmatch("[A-Z]{3}", data.scope.currency) else parameters.currency
    written_apart = {"inputs", "currency", "month", "period", "against", "where"}
    given = parameters.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude=written_apart)
    lines = [
        "# Meterbook parameters. Remove the # from the lines that you want, then:",
        f"#     meterbook run monthly -f {path}",
        f"inputs: [{', '.join(text(from_file(entry)) for entry in parameters.inputs)}]",
        f"currency: {currency}",
        *(f"{name}: {json.dumps(value)}" for name, value in with_paths_moved(given, from_file).items()),
        f"# {parameter}: {period}  # without it, each run takes the last complete month",
    ]
    if data.ledger and spending.attribution(data):
        lines += _tags(data.ledger.tag_keys(data.scope.period), is_given="spellings" in given) + _rules(data)
        monthly = {c.team: spending.per_month(c.total, period) for c in owners.team_costs(data)[:20] if c.team}
        if budgets := [f"#   {text(team)}: {amount:.0f}" for team, amount in monthly.items()]:
            basis = "the spend" if isinstance(period, Month) else "a month at the pace"
            remark = f"# Budgets for a month. These figures are {basis} of {period.title}."
            lines += ["", remark, "# budgets:", *budgets]
    if not data.runs.empty:
        lines += ["", "# When runs must be done.", "# timezone: UTC", '# deadline: "06:00"', "# pipelines:"]
        example = '{deadline: "06:00", consequence: Who is hurt when it is late}'
        lines += [f"#   {text(name)}: {example}" for name in sorted(set(data.runs.pipeline))[:20]]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _tags(keys: list[TagKey], is_given: bool) -> list[str]:
    if not keys:
        return ["", "# The bill has no tags, so rules must give each cost its owner."]
    lines = ["", "# Tag keys, by the share of cost that they cover:"]
    for key in keys[:SHOWN_KEYS]:
        remark = f"such as {text(key.example[:40])}"
        if key.holds_identifiers:
            remark = "identifiers or times; not for grouping"
        values = words.count(key.distinct_values, "value")
        lines.append(f"#   {text(key.key)}: {words.percent(key.share)}, {values}, {remark}")
    usable = [key.key for key in keys[:SHOWN_KEYS] if not key.holds_identifiers]
    proposed = {field: [key for key in usable if tag_name(key) in others] for field, others in SYNONYMS.items()}
    if any(proposed.values()) and not is_given:
        lines += ["# These keys look as if they name a team or a pipeline:", "# spellings:", "#   keys:"]
        lines += [f"#     {field}: [{', '.join(map(text, found))}]" for field, found in proposed.items() if found]
    return lines


def _rules(data: Dataset) -> list[str]:
    """Rules for the dearest unowned pipelines and services, or for a resource that is most of its service."""
    items, money = owners.unowned_items(data), Money.of(data.scope)
    if items.empty:
        return ["", "# All cost has an owner."]
    total = money.exact(owners.unowned_total(data))
    lines = [
        "",
        f"# {total} has no owner. Its largest parts; the first rule that matches holds.",
        f"# Write the owner's name in place of each {PLACEHOLDER}.",
        "# rules:",
    ]
    proposed = [
        (sum(own.amount), f"tags: {{pipeline: {text(pipeline)}}}") for pipeline, own in items.groupby("pipeline")
    ]
    loose = items[items.pipeline.isna()]
    for service, own in loose.groupby(loose.service.fillna("")):
        top, amount = own.iloc[0], sum(own.amount)
        match = f"service: {text(service)}, untagged: true" if service else "untagged: true"
        if top.resource and top.amount * 10 >= sum(part for part in own.amount if part > 0) * 9:
            match, amount = f"resource: {text(top.resource)}", min(top.amount, amount)
        proposed.append((amount, match))
    return lines + [
        f"#   - {{{match}, team: {PLACEHOLDER}}}  # {money.exact(amount)}"
        for amount, match in sorted(proposed, reverse=True)[:PROPOSED_RULES]
        if amount > 0
    ]
