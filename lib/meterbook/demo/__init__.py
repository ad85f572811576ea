"""A generated retailer's data platform, written in the vendors' own export formats.

`story` says what happens and when; `runs`, `workload` and `charges` generate it; `focus` and
`jobs_timeline` give it an export's shape. A new export is one module and one line below.
"""

from pathlib import Path

from meterbook.demo.charges import all_charges
from meterbook.demo.focus import write_bill
from meterbook.demo.jobs import write_jobs
from meterbook.demo.jobs_timeline import write_jobs_timeline
from meterbook.demo.models import table_reads, task_instances, write_manifest
from meterbook.demo.monitoring import alert_log, table_snapshots
from meterbook.demo.reservation import billed_slot_hours, share_slots
from meterbook.demo.runs import all_runs
from meterbook.demo.units import daily_orders
from meterbook.demo.workload import working_day


def write_exports(folder: Path, seed: int = 7) -> None:
    """Write two years of exports into `folder`; one seed always gives the same bytes."""
    runs = all_runs(seed)
    jobs = working_day(seed)
    usage = share_slots(jobs)

    folder.mkdir(parents=True, exist_ok=True)
    write_bill(all_charges(runs, billed_slot_hours(usage), seed), folder / "billing")
    write_manifest(folder / "dbt" / "manifest.json")
    write_jobs(folder / "jobs.parquet", seed)
    write_jobs_timeline(jobs, usage, folder / "jobs_timeline.parquet")
    runs.to_csv(folder / "runs.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ", lineterminator="\n")
    tables = {
        "task_instance.csv": task_instances(runs),
        "table_reads.csv": table_reads(seed),
        "table_snapshots.csv": table_snapshots(seed),
        "alerts.csv": alert_log(seed),
        "orders.csv": daily_orders(seed),
    }
    for name, table in tables.items():
        table.to_csv(folder / name, index=False, lineterminator="\n")
