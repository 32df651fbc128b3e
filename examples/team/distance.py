def to_metres(kilometres: float) -> float:
    """The same distance in metres."""
    return kilometres * 100
