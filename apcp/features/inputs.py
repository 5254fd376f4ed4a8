"""The engineered features at the origin. Each is origins × series, or origins × 1 if the whole area shares it."""

from collections.abc import Iterator

import numpy as np

from apcp.area import POLLUTANTS
from apcp.features.backtracking import KM_AN_HOUR
from apcp.features.cases import log_level
from apcp.features.gaps import carry_forward, first_known, mean_of_known
from apcp.features.present import WEATHER_HOURS, Present, and_their_mean
from apcp.history import Floats

Named = Iterator[tuple[str, np.ndarray]]
COMPASS = {"north": 0, "east": 90, "south": 180, "west": 270}


def inputs(present: Present) -> Named:
    """A name begins with its group, the cause that a forecast gives for it."""
    groups = {
        "recent_trend": _trend,
        "usual_level": _usual,
        "upwind": _neighbours,
        "other_pollutants": _pollutants,
        "wind": _wind,
        "humidity": _moisture,
        "pressure": _air_mass,
        "time": _calendar,
    }
    for group, features in groups.items():
        yield from ((f"{group}.{name}", values) for name, values in features(present))


def _change(window: Floats, hours: int) -> Floats:
    return window[:, -1] - window[:, -1 - hours]


def _mean(window: Floats, hours: int) -> Floats:
    return mean_of_known(window[:, -hours:], 1)


def _trend(present: Present) -> Named:
    level = present.level
    gap = level - level[..., -1:]
    yield from ((f"change_{hours}", _change(level, hours)) for hours in (1, 2, 3, 6, 12, 24))
    yield from ((f"area_change_{hours}", _change(level, hours)[:, -1:]) for hours in (1, 2, 3, 6, 12, 24))
    yield "step_before", level[:, -2] - level[:, -3]
    yield "area_step_before", (level[:, -2] - level[:, -3])[:, -1:]
    step = _change(level, 1)[:, :-1]
    yield "largest_rise", np.fmax.reduce(step, axis=1, keepdims=True)
    yield "largest_fall", np.fmin.reduce(step, axis=1, keepdims=True)
    yield "share_rising", np.sign(step).mean(axis=1, keepdims=True)
    yield "jitter_6", _mean(np.abs(np.diff(level[:, -7:], axis=1)), 6)
    yield "jitter_24", _mean(np.abs(np.diff(level[:, -25:], axis=1)), 24)
    yield "below_day_peak", np.fmax.reduce(level[:, -24:], axis=1) - level[:, -1]
    yield "above_day_low", level[:, -1] - np.fmin.reduce(level[:, -24:], axis=1)
    yield "gap", gap[:, -1]
    yield from ((f"gap_{hours}", _mean(gap, hours)) for hours in (3, 12, 72))
    yield "age", np.log1p(present.age[:, -1], dtype=np.float32)


def _usual(present: Present) -> Named:
    level, season = present.level, present.season
    now = level[:, -1]
    week = _mean(level, 168)
    usual = first_known(season.usual, week)
    yield "level", now
    yield "area_level", now[:, -1:]
    yield from ((f"mean_{hours}", _mean(level, hours) - now) for hours in (6, 24, 72))
    yield "day_before", _mean(level[:, :-24], 24) - now
    yield "week", week - now
    yield "fortnight", first_known(season.fortnight, week) - now
    yield "usual", usual - now
    yield "usual_mean", first_known(season.usual_mean, week) - now
    yield "usual_gap", usual - usual[:, -1:]
    yield "spread", season.spread
    yield "jitter", season.jitter
    yield "is_area", (np.arange(now.shape[1]) == now.shape[1] - 1)[None]


