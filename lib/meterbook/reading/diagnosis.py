"""After a strict scan fails: learn the file's spelling, or name the value that is wrong."""

import re
from dataclasses import replace

from meterbook.database import Database, literal
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Reading
from meterbook.reading.spelling import (
    MONEY_MARK,
    NUMERIC_DATE,
    SYMBOLS,
    Spelling,
    bare_number,
    evident_mark,
    evident_order,
)
from meterbook.reading.typed import TIME_KINDS, Reader

MAX_SAMPLES = 5_000
LISTED_FAULTS = 10


def learn_spelling(db: Database, reader: Reader, reading: Reading) -> Reader:
    reader = replace(reader, spelling=Spelling(learnt=True))
    texts = [name for name in reader.present if reader.raw(name)[1] == "VARCHAR"]
    numbers = [name for name in texts if reader.source.fields[name].kind == "number"]
    times = [name for name in texts if reader.source.fields[name].kind in TIME_KINDS]
    # One example stands for all the numbers of a shape, and for all the times of a day.
    shapes = {n: f"regexp_replace({reader.text(n)}, '\\B\\d|[1-9]', '9', 'g')" for n in numbers}
    shapes |= {n: f"regexp_extract({reader.text(n)}, {literal(NUMERIC_DATE)})" for n in times}
    if not shapes:
        return reader
    cells = ", ".join(
        f"{{'name': '{name}', 'shape': {shape}, 'text': {reader.text(name)}}}" for name, shape in shapes.items()
    )
    samples = db.rows(f"""
        SELECT cell.name, min(cell.text), {bare_number("min(cell.text)")}
        FROM (SELECT unnest([{cells}]) AS cell FROM {reader.sheet.scan})
        WHERE cell.shape <> '' GROUP BY cell.name, cell.shape ORDER BY ALL LIMIT {MAX_SAMPLES * len(shapes)}""")
    amounts = [sample for sample in samples if sample[0] in numbers]
    dates = [(name, text) for name, text, _ in samples if name in times]
    spelling = Spelling(
        learnt=True,
        decimal_mark=_decimal_mark(reader, amounts, reading),
        date_order=_date_order(reader, dates, reading),
        currency=_currency(reader, amounts),
    )
    return replace(reader, spelling=spelling)


def _decimal_mark(reader: Reader, amounts: list[tuple[str, ...]], reading: Reading) -> str:
    # A vendor's file that shows its own mark keeps it, so that it can be read beside a spreadsheet.
    if reading.decimal_mark and reader.source.is_plain:
        return reading.decimal_mark
    if mark := evident_mark(bare for *_, bare in amounts):
        return mark
    if reading.decimal_mark and reader.sheet.is_spelt:
        return reading.decimal_mark
    doubtful = [(name, text) for name, text, bare in amounts if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", bare)]
    if reader.sheet.delimiter != ";":  # Only a locale with a decimal comma writes semicolons.
        doubtful = [(name, text) for name, text in doubtful if "," in text]
    if not doubtful:
        return "point"
    if reading.decimal_mark:
        return reading.decimal_mark
    name, text = doubtful[0]
    raise InputError(
        f"{reader.sheet.label}: {reader.heading(name)} {quoted(text)} could hold thousands or decimals. "
        "Say which with -p reading.decimal_mark=point or -p reading.decimal_mark=comma."
    )


def _date_order(reader: Reader, dates: list[tuple[str, str]], reading: Reading) -> str | None:
    if not dates:
        return None
    if reading.date_order and reader.source.is_plain:
        return reading.date_order
    if order := evident_order(text for _, text in dates) or reading.date_order:
        return order
    if all("." in text[:3] for _, text in dates):  # No locale writes month.day.year.
        return "day-first"
    if reader.source.month_first and reader.sheet.delimiter == ",":
        return "month-first"
    if order := evident_order((text for name, text in dates if name == "invoice_month"), last_day=1):
        return order
    for name, text in dates:
        if len({int(part) for part in re.findall(r"\d+", text)[:2]}) > 1:
            raise InputError(
                f"{reader.sheet.label}: {reader.heading(name)} {quoted(text)} could be day first or month "
                "first. Say which with -p reading.date_order=day-first or -p reading.date_order=month-first."
            )
    return "day-first"


def _currency(reader: Reader, amounts: list[tuple[str, ...]]) -> str | None:
    """The currency that the amounts' own symbols state. A bare $ or ¥ names none."""
    marks = {mark for _, text, _ in amounts if re.search(r"\d", text) for mark in re.findall(MONEY_MARK, text)}
    codes = {SYMBOLS.get(mark, mark) for mark in marks}
    if "currency" in reader.present or not codes:
        return None
    if len(codes) > 1:
        raise InputError(
            f"{reader.sheet.label}: amounts are marked {' and '.join(sorted(marks))}. "
            "Add a currency column, so that they are not summed as one."
        )
    return code if len(code := codes.pop()) == 3 else None


def first_faults(db: Database, reader: Reader, reading: Reading) -> InputError:
    """The first values that cannot be read, each with its row."""
    faults = {name: fault for name in reader.present if (fault := reader.faulty(name, reader.value(name)))}
    culprit = " ".join(f"WHEN {fault} THEN ['{name}', {reader.text(name)}]" for name, fault in faults.items())
    db.run("SET preserve_insertion_order = true")
    found = db.rows(f"""
        SELECT * FROM (SELECT place, CASE WHEN {reader.filled} THEN CASE {culprit} END END AS fault
                       FROM (SELECT *, {reader.sheet.number} AS place FROM {reader.sheet.scan}))
        WHERE fault IS NOT NULL LIMIT {LISTED_FAULTS}""")
    db.run("SET preserve_insertion_order = false")
    return InputError("\n".join(_described(reader, reading, row, name, text) for row, (name, text) in found))


def _described(reader: Reader, reading: Reading, row: int, name: str, text: str | None) -> str:
    where = f"{reader.sheet.row_label(row)}: {reader.heading(name)}"
    if text is None:
        return f"{where} is blank. Fill it in, or remove the row if it is a total or a note."
    is_number = reader.source.fields[name].kind == "number"
    if is_number and reading.decimal_mark and re.search(r"\d[.,]\d", text):
        return f"{where} is {quoted(text)}, but reading.decimal_mark is {reading.decimal_mark}. Change one of them."
    if not is_number and reading.date_order and re.match(NUMERIC_DATE, text):
        return f"{where} is {quoted(text)}, but reading.date_order is {reading.date_order}. Change one of them."
    if is_number:
        return f"{where} is {quoted(text)}. Write a number such as 1234.56, in one style throughout."
    return (
        f"{where} is {quoted(text)}. Write a date such as 2026-11-30 or 2026-11-30 05:45, "
        "or remove the row if it is a total or a note."
    )
