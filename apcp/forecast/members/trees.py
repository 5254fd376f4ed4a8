"""Boosted trees for the ratio of the outcome to the return to normal.

A ratio can go above anything seen in training, and the Poisson loss fits its mean without chasing single peaks.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import lightgbm
import numpy as np

from apcp.features.cases import OFFSET, Cases
from apcp.forecast.member import Prediction, State
from apcp.forecast.members.reversion import Reversion
from apcp.forecast.scaling import fit_scaling, slowness
from apcp.history import Floats

_ROWS, _TUNE_ROWS, _ROUNDS = 60_000, 15_000, 200
_PARAMETERS = {
    "objective": "poisson",
    "poisson_max_delta_step": 1e-3,
    "feature_fraction": 0.12,
    "max_bin": 31,
    "bin_construct_sample_cnt": 5000,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class Trees:
    name: ClassVar[str] = "trees"
    leads: ClassVar[tuple[int, ...]] = (1, 3, 6, 12, 24, 48, 96)

    normal: Reversion
    boosters: tuple[lightgbm.Booster, ...]

    @classmethod
    def fit(cls, fit: Cases, tune: Cases, *, previous: Self | None, effort: float, seed: int) -> Self:
        normal = Reversion.fit(fit, tune, previous=None, effort=effort, seed=seed)
        tune = tune.sample(int(_TUNE_ROWS * effort), seed)

        scaling, rng = fit_scaling(fit.sample(20_000).inputs), np.random.default_rng(seed)
        blur = slowness(fit, scaling) / np.maximum(scaling[1], 1e-6)

        def dataset(cases: Cases, lead: int, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
            cases = cases.take(np.isfinite(cases.later[:, lead - 1]))
            expected = normal.predict(cases).mean[:, lead - 1] + OFFSET
            ratio = (np.maximum(cases.later[:, lead - 1], 0) + OFFSET) / expected
            weight = (expected / expected.mean()) ** 0.6
            return lightgbm.Dataset(_features(cases, lead), ratio, weight=weight, reference=reference)

        boosters = []
        for lead in cls.leads:
            rows = fit.sample(int(_ROWS * effort), seed + lead)
            noise = rng.standard_normal(rows.inputs.shape, np.float32) * blur * min(0.3 * lead**0.4, 1)
            learnt = dataset(replace(rows, inputs=rows.inputs + noise), lead)
            size = {
                "num_leaves": 31 if len(rows) > 45_000 and lead < 24 else 15,
                "min_data_in_leaf": int(np.clip(len(rows) // 150, 20, 200)),
            }
            booster = lightgbm.train(
                _PARAMETERS
                | size
                | {"seed": seed, "learning_rate": (0.07 if lead <= 6 else 0.05) / min(effort, 1) ** 0.5},
                learnt,
                int(_ROUNDS * effort**0.7),
                valid_sets=[dataset(tune, lead, learnt)],
                callbacks=[lightgbm.early_stopping(40, verbose=False)],
            )
            boosters.append(booster)
        return cls(normal, tuple(boosters))

    def predict(self, cases: Cases) -> Prediction:
        expected = self.normal.predict(cases).mean[:, np.array(self.leads) - 1] + OFFSET
        ratios = [
            np.asarray(booster.predict(_features(cases, lead), num_threads=1), np.float32)
            for lead, booster in zip(self.leads, self.boosters, strict=True)
        ]
        return Prediction(np.maximum(expected * np.column_stack(ratios) - OFFSET, 0))

    def state(self) -> State:
        return {"normal": self.normal.state(), "boosters": [booster.model_to_string() for booster in self.boosters]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        boosters = (lightgbm.Booster(model_str=text) for text in state["boosters"])
        return cls(Reversion.from_state(state["normal"]), tuple(boosters))


def _features(cases: Cases, lead: int) -> Floats:
    return np.column_stack([cases.inputs, cases.ahead.at(np.array([lead]))[:, 0]])
