"""A network folder, read without a database: stations.csv and observations.csv[.gz]."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from apcp.area import Area, Station
from apcp.errors import InputError
from apcp.settings.files import FileSettings
from apcp.sources.files.names import Directory
from apcp.sources.files.observations import read_observations
from apcp.sources.files.options import Options
from apcp.sources.files.stations import read_stations
from apcp.sources.files.table import read_tables
from apcp.sources.files.weather_forecasts import read_weather_forecasts
from apcp.sources.hourly import usual_minute, zone_minute
from apcp.sources.quality import without_impossible
from apcp.sources.versions import as_history


@dataclass(frozen=True)
class Network:
    """One area, with the arguments of `History.build`."""

    area: Area
    stations: tuple[Station, ...]
    readings: pd.DataFrame
    weather_forecasts: pd.DataFrame | None


def read_network(folder: Path, timezone: str, weather_forecasts: Path | None = None) -> list[Network]:
    """Flags are applied as an import would apply them, each from the hour in which it could be known."""
    areas, stations, readings, outlook = read_network_files(folder, timezone, weather_forecasts)
    area_of = {station.id: station.area for station in stations}
    history = as_history(readings, area_of)
    by_area = dict(list(history.groupby(history["station"].map(area_of))))
    return [
        Network(
            Area(area.name, timezone, hour_ends_at=usual_minute(by_area[area.name]["time"])),
            tuple(station for station in stations if station.area == area.name),
            by_area[area.name].reset_index(drop=True),
            None if outlook is None else outlook[outlook["area"] == area.name],
        )
        for area in areas
        if area.name in by_area
    ]


def read_network_files(
    folder: Path, timezone: str, weather_forecasts: Path | None = None
) -> tuple[list[Area], list[Station], pd.DataFrame, pd.DataFrame | None]:
    """Areas, stations in order of id, raw readings and weather forecasts."""
    options = Options(FileSettings(timezone=timezone))
    stations: list[Station] = []
    for table in read_tables(_find(folder, "stations"), options, "stations"):
        stations += read_stations(table, [], options)
    stations.sort(key=lambda station: station.id)
    names = sorted({station.area for station in stations})
    areas = [Area(name, timezone, hour_ends_at=zone_minute(timezone)) for name in names]

    directory = Directory(stations, options)
    tables = read_tables(_find(folder, "observations"), options, "observations")
    readings = pd.concat([read_observations(table, directory, areas, options) for table in tables], ignore_index=True)
    readings = readings.drop_duplicates(["station", "time"], keep="last")
    if weather_forecasts is None:
        return areas, stations, readings, None
    tables = read_tables(weather_forecasts, options, "weather-forecasts")
    parts = [read_weather_forecasts(table, directory, areas, options) for table in tables]
    return areas, stations, readings, without_impossible(pd.concat(parts, ignore_index=True))


def _find(folder: Path, name: str) -> Path:
    found = sorted(folder.glob(f"{name}.*"))
    if len(found) != 1:
        seen = f"has {' and '.join(path.name for path in found)}" if found else f"has no {name}.csv"
        raise InputError(f"{folder} {seen}. A network folder holds one stations file and one observations file.")
    return found[0]
