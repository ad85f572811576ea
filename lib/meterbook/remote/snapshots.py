"""A service's answer, fetched once for a run and then read as any export is.

Nothing tells when such a copy is stale, so it lasts for one run and never enters the cache.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from meterbook.database import Database
from meterbook.model.addresses import scheme_of
from meterbook.model.loading import refuse_passwords
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.reading.cache import cached, digest
from meterbook.reading.deliveries.manifests import Origin
from meterbook.reading.scan import Export, Scan, explained, exports_in, reduce_file
from meterbook.remote import airflow_api, airflow_database, warehouses

# Each writes Parquet files into a folder, and gives the name for messages of each.
Fetch = Callable[[str, Parameters, Path, Progress], dict[str, str]]
FETCHERS: dict[str, Fetch] = {
    "warehouse": warehouses.fetch,
    "airflow": airflow_api.fetch,
    **dict.fromkeys(airflow_database.OPENING_STATEMENTS, airflow_database.fetch),
}


def is_live(entry: str) -> bool:
    return scheme_of(entry) in FETCHERS


def scan_live(db: Database, address: str, scan: Scan, home: Path, progress: Progress) -> list[Export]:
    """The exports in a service's answer. `home` holds the snapshots of this run."""
    refuse_passwords([address])
    parameters, scan = scan.parameters, replace(scan, keep_lines=True)

    def fetch(folder: Path) -> None:
        labels = FETCHERS[str(scheme_of(address))](address, parameters, folder, progress)
        (folder / "labels.json").write_text(json.dumps(labels))

    snapshot = cached((address, str(parameters.fetched_from), parameters.warehouse), fetch, home)
    exports = []
    for name, label in json.loads((snapshot / "labels.json").read_text()).items():
        with explained(label):
            entry = cached((snapshot, name, scan.key), partial(reduce_file, db, snapshot / name, label, scan), home)
        exports += exports_in(entry, label)
    return [replace(each, why_empty="no rows", origin=Origin(series=digest(address, each.label))) for each in exports]
