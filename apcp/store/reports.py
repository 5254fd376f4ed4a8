"""Published reports. One never changes: a warning that changes within the hour adds another."""

import zlib
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from apcp.store.database import UtcDateTime, metadata
from apcp.store.forecasts import hourly_forecasts

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("area", sa.Text, nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("origin", UtcDateTime, nullable=False),
    sa.Column("edition", sa.Text, nullable=False),  # names the warning change that it shows
    sa.Column("published_at", UtcDateTime, nullable=False),
    sa.Column("html", sa.LargeBinary, nullable=False),  # compressed with zlib
    sa.UniqueConstraint("area", "mode", "origin", "edition"),
)


def has_report(conn: Connection, area: str, mode: str, origin: datetime, edition: str) -> bool:
    query = sa.select(reports.c.id).filter_by(area=area, mode=mode, origin=origin, edition=edition)
    return conn.scalar(query) is not None


def add_report(
    conn: Connection, area: str, mode: str, origin: datetime, edition: str, *, html: str, now: datetime
) -> None:
    key = {"area": area, "mode": mode, "origin": origin, "edition": edition}
    conn.execute(reports.insert().values(**key, published_at=now, html=zlib.compress(html.encode())))


def latest_report(conn: Connection, area: str, mode: str = "live", at: datetime | None = None) -> str | None:
    """The named area's newest report, or the newest whose origin is not after `at`."""
    query = sa.select(reports.c.html).filter_by(area=area, mode=mode)
    if at is not None:
        query = query.where(reports.c.origin <= at)
    content = conn.scalar(query.order_by(reports.c.origin.desc(), reports.c.id.desc()).limit(1))
    return None if content is None else zlib.decompress(content).decode()


def station_peaks(conn: Connection, run_id: int, hours: int) -> dict[str, float]:
    """Each station's highest forecast in a run's first `hours`."""
    c = hourly_forecasts.c
    query = sa.select(c.station, sa.func.max(c.pm25)).where(c.run_id == run_id, c.lead <= hours).group_by(c.station)
    return dict(conn.execute(query).all())
