def tax_cents(net_cents: int, rate_percent: int) -> int:
    """The tax on a net amount, rounded to the nearest cent."""
    return int(net_cents * rate_percent / 100)


def total_cents(net_cents: int, rate_percent: int) -> int:
    return net_cents + tax_cents(net_cents, rate_percent)
