"""The members' forecasts as one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from apcp.features.cases import OFFSET, Cases, log_level
from apcp.forecast.fallback import fallback_forecast
from apcp.forecast.leads import spread
from apcp.forecast.member import Member, Prediction
from apcp.forecast.result import chance_above
from apcp.history import Floats

GROUPS = (1, 3, 6, 12, 24, 48, 96)  # each has its weights, which shade into the next group's
NONSENSE = 4.0  # in `log_level`: 55 times too high or low, against a forecast that needs no model
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weights:
    """Each first axis is without, then with, a weather forecast."""

    shares: Floats  # × GROUPS × members, in the mean
    pull: Floats  # × GROUPS: how far the quantiles follow the mean


@dataclass(frozen=True)
class Opinions:
    """What the members say of some cases."""

    means: Floats  # rows × HORIZON × members; NaN where a member failed
    # Of the first member that gave quantiles, else of the fallback. The blend moves them toward its own mean.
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
                sane: np.ndarray = np.all(np.abs(level - log_level(plain.mean[:, at])) < NONSENSE, axis=1)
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

    def blend(self, weights: Weights, cases: Cases) -> Prediction:
        """A failed member's share goes to the others."""
        by_lead, weather = spread(GROUPS), cases.ahead.has_weather.astype(np.intp)
        share = ((by_lead.T @ weights.shares)[weather] + np.float32(1e-6)) * np.isfinite(self.means)
        total = share.sum(axis=-1)
        mean = np.divide(np.nansum(share * self.means, axis=-1), total, out=self.shape_mean.copy(), where=total > 0)
        # The fallback's quantiles have no opinion worth keeping, so they follow the blend all the way.
        pull = np.where(np.isnan(self.p_rise), 1, (weights.pull @ by_lead)[weather])
        quantiles = pulled(self.shape, self.shape_mean, mean, pull)
        implied = chance_above(quantiles, cases.base[:, None])
        p_rise = np.where(np.isnan(self.p_rise), implied, (implied + self.p_rise) / 2)
        return Prediction(np.maximum(mean, 0), quantiles, p_rise)


def pulled(quantiles: Floats, own_mean: Floats, mean: Floats, pull: Floats | float) -> Floats:
    """Quantiles moved a share `pull` of the way that takes their own mean to `mean`."""
    return np.maximum((quantiles + OFFSET) * (((mean + OFFSET) / (own_mean + OFFSET)) ** pull)[..., None] - OFFSET, 0)


def _averaged(copies: Sequence[Member], cases: Cases) -> Prediction:
    said = [copy.predict(cases) for copy in copies]
    parts = ([getattr(one, field.name) for one in said] for field in fields(Prediction))
    return Prediction(*(None if part[0] is None else sum(part) / len(part) for part in parts))  # type: ignore[arg-type]
