"""What publishers document about their files, but do not write in them."""

import re
from dataclasses import dataclass, field

from apcp.sources.files.columns import plain
from apcp.sources.files.table import Table


@dataclass(frozen=True)
class Layout:
    name: str = ""
    titles: str = ""  # patterns, each of which one of the file's titles matches
    timezone: str = ""
    hour_label: str = ""
    date_order: str = ""
    units: dict[str, str] = field(default_factory=dict)
    # Passed through a US clock, which turned 02:00 into a second 03:00 on the day that summer time began there.
    skips_us_hour: bool = False


LAYOUTS = (
    Layout("CNEMC daily", r"date hour type \d{4}a", "+08:00", "end", units={"co": "mg/m3"}),
    Layout("UCI Beijing", "year month day hour dewp wspm station", "+08:00", "end"),
    Layout("UCI five cities", "year month day hour cbwd iws", "+08:00"),
    Layout("US State Department", "site datelst value qcname", date_order="month-first", skips_us_hour=True),
    Layout("AirNow embassy", "site datelt nowcastconc rawconc", hour_label="end"),
    Layout("AirNow hourly", "aqsid validdate validtime", "UTC", "start", "month-first"),
    Layout("UK-AIR", "date time status .+hourlymeasured", "UTC", "end", "day-first"),
    Layout("OpenAQ", "location utc local parameter value", hour_label="end"),
    Layout("OpenAQ archive", "locationid sensors?id datetime parameter value", hour_label="end"),
)
_CPCB = Layout("CPCB", timezone="+05:30", date_order="day-first")


def layout_of(table: Table) -> Layout:
    """An empty one if the publisher is not known."""
    above = plain(" ".join(cell for row in table.titles for cell in row))
    titles = [plain(column.title) for column in table.columns]
    if "centralpollutioncontrolboard" in above:
        return _CPCB
    for layout in LAYOUTS:
        if all(any(re.fullmatch(pattern, title) for title in titles) for pattern in layout.titles.split()):
            return layout
    return Layout()
