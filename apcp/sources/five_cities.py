"""UCI's "PM2.5 Data of Five Chinese Cities", which the decomposition-ensemble paper used."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apcp.errors import InputError

_COLUMN = "PM_US Post"
_HOURS = pd.date_range("2015-01-01", "2015-01-31 23:00", freq="h")
_LONGEST_GAP = 48  # hours
_REMEDY = "Give the folder that holds UCI's “PM2.5 Data of Five Chinese Cities”, as it is published."


def read_january_2015(folder: Path, city: str) -> NDArray[np.float64]:
    """The US post's 744 hours, NaN where missing, from that month's file or the whole record's."""
    paths = sorted(folder.glob(f"{city}PM*.csv"))
    if len(paths) != 1:
        raise InputError(f"{folder} has {len(paths)} files named {city}PM*.csv, and needs one. {_REMEDY}")
    try:
        table = pd.read_csv(paths[0], usecols=["year", "month", "day", "hour", _COLUMN], dtype=float)
        times = pd.to_datetime(table[["year", "month", "day", "hour"]])
        month = table[_COLUMN].set_axis(times).reindex(_HOURS).to_numpy()
    except ValueError as error:
        raise InputError(f"{paths[0].name} cannot be read ({error}). {_REMEDY}") from None
    known = np.flatnonzero(np.isfinite(month))
    if np.isnan(month[0]) or np.diff(known, append=len(month)).max() > _LONGEST_GAP:
        raise InputError(
            f"{paths[0].name} lacks the first hour of January 2015, or over {_LONGEST_GAP} in a row. {_REMEDY}"
        )
    return month
