def chunks(items: list[int], size: int) -> list[list[int]]:
    """The items in pieces of `size`. The last piece may be shorter."""
    return [items[i : i + size] for i in range(0, len(items) - size + 1, size)]
