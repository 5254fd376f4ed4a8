import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apcp.features.decomposition import fill_gaps, pyemd_ceemdan
from apcp.features.sifting import ceemdan, sample_entropy

TOLERANCE = 1e-6  # µg/m³


@pytest.mark.parametrize("length", [12, 30, 84])
@pytest.mark.parametrize("seed", range(4))
def test_modes_match_pyemd_on_random_walks(length, seed):
    signal = 80 + 10 * np.random.default_rng(seed).normal(size=length).cumsum()
    options = {"modes": 5, "sifts": 3, "trials": 3, "seed": seed}
    np.testing.assert_allclose(ceemdan(signal, **options), pyemd_ceemdan(signal, **options), atol=TOLERANCE)


@pytest.mark.parametrize("city", ["Guangzhou", "Shanghai", "Chengdu"])
def test_modes_match_pyemd_on_real_windows(shared, city):
    month = fill_gaps(pd.read_csv(shared / f"data/five-cities/{city}PM_201501.csv")["PM_US Post"].to_numpy())
    options = {"modes": 4, "sifts": 4, "trials": 5, "seed": 1}
    for window in month[:504].reshape(3, 168):
        np.testing.assert_allclose(ceemdan(window, **options), pyemd_ceemdan(window, **options), atol=TOLERANCE)


def test_two_tones_come_apart():
    hours = np.arange(240)
    fast, slow = 10 * np.sin(2 * np.pi * hours / 5), 30 * np.sin(2 * np.pi * hours / 48)
    parts = ceemdan(100 + fast + slow, modes=5, sifts=8, trials=50, seed=0)
    assert np.corrcoef(parts[0], fast)[0, 1] > 0.98
    assert np.corrcoef(parts[1:].sum(axis=0), slow)[0, 1] > 0.99


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3) | st.integers(0, 1000), min_size=8, max_size=60))
def test_modes_sum_to_the_input_whatever_its_ties_and_spikes(values):
    signal = np.array(values, float)
    parts = ceemdan(signal, modes=4, sifts=4, trials=5, seed=0)
    np.testing.assert_allclose(parts.sum(axis=0), signal, atol=1e-8)
    assert np.abs(parts).max() <= 5 * signal.max()


def test_sample_entropy_of_white_noise_is_its_known_value():
    # Two normal values lie within 0.2 standard deviations with a chance of erf(0.1) = 0.1125, and -ln of that is 2.185.
    assert sample_entropy(np.random.default_rng(0).normal(size=3000)) == pytest.approx(2.185, abs=0.05)


def test_a_repeating_or_flat_signal_has_no_entropy():
    assert sample_entropy(np.tile([1.0, 5, 9], 20)) == sample_entropy(np.ones(50)) == 0