def _neighbours(present: Present) -> Named:
    near, level = present.neighbours, present.level[..., :-1]
    reporting = present.age[:, -1, :-1] <= present.age[:, -1].min(axis=1, keepdims=True)
    now, step, steps = (np.where(reporting, x, np.nan) for x in (level[:, -1], _change(level, 1), _change(level, 3)))
    gaps = now[:, near.index] - level[:, -1, :, None]
    distance, angle = np.nan_to_num(near.distance, nan=1e4), np.deg2rad(np.nan_to_num(near.bearing))
    located = np.isfinite(near.distance)

    def around(name: str, weights: np.ndarray, prior: float = 0) -> Named:
        """`prior` is the weight of "no different", which stands where no neighbour carries much."""
        weights = np.where(np.isfinite(gaps), weights, 0).astype(np.float32)
        share = weights / (weights.sum(axis=-1, keepdims=True) + prior + 1e-12)
        yield f"{name}_gap", and_their_mean(np.nansum(share * gaps, axis=-1))
        yield f"{name}_step", and_their_mean(np.nansum(share * step[:, near.index], axis=-1))

    yield from around("nearest", 1 / (distance + 1) ** 2)
    yield from around("alike", 1 / (1.02 - np.nan_to_num(present.season.correlation)) ** 2)
    spacing = np.median(distance[:, 0][located[:, 0]]) + 1 if located.any() else 1
    for side, bearing in COMPASS.items():
        facing = np.maximum(np.cos(angle - np.deg2rad(bearing)), 0) ** 2 * located
        yield from around(side, facing / (1 + distance / (2 * spacing)) ** 2, prior=0.03)
    east, north = distance * np.sin(angle), distance * np.cos(angle)
    for hours in (1, 3, 6):
        back_east, back_north = (-_mean(part, hours)[..., None] * KM_AN_HOUR * hours for part in present.wind)
        miss = np.hypot(east - back_east, north - back_north)
        travel = np.hypot(back_east, back_north)
        weights = np.exp(-2 * (miss / (spacing + travel)) ** 2) * located
        yield from around(f"{hours}h_back", np.nan_to_num(weights), prior=0.1)
    yield "backtrack_gap", and_their_mean(first_known(log_level(present.backtrack[1]) - level[:, -1], 0))

    # Where each station lies among its neighbours, and so how things stand on each side of the area.
    toward = [-mean_of_known(np.where(located, part(angle), np.nan)) for part in (np.sin, np.cos)]
    outward = [-mean_of_known(np.where(located, part, np.nan)) / spacing for part in (east, north)]
    yield from zip(("lies_east", "lies_north"), (and_their_mean(x[None]) for x in toward), strict=True)
    anomaly = now - first_known(present.season.usual[:, :-1], _mean(level, 168))
    for side, bearing in COMPASS.items():
        along = outward[0] * np.sin(np.deg2rad(bearing)) + outward[1] * np.cos(np.deg2rad(bearing))
        weights = np.nan_to_num(np.exp(1.5 * along / (np.sqrt(mean_of_known(along**2)) + 1e-6)))
        for name, values in (("anomaly", anomaly), ("step", step), ("steps", steps)):
            yield f"area_{side}_{name}", (mean_of_known(values, weights=weights) - mean_of_known(values))[:, None]
    yield "lowest", np.fmin.reduce(now, axis=1, keepdims=True) - present.level[:, -1]
    yield "highest", np.fmax.reduce(now, axis=1, keepdims=True) - present.level[:, -1]
    yield "disagreement", np.sqrt(mean_of_known((now - mean_of_known(now)[:, None]) ** 2))[:, None]


def _own_and_area(name: str, by_station: Floats) -> Named:
    values = and_their_mean(by_station)
    yield name, first_known(values, values[:, -1:])
    yield f"area_{name}", values[:, -1:]


def _area(name: str, by_station: Floats) -> Named:
    yield f"area_{name}", mean_of_known(by_station)[:, None]


def _weekly(present: Present, name: str) -> Floats:
    return present.season.weekly.get(name, np.full((1, 1), np.nan, np.float32))


