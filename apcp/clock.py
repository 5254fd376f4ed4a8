"""Time zones by name, and times as messages show them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def find_zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):  # a name is looked up as a path, which can be wrong in several ways
        return None


def utc_text(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
