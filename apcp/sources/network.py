"""A network folder, read without a database: stations.csv and observations.csv[.gz]."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from apcp.area import Area, Station
from apcp.errors import InputError
from apcp.sources.hourly import usual_minute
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
    listed = pd.read_csv(_find(folder, "stations"), dtype={"station": str}).sort_values("station")
    stations = [Station(r.station, r.name, r.area, r.latitude, r.longitude) for r in listed.itertuples()]
    readings = pd.read_csv(_find(folder, "observations"), dtype={"station": str, "time": "category"})
    readings["time"] = pd.to_datetime(readings["time"].cat.categories, utc=True)[readings["time"].cat.codes]
    outlook = None
    if weather_forecasts:
        outlook = pd.read_csv(weather_forecasts)
        for name in ("time", "issued_at"):
            outlook[name] = pd.to_datetime(outlook[name], utc=True)
    return [Area(name, timezone) for name in sorted(set(listed["area"]))], stations, readings, outlook


def _find(folder: Path, name: str) -> Path:
    found = sorted(folder.glob(f"{name}.*"))
    if len(found) != 1:
        seen = f"has {' and '.join(path.name for path in found)}" if found else f"has no {name}.csv"
        raise InputError(f"{folder} {seen}. A network folder holds one stations file and one observations file.")
    return found[0]
