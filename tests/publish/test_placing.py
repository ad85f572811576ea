"""A report's folder holds one build, whenever its run is killed."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import write

from meterbook.publish import folders
from meterbook.publish.scratch import scratch_folder

OLD = dict.fromkeys(["report.html", "report.ipynb", "summary.json", "tables/a.csv", "tables/gone.csv"], b"old")
NEW = dict.fromkeys(["report.html", "report.ipynb", "summary.json", "tables/a.csv", "tables/b.csv"], b"new")
# For each line of input, a child places NEW and is killed before that many changes to the disk.
KILLER = f"""
import itertools, os, signal, sys
from pathlib import Path
from meterbook.publish import folders

CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "ctypes.dlsym")
for line in sys.stdin:
    if not (child := os.fork()):
        steps = itertools.count()
        sys.addaudithook(
            lambda event, _: event in CHANGES and next(steps) == int(line) and os.kill(os.getpid(), signal.SIGKILL)
        )
        folders.place({NEW!r}, Path("reports/out"))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def build_in(folder):
    return {name: (folder / name).read_bytes() for name in OLD | NEW if (folder / name).exists()}


@pytest.mark.parametrize("stranger", [None, "notes.txt"])
def test_a_kill_at_any_step_leaves_one_build_and_the_next_run_tidies_up(stranger):
    out, seen = Path("reports/out"), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:
        for step in range(200):
            shutil.rmtree("reports", ignore_errors=True)
            folders.place(OLD, out)
            kept = [write(out / name, "mine") for name in ("deliveries.json", stranger) if name]
            print(step, file=killer.stdin, flush=True)
            status, found = int(killer.stdout.readline()), build_in(out)
            seen.append(found)
            assert len(set(found.values())) <= 1
            if "report.html" in found or (not stranger and sys.platform == "linux"):
                assert found in (OLD, NEW)
            for left in Path("reports").rglob(".meterbook-*"):
                if not (left / "work").exists():
                    os.utime(left, (0, 0))  # An empty one is given a minute, since its run may be starting.
            folders.place(NEW, out)
            names = {path.relative_to(out).as_posix() for path in out.rglob("*")}
            assert names == {*NEW, "tables", ".meterbook.json", *(path.name for path in kept)}
            assert (list(Path("reports").iterdir()), {path.read_text() for path in kept}) == ([out], {"mine"})
            if status == 0:
                break
            assert status == -signal.SIGKILL
    assert (status, seen[0], seen[-2]) == (0, OLD, NEW)


def test_the_scratch_folder_of_a_live_run_is_left_alone():
    with scratch_folder(Path()) as live:
        write(live / "report.html", "unfinished")
        folders.place(NEW, Path("out"))
        assert (live / "report.html").exists()


def test_a_rebuilt_folder_keeps_its_permissions():
    folders.place(OLD, Path("out"))
    Path("out").chmod(0o750)
    folders.place(NEW, Path("out"))
    assert Path("out").stat().st_mode & 0o777 == 0o750


def test_no_two_teams_share_a_folder_where_case_is_ignored():
    names = ["data-eng", "data_eng", "data eng", "data.eng", "data/eng", "営業", "開発", "R&D", "x" * 60, "x" * 61]
    suffixes = [folders.variant_suffix({"team": name}) for name in names]
    posing = [suffix.removeprefix("-team-") for suffix in suffixes[2:]]
    suffixes += [folders.variant_suffix({"team": name}) for name in posing]
    assert len({suffix.casefold() for suffix in suffixes}) == len(suffixes)
