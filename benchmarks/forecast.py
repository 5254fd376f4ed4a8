"""One origin from features to all 96 leads, with the model loaded, beside Chronos-2 on the same cores.

    python -m benchmarks.forecast [FOLDER --timezone ZONE] [--model FILE]

Without a folder the city is simulated, with 12 stations. Chronos-2 is timed if `chronos-forecasting` is installed. It
reads 1,024 hours of every station's PM2.5 and of the mean weather, and forecasts 48 leads.
"""

import argparse
import statistics
import time
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from apcp.evaluation.backtest import history_of
from apcp.features.gaps import mean_of_known
from apcp.forecast.engine import forecasts
from apcp.forecast.model import Model
from apcp.forecast.training import train
from apcp.history import wind_parts
from apcp.settings.forecast import ForecastSettings
from apcp.sources.network import read_network
from apcp.sources.simulation import simulate_city


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--timezone", default="UTC")
    parser.add_argument("--model", type=Path, help="from `benchmarks.accuracy`; without it one is trained")
    args = parser.parse_args()
    end = datetime(2026, 1, 10, tzinfo=UTC)
    network = read_network(args.folder, args.timezone)[0] if args.folder else simulate_city(stations=12, end=end)
    history = history_of(network)
    model = Model.from_bytes(args.model.read_bytes()) if args.model else train(history, ForecastSettings())
    origins = len(history.hours) - 1 - 23 * np.arange(8)
    ours = median_seconds(lambda origin: next(forecasts(model, history, history.hours[[origin]])), origins)
    print(f"apcp       {ours * 1000:6.0f} ms")
    if not find_spec("chronos"):
        print("Chronos-2  not installed: pip install chronos-forecasting")
        return
    peer = chronos(history)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        theirs = median_seconds(peer, origins)
        print(f"Chronos-2  {theirs * 1000:6.0f} ms on {threads} thread(s): {theirs / ours:.0f} times as long")


def median_seconds(forecast, origins):
    """The first call warms up."""
    seconds = []
    for origin in origins:
        start = time.perf_counter()
        forecast(origin)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def chronos(history):
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    weather = [history.record(name) for name in ("temperature", "pressure", "humidity", "wind_speed")]
    weather += wind_parts(history.record("wind_direction"), weather[-1])
    series = torch.from_numpy(np.vstack([history.record("pm25").T, *map(mean_of_known, weather)]))
    return lambda origin: pipeline.predict_quantiles(
        [series[:, origin - 1023 : origin + 1]], 48, list(pipeline.quantiles)
    )


if __name__ == "__main__":
    main()
