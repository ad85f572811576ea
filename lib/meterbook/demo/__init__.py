"""A generated retailer's data platform, written in the vendors' own export formats.

`story` says what happens and when; `runs`, `workload` and `charges` generate it; `focus` and
`jobs_timeline` give it an export's shape. A new export is one module and one line below.
"""

from pathlib import Path

from meterbook.demo.charges import all_charges
from meterbook.demo.focus import write_bill
from meterbook.demo.jobs import write_jobs
from meterbook.demo.jobs_timeline import write_jobs_timeline
from meterbook.demo.models import write_manifest, write_reads, write_task_instances
from meterbook.demo.monitoring import write_alerts, write_snapshots
from meterbook.demo.reservation import billed_slot_hours, share_slots
from meterbook.demo.runs import all_runs, write_runs
from meterbook.demo.units import write_units
from meterbook.demo.workload import working_day

__all__ = ["write_exports"]


def write_exports(folder: Path, seed: int = 7) -> None:
    """Write two years of exports into `folder`; one seed always gives the same bytes."""
    runs = all_runs(seed)
    jobs = working_day(seed)
    usage = share_slots(jobs)

    folder.mkdir(parents=True, exist_ok=True)
    write_bill(all_charges(runs, billed_slot_hours(usage), seed), folder / "billing")
    write_runs(runs, folder / "runs.csv")
    write_manifest(folder / "dbt" / "manifest.json")
    write_task_instances(runs, folder / "task_instance.csv")
    write_reads(folder / "table_reads.csv", seed)
    write_snapshots(folder / "table_snapshots.csv", seed)
    write_alerts(folder / "alerts.csv", seed)
    write_jobs(folder / "jobs.parquet", seed)
    write_units(folder / "orders.csv", seed)
    write_jobs_timeline(jobs, usage, folder / "jobs_timeline.parquet")
