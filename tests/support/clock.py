"""A clock that moves only when told to."""

NOON = 1_800_000_000 + 4 * 3600.0  # 2027-01-15 12:00 UTC


class Clock:
    def __init__(self, now=NOON):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds
