"""Ridge regression on the change of the concentration's cube root. It holds up where history is short."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from apcp.features.ahead import CLOCK
from apcp.features.cases import OFFSET, Cases
from apcp.forecast.leads import KNOTS
from apcp.forecast.member import Prediction, State
from apcp.forecast.scaling import fit_scaling, scaled, slowness
from apcp.history import Floats

_PENALTIES = (0.1, 0.5, 2, 8, 30)
# The way back to normal and the daily cycle are known to matter, so they are hardly held back.
_LIGHT = 0.02
_LEADS = np.array(KNOTS)


@dataclass(frozen=True)
class Ridge:
    name: ClassVar[str] = "ridge"
    leads: ClassVar[tuple[int, ...]] = KNOTS

    scaling: Floats
    ahead_scaling: Floats
    roots: Floats  # the mean and deviation of the root now
    weights: Floats  # leads × terms
    variance: Floats  # leads

    @classmethod
    def fit(cls, fit: Cases, tune: Cases, *, previous: Self | None, effort: float, seed: int) -> Self:
        scaling = fit_scaling(fit.sample(20_000).inputs)
        slow = slowness(fit, scaling)
        fit, tune = fit.sample(int(40_000 * effort), seed), tune.sample(int(15_000 * effort), seed)
        roots = np.array([_root(fit.base).mean(), _root(fit.base).std() + 0.01], np.float32)
        scalings = scaling, fit_scaling(fit.sample(3000).ahead.at(_LEADS)), roots
        shared, tune_shared = (_at_origin(cases, scalings[0], roots) for cases in (fit, tune))
        penalty = np.ones(shared.shape[1] + scalings[1].shape[1])
        penalty[: len(fit.names)] = 0.1 + slow
        penalty[len(fit.names) : shared.shape[1] + CLOCK] = _LIGHT
        penalty[shared.shape[1] + CLOCK :] = 0.1
        weights, variance = [], []
        for lead in KNOTS:
            terms, change = _problem(fit, shared, scalings[1], lead)
            tune_terms, tune_change = _problem(tune, tune_shared, scalings[1], lead)
            gram, moment = terms.T @ terms / len(terms), terms.T @ change / len(terms)
            tried = np.array(
                [np.linalg.solve(gram + np.diag(size * penalty), moment) for size in _PENALTIES], np.float32
            )
            errors = ((tune_terms @ tried.T - tune_change[:, None]) ** 2).sum(axis=0)
            weights.append(tried[errors.argmin()])
            variance.append(np.mean((terms @ weights[-1] - change) ** 2))
        return cls(*scalings, np.array(weights), np.array(variance, np.float32))

    def predict(self, cases: Cases) -> Prediction:
        shared = _at_origin(cases, self.scaling, self.roots)
        own, ahead = np.split(self.weights, [shared.shape[1]], axis=1)
        change = shared @ own.T + (scaled(cases.ahead.at(_LEADS), self.ahead_scaling) * ahead).sum(axis=-1)
        root = np.maximum(_root(cases.base)[:, None] + change, 0)
        return Prediction(np.maximum(root**3 + 3 * root * self.variance - OFFSET, 0))  # the mean of a normal's cube

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def _root(concentration: Floats) -> Floats:
    return np.cbrt(np.maximum(concentration, 0) + OFFSET)


def _at_origin(cases: Cases, scaling: Floats, roots: Floats) -> Floats:
    now = _root(cases.base)
    usual = now * np.exp(np.nan_to_num(cases.input("usual_level.usual_mean")) / 3)
    return np.column_stack(
        [scaled(cases.inputs, scaling), 10 * (now - roots[0]) / roots[1], (usual - roots[0]) / roots[1], 0 * now + 30]
    )


def _problem(cases: Cases, shared: Floats, ahead_scaling: Floats, lead: int) -> tuple[Floats, Floats]:
    change = _root(cases.later[:, lead - 1]) - _root(cases.base)
    known = np.isfinite(change)
    ahead = scaled(cases.ahead[known].at(np.array([lead]))[:, 0], ahead_scaling)
    return np.column_stack([shared[known], ahead]), change[known]
