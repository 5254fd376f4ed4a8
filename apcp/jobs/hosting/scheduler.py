"""Airflow's scheduler, ended when it stops scheduling so that it is restarted: `python -m apcp.jobs.hosting.scheduler`.

After losing its database for a moment, the scheduler does no more work, yet does not exit until every running task
has. Behind a night's training, that would be hours without a forecast.
"""

import os
import sys
import time
from threading import Event, Thread

from apcp.jobs.hosting.environment import AIRFLOW, airflow_environment
from apcp.jobs.hosting.health import healthy_parts
from apcp.jobs.hosting.keeper import keep
from apcp.settings.load import load_settings

CHECK_SECONDS = 15
PATIENCE = 10  # checks in a row, enough for a slow start


def stop_when_stalled(stopping: Event) -> None:
    silent = 0
    while silent < PATIENCE:
        time.sleep(CHECK_SECONDS)
        parts = healthy_parts()
        silent = silent + 1 if "metadatabase" in parts and "scheduler" not in parts else 0
    print("The scheduler has stopped scheduling, so it is ended.", file=sys.stderr)
    stopping.set()


if __name__ == "__main__":
    os.environ.update(airflow_environment(load_settings()))
    stopping = Event()
    Thread(target=stop_when_stalled, args=(stopping,), daemon=True).start()
    # Its log server would listen on every interface.
    sys.exit(keep([*AIRFLOW, "scheduler", "--skip-serve-logs"], stopping))
