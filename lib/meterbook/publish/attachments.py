"""A report as an Excel workbook, and as a PDF."""

import csv
import io
import math
import shutil
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from itertools import count, islice
from typing import Any

from meterbook.model.errors import MeterbookError
from meterbook.model.spreadsheet import unguarded
from meterbook.publish.records import Export

EXCEL_ROWS = 1_048_576
LONGEST_SHEET_NAME = 31
# The first is ours, and Excel keeps the second for itself.
RESERVED_SHEETS = ("summary", "history")
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "microsoft-edge")
SUMMARY_KEYS = ("title", "month", "team", "currency", "effective_cost", "billed_cost", "provisional")


def workbook(summary: Mapping[str, Any], tables: Mapping[str, Export]) -> bytes:
    """A sheet for each table, from the very CSV that the report holds."""
    import xlsxwriter

    content = io.BytesIO()
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options) as book:
        bold, day = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet = book.add_worksheet("summary")
        sheet.set_column(0, 1, 24)
        facts = [(key, summary[key]) for key in SUMMARY_KEYS if summary.get(key) is not None]
        facts += [("finding", finding["headline"]) for finding in summary["findings"]]
        for number, (key, value) in enumerate(facts):
            sheet.write_string(number, 0, key, bold)
            (sheet.write_string if isinstance(value, str) else sheet.write)(number, 1, value)
        for name, table in sorted(tables.items()):
            sheet = book.add_worksheet(_sheet_name(name, taken=[other.name for other in book.worksheets()]))
            rows = csv.reader(io.StringIO(table.csv.decode(), newline=""))
            header = next(rows)
            for column, label in enumerate(header):
                sheet.write_string(0, column, unguarded(label), bold)
            sheet.set_column(0, len(header), 20)
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(islice(rows, EXCEL_ROWS - 2), 1):
                for column, cell in enumerate(row):
                    value = unguarded(cell) if column in table.text_columns else _typed(cell)
                    if cell:
                        write = sheet.write_string if isinstance(value, str) else sheet.write
                        write(number, column, value, day if isinstance(value, date) else None)
            if next(rows, None):
                sheet.write_string(EXCEL_ROWS - 1, 0, f"Excel holds no more rows. The rest are in {name}.csv.", bold)
    return content.getvalue()


def _sheet_name(name: str, taken: Collection[str]) -> str:
    """The table's name, cut to Excel's limit and numbered if it is taken.

    >>> _sheet_name("summary", taken=[])
    'summary-2'
    """
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (name[: LONGEST_SHEET_NAME - len(ending)] + ending for ending in endings)
    return next(free for free in names if free not in (*taken, *RESERVED_SHEETS))


def _typed(cell: str) -> float | date | str:
    with suppress(ValueError):
        return float(cell) if math.isfinite(float(cell)) else cell
    with suppress(ValueError):
        return date.fromisoformat(cell)
    return cell


def pdf(page: str) -> bytes:
    from playwright.sync_api import Error, sync_playwright

    def print_page() -> bytes:
        with sync_playwright() as playwright:
            browser = next(filter(None, map(shutil.which, BROWSERS)), None)
            chromium = playwright.chromium.launch(executable_path=browser, args=["--disable-background-networking"])
            tab = chromium.new_page()
            tab.set_content(page)
            return tab.pdf(format="A4", print_background=True, prefer_css_page_size=True)

    # Playwright refuses a thread that runs an event loop, as a notebook's does.
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(print_page).result()
    except Error as error:
        cause = error.message.splitlines()[0]
        raise MeterbookError(f"No PDF: {cause}. Put Chromium on PATH, or run `playwright install chromium`.") from None
