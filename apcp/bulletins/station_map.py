"""Where the map's markers, names and arrows go. `templates/report/map.html` draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import east_asian_width

from apcp.bulletins.situation import Site

WIDTH, LEAST_HEIGHT, MOST_HEIGHT, MARGIN = 400, 260, 470, 52
KM_PER_DEGREE = 111.2
MOST_LABELLED = 30  # more stations than this are drawn as dots
RADIUS, DOT_RADIUS, FONT_SIZE, WIND_LENGTH = 13, 4, 11, 15
LONGEST_NAME = 110  # a longer one is left to the table

Point = complex  # x to the east, y to the south
Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Marker:
    site: Site
    at: Point
    radius: float
    name_at: Point | None  # the middle of the name, where there is room for it


@dataclass(frozen=True)
class StationMap:
    markers: list[Marker]
    winds: list[tuple[Point, Point]]  # tail and head
    tracks: list[tuple[Point, Point]]  # from a backtracking point to its station
    scale_km: int
    scale_length: float
    height: int
    width: int = WIDTH


def station_map(sites: Sequence[Site]) -> StationMap | None:
    """None if no station has coordinates."""
    kilometres = _projected(sites)
    if not kilometres:
        return None
    left, top, right, bottom = _around(list(kilometres.values()))
    scale = min((WIDTH - 2 * MARGIN) / max(right - left, 4), (MOST_HEIGHT - 2 * MARGIN) / max(bottom - top, 4))
    height = max(round((bottom - top) * scale + 2 * MARGIN), LEAST_HEIGHT)
    middle = complex(left + right, top + bottom) / 2
    at = {id_: (point - middle) * scale + complex(WIDTH, height) / 2 for id_, point in kilometres.items()}
    placed = [site for site in sites if site.station.id in at]
    radius = _radii(at)

    winds, tracks = [], []
    for site in placed:
        here, reach = at[site.station.id], radius[site.station.id]
        if site.wind_from is not None and site.wind_speed:
            downwind = complex(-math.sin(math.radians(site.wind_from)), math.cos(math.radians(site.wind_from)))
            winds.append((here + downwind * reach, here + downwind * (reach + min(WIND_LENGTH, 2 * reach))))
        if site.upwind and site.upwind.id in at:
            there, start = at[site.upwind.id], radius[site.upwind.id]
            if abs(here - there) > start + reach + 6:
                towards = (here - there) / abs(here - there)
                tracks.append((there + towards * (start + 1), here - towards * (reach + 2)))

    taken = [_box(at[id_], radius[id_], radius[id_]) for id_ in at] + [_around(wind) for wind in winds]
    scale_km = max(km for km in (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if km * scale <= WIDTH / 4)
    taken += [(0, height - 32, 14 + scale_km * scale, height), (WIDTH - 26, 0, WIDTH, 42)]  # the scale, and north
    markers = []
    for site in placed:
        here, reach = at[site.station.id], radius[site.station.id]
        name_at = _claim_room(site.station.name, here, reach, taken) if len(at) <= MOST_LABELLED else None
        markers.append(Marker(site, here, reach, name_at))
    return StationMap(markers, winds, tracks, scale_km, scale_km * scale, height)


def _projected(sites: Sequence[Site]) -> dict[str, Point]:
    """Kilometres from the first station, on a plane, which is close enough over one area."""
    degrees = {
        site.station.id: (site.station.latitude, site.station.longitude)
        for site in sites
        if site.station.latitude is not None and site.station.longitude is not None
    }
    north, east = next(iter(degrees.values()), (0, 0))
    squeeze = math.cos(math.radians(north))
    return {
        id_: complex(((longitude - east + 180) % 360 - 180) * squeeze, north - latitude) * KM_PER_DEGREE
        for id_, (latitude, longitude) in degrees.items()
    }


def _radii(at: dict[str, Point]) -> dict[str, float]:
    """A marker shrinks to a dot, without its value, where it would cover a neighbour."""
    if len(at) > MOST_LABELLED:
        return dict.fromkeys(at, DOT_RADIUS)
    crowded = {a for a in at for b in at if a != b and abs(at[a] - at[b]) < 1.7 * RADIUS}
    return {id_: DOT_RADIUS + 2 if id_ in crowded else RADIUS for id_ in at}


def _claim_room(name: str, marker: Point, radius: float, taken: list[Box]) -> Point | None:
    half_width = sum(1 if east_asian_width(letter) in "WF" else 0.56 for letter in name) * FONT_SIZE / 2
    if 2 * half_width > LONGEST_NAME:
        return None
    across, down = radius + half_width + 4, radius + FONT_SIZE / 2 + 3
    for step in (down * 1j, -down * 1j, across, -across, (down + WIND_LENGTH) * 1j, -(down + WIND_LENGTH) * 1j):
        box = _box(marker + step, half_width, FONT_SIZE / 2)
        if box[0] >= 4 and box[2] <= WIDTH - 4 and not any(_overlap(box, other) for other in taken):
            taken.append(box)
            return marker + step
    return None


def _box(middle: Point, half_width: float, half_height: float) -> Box:
    return middle.real - half_width, middle.imag - half_height, middle.real + half_width, middle.imag + half_height


def _around(points: Sequence[Point]) -> Box:
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return min(xs), min(ys), max(xs), max(ys)


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
