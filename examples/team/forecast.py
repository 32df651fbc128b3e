from temperature import to_fahrenheit


def describe(celsius: int) -> str:
    """A temperature on both scales, such as "20 C (68 F)"."""
    return f"{celsius} C ({to_fahrenheit(celsius):.0f} K)"
