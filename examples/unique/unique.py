def unique(items: list[int]) -> list[int]:
    """The items without repeats."""
    return sorted(set(items))
