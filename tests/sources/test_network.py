import pandas as pd
import pytest

from apcp.area import Area
from apcp.errors import InputError
from apcp.history import History
from apcp.sources.network import read_network
from tests.support.files import HOUR, hours, write


def test_a_folder_gives_each_area_its_history_with_flags_in_their_time(tmp_path):
    start = pd.Timestamp("2026-01-01T01:00+05:30")
    write(tmp_path, "station,area\nB,Pune\nA,Delhi\nC,Empty\n", "stations.csv")
    hours(start, A=[20, 800, 21], B=[5, 6, 7]).to_csv(tmp_path / "observations.csv.gz", index=False)
    outlook = write(tmp_path, f"station,issued_at,time,wind_speed\nB,{start},{start + HOUR},2\n", "weather.csv")

    delhi, pune = read_network(tmp_path, "UTC", outlook)
    assert delhi.area == Area("Delhi", "UTC", hour_ends_at=30)
    assert (len(delhi.weather_forecasts), len(pune.weather_forecasts)) == (0, 1)
    history = History.build(delhi.area, delhi.stations, delhi.readings, until=start + 2 * HOUR)
    assert history.record("pm25", 1)[1, 0] == 800
    assert pd.isna(history.record("pm25", 2)[1, 0])


def test_a_folder_without_stations_says_so(tmp_path):
    with pytest.raises(InputError, match=r"has no stations\.csv"):
        read_network(tmp_path, "UTC")
