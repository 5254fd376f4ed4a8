"""Which feed each station is read from, how far that has come, and how the feeds are doing."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from apcp.sources.feeds.link import Link
from apcp.store.database import UtcDateTime, lock, metadata

StationDay = tuple[str, str, date]  # area, station, and a day of the feed's own calendar

feed_links = sa.Table(
    "feed_links",
    metadata,
    sa.Column("area", sa.Text, primary_key=True),
    sa.Column("station", sa.Text, primary_key=True),
    sa.Column("feed", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("credit", sa.Text, nullable=False),
    sa.Column("credit_url", sa.Text, nullable=False),
    sa.Column("delay_minutes", sa.Integer, nullable=False),
    sa.Column("hour_ends_at", sa.Integer, nullable=False),
    sa.Column("linked_at", UtcDateTime, nullable=False),
    sa.Column("read_at", UtcDateTime),
    sa.Column("newest", UtcDateTime),
    sa.Column("error", sa.Text),
)

feed_days = sa.Table(
    "feed_days",
    metadata,
    sa.Column("day", sa.Date, primary_key=True),
    sa.Column("area", sa.Text, primary_key=True),
    sa.Column("station", sa.Text, primary_key=True),
)

health = sa.Table(
    "feed_health",
    metadata,
    sa.Column("feed", sa.Text, primary_key=True),
    sa.Column("checked_at", UtcDateTime, nullable=False),
    sa.Column("succeeded_at", UtcDateTime),
    sa.Column("newest", UtcDateTime),
    sa.Column("problem", sa.Text),
    sa.Column("note", sa.Text),
)


@dataclass(frozen=True)
class FeedHealth:
    feed: str
    checked_at: datetime
    succeeded_at: datetime | None  # when any of its stations was last read
    newest: datetime | None  # the last hour that it has given
    problem: str | None  # the feed as a whole is down, stale or too slow: worth an alert
    note: str | None  # single stations or past days failed


@dataclass(frozen=True)
class Credit:
    text: str
    url: str


def links(conn: Connection, area_name: str | None = None) -> list[Link]:
    query = sa.select(feed_links).order_by(feed_links.c.area, feed_links.c.station)
    if area_name is not None:
        query = query.where(feed_links.c.area == area_name)
    return [Link(**row) for row in conn.execute(query).mappings()]


def save_links(conn: Connection, new: Sequence[Link]) -> None:
    """Each takes the place of its station's earlier link."""
    if new:
        conn.execute(feed_links.delete().where(*_same_station()), [_station_of(link) for link in new])
        conn.execute(feed_links.insert(), [asdict(link) for link in new])


def remove_links(conn: Connection, area_name: str, feed: str | None = None) -> int:
    of_feed = [feed_links.c.feed == feed] if feed else []
    return conn.execute(feed_links.delete().where(feed_links.c.area == area_name, *of_feed)).rowcount


def record_reads(conn: Connection, read: Sequence[Link]) -> None:
    """Saves how far the links have come. One that was removed or moved to another feed meanwhile is left so."""
    if read:
        conn.execute(
            feed_links.update().where(*_same_station(), feed_links.c.feed == sa.bindparam("of_feed")),
            [
                {"read_at": link.read_at, "newest": link.newest, "error": link.error, "of_feed": link.feed}
                | _station_of(link)
                for link in read
            ],
        )


def days_fetched(conn: Connection, first: date, last: date) -> set[StationDay]:
    query = sa.select(feed_days.c.area, feed_days.c.station, feed_days.c.day)
    return {
        (area, station, day) for area, station, day in conn.execute(query.where(feed_days.c.day.between(first, last)))
    }


def record_days(conn: Connection, days: Collection[StationDay]) -> None:
    if not days:
        return
    lock(conn, "feed days")
    dates = [day for _, _, day in days]
    if new := set(days) - days_fetched(conn, min(dates), max(dates)):
        conn.execute(feed_days.insert(), [{"area": area, "station": station, "day": day} for area, station, day in new])


def record_health(conn: Connection, state: FeedHealth) -> None:
    lock(conn, "feed health")
    conn.execute(health.delete().where(health.c.feed == state.feed))
    conn.execute(health.insert(), asdict(state))


def feed_health(conn: Connection) -> list[FeedHealth]:
    """The feeds in use, as their last reading left them."""
    query = sa.select(health).where(health.c.feed.in_(sa.select(feed_links.c.feed))).order_by(health.c.feed)
    return [FeedHealth(**row) for row in conn.execute(query).mappings()]


def credits(conn: Connection, area_name: str) -> list[Credit]:
    """What the feeds' terms ask to have shown beside the area's data."""
    query = sa.select(feed_links.c.credit, feed_links.c.credit_url).where(feed_links.c.area == area_name)
    return [Credit(*row) for row in conn.execute(query.distinct().order_by(feed_links.c.credit))]


def _same_station() -> list[sa.ColumnElement[bool]]:
    return [feed_links.c.area == sa.bindparam("of_area"), feed_links.c.station == sa.bindparam("of_station")]


def _station_of(link: Link) -> dict[str, object]:
    return {"of_area": link.area, "of_station": link.station}
