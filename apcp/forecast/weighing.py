"""What each member is worth, for each group of leads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from apcp.features.cases import OFFSET, Cases
from apcp.features.gaps import mean_of_known
from apcp.forecast.blend import GROUPS, Opinions, Weights, pulled
from apcp.forecast.member import Member
from apcp.forecast.result import Q50, pinball_loss
from apcp.forecast.weight_search import search_weights

_LEAST_CASES = 300
# For the first member, the network. Here each copy is judged alone, but in service the copies are averaged, which
# helps it most; and the others stopped early on these very cases.
_HEAD_START = 0.2
_PULLS = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)


def fit_weights(opinions: Opinions, cases: Cases, members: Sequence[type[Member]], core: int, seed: int) -> Weights:
    """From cases that the members were not fitted on.

    The first `core` members are weighed against each other, and then the rest against that blend.
    """
    weights = Weights(np.zeros((2, len(GROUPS), len(members)), np.float32), np.ones((2, len(GROUPS)), np.float32))
    has_weather = cases.ahead.has_weather
    both = min(has_weather.sum(), (~has_weather).sum()) >= 5 * _LEAST_CASES
    for weather, rows in enumerate((~has_weather, has_weather) if both else (np.ones(len(cases), bool),)):
        for group, lead in enumerate(GROUPS):
            # Unscaled, a few of the worst hours would decide.
            typical = opinions.shape[rows, lead - 1, Q50] + OFFSET
            scale = np.sqrt(typical.mean() / typical)
            said, observed = opinions.means[rows, lead - 1] * scale[:, None], cases.later[rows, lead - 1] * scale
            share = np.zeros(len(members))
            share[:core] = (1 - _HEAD_START) * search_weights(said[:, :core], observed, seed=seed)
            share[0] += _HEAD_START
            extra = [m for m in range(core, len(members)) if lead in members[m].leads and np.isfinite(said[:, m]).any()]
            offered = np.column_stack([said[:, :core] @ share[:core], said[:, extra]])
            earned = _earned(offered, observed, cases.hour[rows], seed)
            share *= earned[0]
            share[extra] = earned[1:]
            weights.shares[weather:, group] = share
            shape, own_mean = opinions.shape[rows, lead - 1], opinions.shape_mean[rows, lead - 1]
            mean = said[:, :core] @ (share[:core] / max(share[:core].sum(), 1e-9)) / scale
            losses = (pinball_loss(pulled(shape, own_mean, mean, pull), observed / scale) * scale for pull in _PULLS)
            weights.pull[weather:, group] = _PULLS[np.nan_to_num(list(map(mean_of_known, losses))).argmin()]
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
