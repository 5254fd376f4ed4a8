"""`apcp run` from a cold start, with report and mail, with one year stored and with ten.

    python -m benchmarks.cycle [--effort 1]

The city is simulated and has 12 stations, like Beijing. SQLite holds every hour's readings and one forecast a day.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import pandas as pd

from apcp.jobs.init import init
from apcp.jobs.publish import publish
from apcp.jobs.service import wall_clock
from apcp.jobs.subscribers import subscribe
from apcp.sources.simulation import simulate_city
from benchmarks.country import leave_live_settings, trained
from tests.support.airflow import APCP
from tests.support.record import flat_forecast, store_champion, store_city

STATIONS = 12


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--effort", type=float, default=1, help="of training; below 1 only to try the script")
    parser.add_argument("--model", type=Path, help="from `benchmarks.accuracy`, to use in place of training")
    options = parser.parse_args()
    leave_live_settings()
    model = trained(STATIONS, options.effort, options.model)
    for years in (1, 10):
        with tempfile.TemporaryDirectory() as home:
            last = set_up(Path(home), years, model)
            runs = [cold_run(home, last - timedelta(hours=back)) for back in (2, 1, 0)]
        walls, cpus = zip(*runs, strict=True)
        print(
            f"{years:2} years stored: {walls[0]:.1f} s with a new warning, then {statistics.mean(walls[1:]):.1f} s; "
            f"{statistics.median(cpus):.1f} s of CPU"
        )


def set_up(home, years, model):
    service = init(home, timezone="Asia/Shanghai", standard="cn-2026", language="en")
    city = simulate_city(stations=STATIONS, days=365 * years, end=wall_clock())
    area, last = store_city(service, city), city.area.last_hour(city.readings["time"].max())
    store_champion(service, area, model)
    subscribe(service, "duty@example.org")
    days, ids = pd.date_range(end=last, periods=365 * years, freq="D")[:-1], [station.id for station in city.stations]
    for first in range(0, len(days), 100):
        publish(service, [flat_forecast(area, day, stations=ids) for day in days[first : first + 100]], "live", None)
    service.engine.dispose()
    return last


def cold_run(home, origin):
    start, before = time.perf_counter(), os.times()
    command = [APCP, "run", "--at", origin.isoformat()]
    done = subprocess.run(command, env=os.environ | {"APCP_HOME": home}, capture_output=True, text=True, check=True)
    assert "by model" in done.stdout, done.stdout
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


if __name__ == "__main__":
    main()
