"""Defect switches, read from the comma-separated BUGS environment variable."""

import os

_ENABLED_BUGS = frozenset(name.strip() for name in os.getenv("BUGS", "").split(","))


def has_bug(name: str) -> bool:
    """Return whether BUGS contains `name`."""
    return name in _ENABLED_BUGS
