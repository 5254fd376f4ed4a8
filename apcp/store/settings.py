"""The settings that forecasts and models were made with, each set stored once under its digest."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from apcp.store.database import metadata

settings_versions = sa.Table(
    "settings_versions",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("content", sa.JSON, nullable=False),
)


def settings_digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def record_settings(conn: Connection, content: dict[str, Any]) -> str:
    """Returns the digest."""
    digest = settings_digest(content)
    insert = postgresql.insert if conn.dialect.name == "postgresql" else sqlite.insert
    conn.execute(insert(settings_versions).values(digest=digest, content=content).on_conflict_do_nothing())
    return digest


def recorded_settings(conn: Connection, digest: str) -> dict[str, Any] | None:
    return conn.scalar(sa.select(settings_versions.c.content).where(settings_versions.c.digest == digest))
