"""What the duty board lists for all areas at once. Each query starts from the areas or stations, not the history."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Connection

from apcp.area import WHOLE_AREA
from apcp.store.areas import areas
from apcp.store.database import UtcDateTime
from apcp.store.forecasts import daily_forecasts, runs


@dataclass(frozen=True)
class Glance:
    """An area's newest live run."""

    standard: str
    origin: datetime
    stale_at: datetime
    fallback: bool
    notes: str
    observed: float | None
    observed_level: int
    tomorrow: float
    tomorrow_level: int


@dataclass(frozen=True)
class SilentStation:
    name: str
    area: str
    last_at: datetime | None


def glances(conn: Connection) -> dict[str, Glance]:
    """By the name of each area that has a forecast."""
    own, day = runs.alias(), daily_forecasts.c
    newest = sa.select(own.c.id).where(own.c.area == areas.c.name, own.c.mode == "live").order_by(own.c.origin.desc())
    # Materialised, or the planner may start from the forecasts of every hour ever published.
    latest = (
        sa.select(newest.limit(1).scalar_subquery().label("id")).select_from(areas).cte().prefix_with("MATERIALIZED")
    )
    query = (
        sa.select(
            *runs.c["area", "standard", "origin", "stale_at", "fallback", "notes", "observed"],
            runs.c.odds["latest_level"].as_integer(),
            *day["pm25", "level"],
        )
        .join_from(latest, runs, runs.c.id == latest.c.id)
        .join(daily_forecasts, (day.run_id == latest.c.id) & (day.station == WHOLE_AREA) & (day.days_ahead == 1))
    )
    return {area: Glance(*rest) for area, *rest in conn.execute(query)}


def silent_stations(conn: Connection, since: datetime) -> list[SilentStation]:
    """Those with no usable PM2.5 after `since`. The ones that fell silent last come first."""
    status = sa.table("station_status", sa.column("name"), sa.column("area"), sa.column("latest_time", UtcDateTime))
    last = status.c.latest_time
    query = sa.select(status).where(last.is_(None) | (last <= since))
    return [SilentStation(*row) for row in conn.execute(query.order_by(last.desc().nulls_last(), status.c.name))]
