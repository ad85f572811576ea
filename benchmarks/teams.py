"""Twenty teams' reports from one `send`, beside twenty separate runs that share a warm cache."""

import json
import shutil

import duckdb
from timing import WORK, measure, meterbook, verb

TEAMS = [f"team_{n}" for n in range(20)]
COSTS = """SELECT DATE '2025-12-01' + d::INT AS date, 'p' || p AS pipeline, 'team_' || p % 20 AS team,
    round((5 + p) * (0.9 + hash(p, d) % 200 / 1000), 2) AS cost FROM range(200) a(p), range(365) b(d)"""

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    costs, file, cache = WORK / "teams.csv", WORK / "teams.yaml", WORK / "cache"
    duckdb.execute(f"COPY ({COSTS}) TO '{costs}'")
    file.write_text(json.dumps({"mail": {"teams": {team: f"{team}@example.com" for team in TEAMS}}}))
    shutil.rmtree(cache, ignore_errors=True)
    together = measure(verb("send", "monthly", costs, "-f", file, "--out", WORK / "teams"))
    apart = measure(*(meterbook("monthly", costs, "-p", f"team={team}") for team in TEAMS), cache=cache)
    print(f"Together {together}; apart {apart}; ratio {together.seconds / apart.seconds:.2f}")
