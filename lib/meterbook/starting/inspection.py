"""What `meterbook check` says: what each file was taken for, what became of its rows, and every problem at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database, literal
from meterbook.dataset.inputs import scan_inputs
from meterbook.dataset.loading import load_dataset
from meterbook.dataset.usage.pricing import price_usage
from meterbook.display import trust, words
from meterbook.inputs.exports import Inputs
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.model.tables import TABLES
from meterbook.reading.accounting import PassedOver
from meterbook.reading.scan import Export
from meterbook.starting.row_accounts import RowAccount, accounts_of, among_records, rows_in


@dataclass(frozen=True)
class Inspection:
    lines: list[str]
    problems: list[str]


def inspect(parameters: Parameters, progress: Progress) -> Inspection:
    db = Database()
    inputs = scan_inputs(db, parameters, progress)
    problems = list(inputs.problems)
    held: list[tuple[PassedOver, ...]] = [() for _ in inputs.exports]
    try:
        held = among_records(db, inputs.exports)
    except InputError as error:
        problems += str(error).splitlines()
    progress("Counting rows")
    lines = []
    for export, account in zip(inputs.exports, accounts_of(db, inputs.exports, held), strict=True):
        lines.append("\n    ".join([export.label, *_describe(db, export, account, inputs, parameters)]))
        if account.unexplained:
            problems.append(
                f"{export.label}: its rows do not add up, by {abs(account.unexplained):,}. "
                "Export it again, and report this as a fault if it stays."
            )
    lines += [f"{path}\n    superseded by a later delivery; not read" for path in inputs.superseded]
    if inputs.exports or not problems:
        try:
            data = load_dataset(parameters, inputs.readable())
            lines += ["", f"A report would be on {data.scope.period.title}.", *trust.notes(data.trust)]
            if warning := trust.warning(data.trust, comparable=False):
                lines.append(warning)
        except InputError as error:
            problems += str(error).splitlines()
    return Inspection(lines, list(dict.fromkeys(problems)))


def _describe(db: Database, export: Export, account: RowAccount, inputs: Inputs, parameters: Parameters) -> list[str]:
    currencies = []
    if export.source.table == "charges":
        currencies = db.values(f"SELECT DISTINCT upper(currency) FROM {export.scanned or export.sql} ORDER BY 1")
    money = words.Money(currencies[0] or parameters.currency) if len(currencies) == 1 else None
    equations = account.lines(money) + _money_equations(db, export, currencies, parameters)
    if export.is_empty:
        why = "no row counts" if account.passed_over else export.why_empty
        return [f"{export.source.title}; {why}", *(equations if account.read else [])]
    time = TABLES[export.source.table].time
    first, last = db.rows(f"SELECT min({time})::DATE, max({time})::DATE FROM {export.sql}")[0]
    parts = [export.source.title, words.count(rows_in(db, export), "row")]
    parts += [f"{first} to {last}" if first else "no dates", *_totals(db, export, inputs, parameters)]
    return ["; ".join(parts), *equations]


def _money_equations(db: Database, bill: Export, currencies: Sequence[str | None], parameters: Parameters) -> list[str]:
    """For a bill of which some money does not count."""
    lines = []
    totals = [entry.amount for entry in bill.passed_over if entry.amount is not None and len(currencies) == 1]
    for code in currencies:
        billed = f"SELECT coalesce(sum(billed) FILTER (upper(currency) IS NOT DISTINCT FROM {literal(code)}), 0) FROM "
        scanned, counted = (db.values(billed + rows)[0] for rows in (bill.scanned or bill.sql, bill.sql))
        money = words.Money(code or parameters.currency)
        terms = [f"{money.exact(amount)} in rows of totals" for amount in totals]
        if scanned != counted:
            terms.append(f"{money.exact(scanned - counted)} repeated or replaced")
        if terms:
            read = money.exact(scanned + sum(totals))
            lines.append(" + ".join([f"{read} read = {money.exact(counted)} counted", *terms]))
    return lines


def _totals(db: Database, export: Export, inputs: Inputs, parameters: Parameters) -> list[str]:
    if export.source.table in ("metering", "dbu_usage"):
        return _usage_totals(db, export, inputs, parameters)
    amounts = {"charges": ["billed", "effective"], "runs": ["cost"]}
    if not (columns := amounts.get(export.source.table)):
        return []
    sums = ", ".join(f"sum({column})" for column in columns)
    parts = []
    for code, *totals in db.rows(f"SELECT upper(currency), {sums} FROM {export.sql} GROUP BY 1 ORDER BY 1"):
        money = words.Money(code or parameters.currency)
        if totals[0] is not None:
            named = ", ".join(f"{name} {money.exact(total)}" for name, total in zip(columns, totals, strict=True))
            parts.append(f"{money.currency}{'' if code else ' (assumed)'}: {named}")
    return parts


def _usage_totals(db: Database, export: Export, inputs: Inputs, parameters: Parameters) -> list[str]:
    """What the file's usage comes to on its own."""
    try:
        priced = price_usage(db, Inputs([export, *inputs.of("dbu_prices")]), parameters)
    except InputError:  # The report that is tried below names the cause.
        return []
    parts = []
    for bill in priced.all_bills:
        for code, cost in db.rows(f"SELECT upper(currency), sum(effective) FROM {bill.sql} GROUP BY 1 ORDER BY 1"):
            money = words.Money(code or parameters.currency)
            parts.append(f"{money.currency}: priced at {money.exact(cost)}")
    if priced.unpriced:
        parts.append("some usage has no price" if parts else "no price is known")
    return parts
