"""The list of decisions on a report's first screen."""

from collections.abc import Sequence

from meterbook.display import words
from meterbook.display.blocks import Block, Item, Items, Text
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope

SHOWN_DECISIONS = 3


def decisions(findings: Sequence[Finding], scope: Scope, blind_spot: str = "") -> list[Block]:
    """The first findings that have an action. Where none has, `blind_spot` says what could not be judged."""
    wanted = [finding for finding in findings if finding.action]
    items = [_item(finding, scope) for finding in wanted[:SHOWN_DECISIONS]]
    label = f"Decisions: the top {len(items)} of {len(wanted):,}" if len(wanted) > len(items) else "Decisions"
    return [Text(label, "label"), Items(items or [Item("Nothing here needs a decision", blind_spot)])]


def _item(finding: Finding, scope: Scope) -> Item:
    parts = [] if finding.kind == "margin" else [finding.headline]
    if finding.owner:
        parts.append(f"Owner: {finding.owner}")
    elif not finding.is_shared:
        parts.append("No owner")
    if finding.tradeoff:
        parts.append(finding.tradeoff)
    value = f"{Money.of(scope).rough(finding.monthly_cost)}/month" if finding.monthly_cost else ""
    return Item(finding.action or "", " ".join(map(words.sentence, parts)), value)
