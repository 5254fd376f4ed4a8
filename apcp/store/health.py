"""How each scheduled job last ended, and which troubles the operators have been told of."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from apcp.store.database import UtcDateTime, lock, metadata

job_outcomes = sa.Table(
    "job_outcomes",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("area", sa.Text, primary_key=True),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("origin", UtcDateTime),
    sa.Column("error", sa.Text),
)
reported_troubles = sa.Table(
    "reported_troubles",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("since", UtcDateTime, nullable=False),
)


@dataclass(frozen=True)
class Outcome:
    job: str
    area: str  # empty for a job that serves all areas at once
    at: datetime
    origin: datetime | None = None
    error: str | None = None

    @property
    def summary(self) -> str:
        return f"{self.area}{': ' if self.area else ''}{self.job} failed. {self.error}"


def record_outcome(conn: Connection, outcome: Outcome) -> None:
    lock(conn, f"outcome {outcome.job} {outcome.area}")
    conn.execute(job_outcomes.delete().where(job_outcomes.c.job == outcome.job, job_outcomes.c.area == outcome.area))
    conn.execute(job_outcomes.insert(), asdict(outcome))


def outcomes(conn: Connection) -> dict[tuple[str, str], Outcome]:
    """By job and area."""
    return {(row.job, row.area): Outcome(*row) for row in conn.execute(job_outcomes.select())}


def reported(conn: Connection) -> dict[str, sa.Row]:
    return {row.key: row for row in conn.execute(reported_troubles.select().order_by(reported_troubles.c.key))}


def record_report(conn: Connection, begun: Mapping[str, str], cleared: Collection[str], now: datetime) -> None:
    """`begun` has each new trouble's summary under its key."""
    conn.execute(reported_troubles.delete().where(reported_troubles.c.key.in_(cleared)))
    if begun:
        conn.execute(
            reported_troubles.insert(), [{"key": key, "summary": text, "since": now} for key, text in begun.items()]
        )
