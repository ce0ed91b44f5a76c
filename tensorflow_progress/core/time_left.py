"""The time left in words: one figure or, where the run may stop early, its two ends."""

from .formatting import format_clock, format_duration
from .progress import Progress


def format_time_left(progress: Progress) -> str:
    """`5m 10s`, or `42s to 5m 10s`."""
    return format_range(progress.soonest_eta, progress.eta)


def format_range(soonest: float | None, latest: float | None) -> str:
    """Two lengths of time, or one if the first is unknown or reads the same."""
    whole = format_duration(latest)
    if soonest is None or latest is None or format_duration(soonest) == whole:
        return whole
    return f"{format_duration(soonest)} to {whole}"


def format_finish(progress: Progress) -> str:
    """When the whole plan ends: `14:05`, or `by 14:05` if the run may stop before that."""
    clock = format_clock(progress.finish_time, progress.wall_time)
    return clock if progress.soonest_eta in (None, progress.eta) else f"by {clock}"
