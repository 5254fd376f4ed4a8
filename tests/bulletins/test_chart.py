from datetime import date, datetime
from io import BytesIO
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from apcp.bulletins.chart import chart
from apcp.bulletins.picture import AXIS_SHARE, BLUE, FOOT, HEIGHT, WIDTH, picture
from apcp.warnings.standards import standard, standard_files


def drawn(value=200.0, *, recent=(50.0,) * 48, origin="2026-01-15T06:00Z", zone="Asia/Shanghai", bands="cn-2026"):
    forecast = SimpleNamespace(
        origin=datetime.fromisoformat(origin),
        recent=recent,
        mean=[value] * 96,
        low=[value / 2] * 96,
        high=[value * 2] * 96,
    )
    return chart(forecast, standard(bands), ZoneInfo(zone))


@given(st.floats(0, 3000), st.sampled_from(sorted(standard_files())))
def test_the_line_runs_through_the_stripe_of_its_own_band(value, bands):
    shapes = drawn(value, bands=bands)
    level = 1 + sum(value > edge for edge in standard(bands).edges)
    _, top, height = shapes.stripes[level - 1]
    assert top - 0.01 <= shapes.mean[-1][1] <= top + height + 0.01
    assert sum(height for _, _, height in shapes.stripes) == pytest.approx(100)
    assert min(y for _, y in shapes.likely) > 0  # the whole range is on the chart


def test_a_gap_in_the_measurements_is_not_drawn_as_clean_air():
    shapes = drawn(recent=[50.0] * 40 + [None] * 3 + [50.0] * 3 + [None] * 2)
    assert [len(run) for run in shapes.measured] == [17, 3]
    assert len({y for run in shapes.measured for _, y in run}) == 1
    assert shapes.mean[0][0] > shapes.now  # the forecast is not joined to an old reading


def test_days_begin_at_local_midnight_also_when_the_clocks_change():
    days = drawn(origin="2026-03-28T12:00Z", zone="Europe/London").days
    assert days[0][0] == date(2026, 3, 27)
    assert [round(width * 120 / 100) for _, _, width in days] == [12, 24, 23, 24, 24, 13]


def test_the_picture_has_the_line_where_the_chart_puts_it_on_a_clear_ground():
    shapes = drawn()
    image = Image.open(BytesIO(picture(shapes)))
    x, y = shapes.mean[60]
    across = WIDTH * (AXIS_SHARE + x * (100 - AXIS_SHARE) / 100) / 100
    assert image.getpixel((across, y * (HEIGHT - FOOT) / 100)) == (*BLUE, 255)
    assert image.getpixel((0, 0))[3] == 0