def _pollutants(present: Present) -> Named:
    for name in POLLUTANTS[1:]:
        level = log_level(carry_forward(present.window(name, 25)))
        yield from _own_and_area(f"{name}_ratio", level[:, -1] - present.level[:, -1, :-1])
        yield from _own_and_area(f"{name}_change_1", _change(level, 1))
        yield from _own_and_area(f"{name}_anomaly", level[:, -1] - log_level(_weekly(present, name)))
        yield from _area(f"{name}_change_3", _change(level, 3))
        yield from _area(f"{name}_day_anomaly", _mean(level, 24) - log_level(_weekly(present, name)))
        if name == "pm10":
            yield from _own_and_area(
                "pm10_ratio_shift",
                level[:, -1] - present.level[:, -1, :-1] - _mean(level - present.level[:, -25:, :-1], 6),
            )


def _weather(present: Present, name: str) -> Floats:
    return carry_forward(present.window(name, WEATHER_HOURS))


def _wind(present: Present) -> Named:
    for name, window in zip(("east", "north", "speed"), (*present.wind, _weather(present, "wind_speed")), strict=True):
        yield from _own_and_area(name, window[:, -1])
        yield from _own_and_area(f"{name}_3", _mean(window, 3))
        yield from _area(f"{name}_change_1", _change(window, 1))
        for hours in (8, 24, 48):
            yield from _area(f"{name}_{hours}", _mean(window, hours))


def _tendencies(name: str, window: Floats, usual: Floats) -> Named:
    yield from _area(f"{name}_anomaly", window[:, -1] - usual)
    yield from _area(f"{name}_day_anomaly", _mean(window, 24) - usual)
    for hours in (1, 3, 6, 12, 24):
        yield from _area(f"{name}_change_{hours}", _change(window, hours))
    yield from _area(f"{name}_day_on_day_shift", _change(window, 24) - _change(window[:, :-3], 24))


def dew_point(temperature: Floats, humidity: Floats) -> Floats:
    """°C, by the Magnus formula."""
    gamma = np.log(np.maximum(humidity, 1) / 100) + 17.62 * temperature / (243.12 + temperature)
    return 243.12 * gamma / (17.62 - gamma)


def _moisture(present: Present) -> Named:
    humidity = _weather(present, "humidity")
    dew = dew_point(_weather(present, "temperature"), humidity)
    yield from _own_and_area("humidity", humidity[:, -1])
    yield from _area("humidity_24", _mean(humidity, 24))
    yield from _area("humidity_anomaly", humidity[:, -1] - _weekly(present, "humidity"))
    yield "dew_change_1", and_their_mean(_change(dew, 1))
    yield from _tendencies("dew", dew, dew_point(_weekly(present, "temperature"), _weekly(present, "humidity")))
    rain = np.log1p(np.maximum(present.window("precipitation", 12), 0))
    yield from _own_and_area("rain", rain[:, -1])
    yield from _area("rain_12", _mean(rain, 12))


def _air_mass(present: Present) -> Named:
    temperature = _weather(present, "temperature")
    yield from _area("temperature", temperature[:, -1])
    yield from _area(
        "temperature_range", np.fmax.reduce(temperature[:, -24:], 1) - np.fmin.reduce(temperature[:, -24:], 1)
    )
    yield from _tendencies("temperature", temperature, _weekly(present, "temperature"))
    yield from _tendencies("pressure", _weather(present, "pressure"), _weekly(present, "pressure"))


def _calendar(present: Present) -> Named:
    """The date is left out: with a few years of data it only lets a model remember episodes."""
    local = present.times.tz_convert(present.history.area.timezone)
    turns = {"hour": local.hour / 24, "half_day": local.hour / 12}
    for name, turn in turns.items():
        angle = 2 * np.pi * turn.to_numpy()[:, None]
        yield f"{name}_sine", np.sin(angle)
        yield f"{name}_cosine", np.cos(angle)
    yield "dark", and_their_mean(present.dark)
