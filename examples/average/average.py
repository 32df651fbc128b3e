def average(scores: list[float]) -> float:
    return sum(scores) / len(scores)
