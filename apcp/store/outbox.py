"""Mail that is owed. A mailing has one body for each language, and one small delivery row for each reader."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from apcp.store.database import UtcDateTime, metadata
from apcp.store.subscribers import covers, id_of, subscribers, subscriptions

MailKind = Literal["warning", "rise", "outlook"]
PENDING, SENT, REFUSED, DROPPED = "pending", "sent", "refused", "dropped"
_CHOICES = {"warning": subscriptions.c.warnings, "rise": subscriptions.c.rises, "outlook": subscriptions.c.outlook}

mailings = sa.Table(
    "mailings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("area", sa.Text, nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("thread_start", UtcDateTime, nullable=False),
    sa.Column("level", sa.SmallInteger),
    sa.Column("queued_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime),
    sa.UniqueConstraint("area", "mode", "kind", "at"),
)
bodies = sa.Table(
    "mail_bodies",
    metadata,
    sa.Column("mailing_id", sa.Integer, sa.ForeignKey("mailings.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("language", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("mailing_id", sa.Integer, sa.ForeignKey("mailings.id", ondelete="CASCADE"), primary_key=True),
    sa.Column(
        "subscriber_id", sa.Integer, sa.ForeignKey("subscribers.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
    sa.Column("language", sa.Text, nullable=False),
    # When this was queued, the last that the reader may have heard was that a warning stands.
    sa.Column("was_warned", sa.Boolean, nullable=False),
    sa.Column("next_attempt_at", UtcDateTime, nullable=False),
    sa.Column("state", sa.Text, nullable=False, server_default=PENDING),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    # An attempt began and its outcome is unknown, so the mail may have arrived.
    sa.Column("unconfirmed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("error", sa.Text),
    sa.Index(None, "state", "mailing_id"),
)


@dataclass(frozen=True, kw_only=True)
class Mailing:
    token: str  # a Message-ID, without its brackets, that each reader's is made from
    area: str
    mode: str
    kind: MailKind
    at: datetime  # of the change or the origin that it tells of
    thread_start: datetime  # `at` of the first mailing of its thread
    level: int | None  # that readers' lowest levels are held against; 0 tells of a warning's end
    queued_at: datetime
    expires_at: datetime | None  # unsent by then, it is dropped


@dataclass(frozen=True)
class Stuck:
    address: str
    area: str
    kind: str
    queued_at: datetime
    state: str
    attempts: int
    next_attempt_at: datetime
    error: str


def enqueue(conn: Connection, mailing: Mailing, language: str, render: Callable[[str], bytes]) -> None:
    """Queues it for all who should hear it, in place of older news. `language` is the area's.

    `render` is called once for each language that a reader has. Callers take turns by area, with `lock`.
    """
    if mailing.mode == "live":  # a replay's files are a record, and all are written
        outdated = ("warning", "rise") if mailing.kind == "warning" else (mailing.kind,)
        _drop(conn, mailings.c.area == mailing.area, mailings.c.mode == "live", mailings.c.kind.in_(outdated))
    warned = _warned(conn, mailing)
    mailing_id = conn.scalar(mailings.insert().returning(mailings.c.id), asdict(mailing))
    readers = sa.select(
        sa.literal(mailing_id),
        subscriptions.c.subscriber_id,
        sa.func.coalesce(subscriptions.c.language, language),
        warned,
        sa.literal(mailing.queued_at, UtcDateTime),
    ).where(covers(mailing.area), _CHOICES[mailing.kind])
    if mailing.level is not None:
        readers = readers.where(warned | (sa.func.coalesce(subscriptions.c.lowest_level, 1) <= mailing.level))
    columns = ["mailing_id", "subscriber_id", "language", "was_warned", "next_attempt_at"]
    conn.execute(deliveries.insert().from_select(columns, readers))
    languages = sa.select(deliveries.c.language).where(deliveries.c.mailing_id == mailing_id).distinct()
    for each in sorted(conn.scalars(languages)):
        conn.execute(bodies.insert(), {"mailing_id": mailing_id, "language": each, "content": render(each)})


def has_mailing(conn: Connection, area: str, mode: str, kind: MailKind, first: datetime, last: datetime) -> bool:
    """Whether one was made about a time from `first` to `last`, even if it had no readers."""
    query = sa.select(mailings.c.id).where(*_series(area, mode, kind), mailings.c.at.between(first, last))
    return conn.scalar(query.limit(1)) is not None


def drop_expired(conn: Connection, now: datetime) -> None:
    _drop(conn, mailings.c.expires_at <= now)


def drop_for(conn: Connection, address: str, area: str) -> None:
    _drop(conn, mailings.c.area == area, deliveries.c.subscriber_id == id_of(address))


def counts(conn: Connection) -> dict[str, int]:
    """Live deliveries in each state: all that are pending, and the others of the week up to the newest mailing."""
    live = mailings.c.mode == "live"
    totals = dict.fromkeys((PENDING, SENT, REFUSED, DROPPED), 0)
    if newest := conn.scalar(sa.select(mailings.c.queued_at).where(live).order_by(mailings.c.id.desc()).limit(1)):
        week = sa.select(mailings.c.id).where(live, mailings.c.queued_at > newest - timedelta(days=7))
        query = sa.select(deliveries.c.state, sa.func.count()).where(deliveries.c.mailing_id.in_(week))
        totals |= dict(conn.execute(query.group_by(deliveries.c.state)).all())
    return totals | {PENDING: count_waiting(conn, ["live"])}


def count_waiting(conn: Connection, modes: Sequence[str]) -> int:
    query = sa.select(sa.func.count()).select_from(deliveries.join(mailings))
    return conn.scalar(query.where(deliveries.c.state == PENDING, mailings.c.mode.in_(modes))) or 0


def stuck(conn: Connection, limit: int = 50) -> list[Stuck]:
    """Live deliveries that were refused, or wait after a failure. Newest first."""
    query = (
        sa.select(
            subscribers.c.address,
            *mailings.c["area", "kind", "queued_at"],
            *deliveries.c["state", "attempts", "next_attempt_at", "error"],
        )
        .select_from(deliveries.join(mailings).join(subscribers))
        .where(deliveries.c.state.in_((PENDING, REFUSED)), deliveries.c.error.is_not(None), mailings.c.mode == "live")
        .order_by(deliveries.c.mailing_id.desc(), deliveries.c.subscriber_id)
    )
    return [Stuck(*row) for row in conn.execute(query.limit(limit))]


def _series(area: str, mode: str, kind: str) -> tuple[sa.ColumnElement[bool], ...]:
    return mailings.c.area == area, mailings.c.mode == mode, mailings.c.kind == kind


def _drop(conn: Connection, *conditions: sa.ColumnElement[bool]) -> None:
    matches = sa.exists().where(mailings.c.id == deliveries.c.mailing_id, *conditions)
    conn.execute(deliveries.update().where(deliveries.c.state == PENDING, matches).values(state=DROPPED))


def _warned(conn: Connection, mailing: Mailing) -> sa.ColumnElement[bool]:
    """Picks the subscribers who may believe that a warning stands.

    They are readers of every warning mailing until one of an end reaches them, so the last mailing tells who they are.
    """
    earlier = sa.select(mailings.c.id, mailings.c.level).where(
        *_series(mailing.area, mailing.mode, "warning"), mailings.c.at < mailing.at
    )
    last = conn.execute(earlier.order_by(mailings.c.at.desc()).limit(1)).first()
    if mailing.kind != "warning" or last is None:
        return sa.false()
    before = deliveries.alias()
    heard = before.c.state.in_((SENT, PENDING))  # only a replay's are still pending, and those will be written
    believes = before.c.was_warned | heard | before.c.unconfirmed if last.level else before.c.was_warned & ~heard
    return sa.exists().where(
        before.c.mailing_id == last.id, before.c.subscriber_id == subscriptions.c.subscriber_id, believes
    )
