"""Many names in a short message."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 20) -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more or "none"
