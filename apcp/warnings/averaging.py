"""The ways in which standards turn hourly means into the value that they grade. Hours run along the last axis."""

import numpy as np
from numpy.typing import NDArray

NOWCAST_HOURS = 12


def running_day(hourly: NDArray, valid_hours: int) -> NDArray:
    """The mean of the 24 hours up to each hour, NaN where fewer than `valid_hours` were measured."""
    present = np.isfinite(hourly)
    total, count = _day_sum(np.where(present, hourly, 0)), _day_sum(present)
    return np.where(count >= valid_hours, total / np.maximum(count, 1), np.nan)


def nowcast(hourly: NDArray) -> NDArray:
    """The US EPA's NowCast: Σ w^age·value / Σ w^age over 12 hours, with w = max(0.5, min / max).

    A missing hour drops out and the rest keep their age. NaN unless two of the latest three hours are present.
    """
    # With hours on the first axis, each age's slice is one block of memory.
    before = np.full((NOWCAST_HOURS - 1, *hourly.shape[:-1]), np.nan, np.float32)
    padded = np.concatenate([before, np.moveaxis(hourly, -1, 0).clip(0)])
    ages = [slice(start, start + hourly.shape[-1]) for start in range(NOWCAST_HOURS)]  # oldest first
    present = np.isfinite(padded).astype(padded.dtype)
    values = np.where(present, padded, 0)
    low, high = padded[ages[0]].copy(), padded[ages[0]].copy()
    for age in ages[1:]:
        np.fmin(low, padded[age], out=low)
        np.fmax(high, padded[age], out=high)
    with np.errstate(invalid="ignore"):
        weight = np.fmax(low / high, 0.5)  # an all-zero window is zero at any weight
        total, weights = np.zeros_like(weight), np.zeros_like(weight)
        for age in ages:
            total = total * weight + values[age]
            weights = weights * weight + present[age]
        enough = sum(present[age] for age in ages[-3:]) >= 2
        return np.moveaxis(np.where(enough, total / weights, np.nan), 0, -1)


def _day_sum(values: NDArray) -> NDArray:
    total = values.cumsum(axis=-1, dtype=np.float64)
    total[..., 24:] -= total[..., :-24].copy()
    return total
