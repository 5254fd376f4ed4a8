from datetime import UTC, datetime, timedelta

END = datetime(2026, 1, 15, 6, tzinfo=UTC)  # the last hour of the `city` fixture: 14:00 there


class Clock:
    """Stands still until a test moves it. It starts at the cut-off of END's cycle."""

    def __init__(self, now=END + timedelta(minutes=40)):
        self.now = now

    def __call__(self):
        return self.now

    def set(self, moment):
        self.now = moment

    def advance(self, **span):
        self.now += timedelta(**span)
