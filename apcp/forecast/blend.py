"""The members' forecasts as one, and the weights that do it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from apcp.features.cases import OFFSET, Cases, log_level
from apcp.forecast.fallback import fallback_forecast
from apcp.forecast.leads import spread
from apcp.forecast.member import Member, Prediction
from apcp.forecast.result import Q50, chance_above
from apcp.forecast.weight_search import search_weights
from apcp.history import Floats

GROUPS = (1, 3, 6, 12, 24, 48, 96)  # each has its weights, which shade into the next group's
NONSENSE = 4.0  # in `log_level`: 55 times too high or low, against a forecast that needs no model
_LEAST_CASES = 300
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Opinions:
    """What the members say of some cases."""

    means: Floats  # rows × HORIZON × members; NaN where a member failed
    # Of the first member that gave quantiles, else of the fallback. The blend moves them to its own mean.
    shape_mean: Floats
    shape: Floats
    p_rise: Floats  # NaN if no member gave one

    @classmethod
    def gather(cls, members: Mapping[str, Sequence[Member]], cases: Cases) -> Self:
        plain = fallback_forecast(cases)
        assert plain.quantiles is not None
        shape_mean, shape, p_rise = plain.mean, plain.quantiles, np.full_like(plain.mean, np.nan)
        means = np.full((*plain.mean.shape, len(members)), np.nan, np.float32)
        shaped = False
        for column, (name, copies) in enumerate(members.items()):
            if not copies:
                continue
            try:
                said, at = _averaged(copies, cases), np.array(copies[0].leads) - 1
                level = np.where(said.mean > -OFFSET, log_level(said.mean), np.nan)
                sane = (np.abs(level - log_level(plain.mean[:, at])) < NONSENSE).all(axis=1)
                if said.quantiles is not None and not shaped:
                    sane &= np.isfinite(said.quantiles).all(axis=(1, 2))
                    shaped, shape_mean = True, np.where(sane[:, None], said.mean, shape_mean)
                    shape = np.where(sane[:, None, None], said.quantiles, shape)
                if said.p_rise is not None:
                    p_rise[sane] = said.p_rise[sane]
                # Between its own leads a member follows the shape's daily cycle, at its own distance from it.
                departure = (level - log_level(shape_mean[:, at]))[sane] @ spread(copies[0].leads)
                means[sane, :, column] = (shape_mean[sane] + OFFSET) * np.exp(departure) - OFFSET
            except Exception:
                _log.warning("The member %s failed and is left out.", name, exc_info=True)
        return cls(means, shape_mean, shape, p_rise)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def blend(self, weights: Floats, cases: Cases) -> Prediction:
        """`weights` is from `fit_weights`. A failed member's share goes to the others."""
        share = (spread(GROUPS).T @ weights)[cases.ahead.has_weather.astype(np.intp)] + np.float32(1e-6)
        share = share * np.isfinite(self.means)
        total = share.sum(axis=-1)
        mean = np.divide(np.nansum(share * self.means, axis=-1), total, out=self.shape_mean.copy(), where=total > 0)
        quantiles = np.maximum(
            (self.shape + OFFSET) * ((mean + OFFSET) / (self.shape_mean + OFFSET))[..., None] - OFFSET, 0
        )
        implied = chance_above(quantiles, cases.base[:, None])
        return Prediction(
            np.maximum(mean, 0), quantiles, np.where(np.isnan(self.p_rise), implied, (implied + self.p_rise) / 2)
        )


def _averaged(copies: Sequence[Member], cases: Cases) -> Prediction:
    said = [copy.predict(cases) for copy in copies]
    parts = ([getattr(one, field.name) for one in said] for field in fields(Prediction))
    return Prediction(*(None if part[0] is None else sum(part) / len(part) for part in parts))  # type: ignore[arg-type]


def fit_weights(opinions: Opinions, cases: Cases, members: Sequence[type[Member]], core: int, seed: int) -> Floats:
    """(without, with a weather forecast) × GROUPS × members, from cases that the members were not fitted on.

    The first `core` members are weighed against each other, and then the rest against that blend.
    """
    weights = np.zeros((2, len(GROUPS), len(members)), np.float32)
    has_weather = cases.ahead.has_weather
    both = min(has_weather.sum(), (~has_weather).sum()) >= 5 * _LEAST_CASES
    for weather, rows in enumerate((~has_weather, has_weather) if both else (slice(None),)):
        for group, lead in enumerate(GROUPS):
            # Unscaled, a few of the worst hours would decide.
            typical = opinions.shape[rows, lead - 1, Q50] + OFFSET
            scale = np.sqrt(typical.mean() / typical)
            said, observed = opinions.means[rows, lead - 1] * scale[:, None], cases.later[rows, lead - 1] * scale
            share = np.zeros(len(members))
            share[:core] = search_weights(said[:, :core], observed, seed=seed)
            extra = [m for m in range(core, len(members)) if lead in members[m].leads and np.isfinite(said[:, m]).any()]
            offered = np.column_stack([said[:, :core] @ share[:core], said[:, extra]])
            earned = _earned(offered, observed, cases.hour[rows], seed)
            share *= earned[0]
            share[extra] = earned[1:]
            weights[weather:, group] = share
    return weights


def _earned(said: NDArray, observed: NDArray, hour: NDArray, seed: int) -> NDArray[np.float64]:
    """All for the first column, unless weights found on each half of the period do better on the other half."""
    first_alone = np.eye(said.shape[1])[0]
    whole = np.flatnonzero(np.isfinite(said).all(axis=1) & np.isfinite(observed))
    if said.shape[1] == 1 or len(whole) < _LEAST_CASES:
        return first_alone
    halves = np.array_split(whole[np.argsort(hour[whole], kind="stable")], 2)
    found = []
    for half, other in (halves, halves[::-1]):
        found.append(search_weights(said[half], observed[half], seed=seed))
        error, alone = (np.square(said[other] @ w - observed[other]).mean() for w in (found[-1], first_alone))
        if error >= alone:
            return first_alone
    return np.mean(found, axis=0)
