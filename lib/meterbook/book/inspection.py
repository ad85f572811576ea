"""What `meterbook check` says: what each file was taken for, and every problem at once."""

from dataclasses import dataclass

from meterbook.book.data import Data
from meterbook.engine.database import Database
from meterbook.engine.inputs import scan_inputs
from meterbook.engine.scan import Export
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.model.tables import TIME_COLUMNS
from meterbook.views import trust, words


@dataclass(frozen=True)
class Inspection:
    lines: list[str]
    problems: list[str]


def inspect(parameters: Parameters, progress: Progress) -> Inspection:
    db = Database()
    inputs = scan_inputs(db, parameters, progress)
    lines = [f"{export.label}\n    {_describe(db, export, parameters)}" for export in inputs.exports]
    lines += [f"{path}\n    superseded by a later delivery; not read" for path in inputs.superseded]
    problems = list(inputs.problems)
    if inputs.exports or not problems:
        try:
            data = Data(parameters, inputs.readable())
            warning = trust.warning(data.trust, comparable=False)
            lines += [
                "",
                f"A report would be on {data.scope.month.title}.",
                *data.trust.notes,
                *filter(None, [warning]),
            ]
        except InputError as error:
            problems += str(error).splitlines()
    return Inspection(lines, problems)


def _describe(db: Database, export: Export, parameters: Parameters) -> str:
    if export.is_empty:
        return f"{export.source.title}; {export.why_empty}"
    is_bill, time = export.source.table == "charges", TIME_COLUMNS[export.source.table]
    counted = "sum(line_count)" if is_bill else "count(*)"
    count, first, last = db.rows(f"SELECT {counted}, min({time})::DATE, max({time})::DATE FROM {export.sql}")[0]
    parts = [export.source.title, words.count(count, "row"), f"{first} to {last}" if first else "no dates"]
    if is_bill:
        totals = f"SELECT upper(currency), sum(billed), sum(effective) FROM {export.sql} GROUP BY 1 ORDER BY 1"
        for code, billed, effective in db.rows(totals):
            money = words.Money(code or parameters.currency)
            amounts = f"billed {money.exact(billed)}, effective {money.exact(effective)}"
            parts.append(f"{money.currency}{'' if code else ' (assumed)'}: {amounts}")
    return "; ".join(parts)
