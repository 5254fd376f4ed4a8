from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.support.files import HOUR, hours
from tests.support.record import query
from tests.support.town import add_town, store


def test_a_flagged_value_is_null_with_its_reason_and_raw_value_beside_it(service):
    add_town(service)
    store(service, hours(A=[20, 800, -2]).assign(humidity=[50, 150, 50], no2=1.0))
    assert query(service, "SELECT pm25, raw_pm25, humidity, no2, flags FROM hourly_observations ORDER BY time") == [
        (20, 20, 50, 1, None),
        (None, 800, None, 1, "pm25:spike humidity:impossible"),
        (-2, -2, 50, 1, None),
    ]


def test_station_status_shows_readings_that_stopped_without_a_word(service):
    add_town(service, ids=["fresh", "never", "stopped", "stuck"])
    now = pd.Timestamp(datetime.now(UTC)).floor("min")
    store(service, hours(now - 13 * HOUR, fresh=range(14), stopped=[5, 6], stuck=[20, *[35] * 13]), now=now)
    store(service, hours(now, stopped=[None]).assign(temperature=3.0), now=now)

    columns = "status, latest_pm25, flagged_of_last_168, latest_flags, data_age_hours"
    rows = query(
        service,
        f"SELECT {columns} FROM station_status ORDER BY station",
    )
    assert [row[:4] for row in rows] == [
        ("ok", 13, 0, None),
        ("no data", None, 0, None),
        ("silent", 6, 0, None),
        ("flagged", 20, 13, "pm25:stuck"),
    ]
    assert [None if row[4] is None else float(row[4]) for row in rows] == pytest.approx([0, None, 12, 13], abs=0.11)
