"""Numbers as the report shows them."""


def rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    short = float(f"{value:.3g}")
    return f"{short:,.0f}" if abs(short) >= 100 else f"{round(short, 6):.6f}".rstrip("0").rstrip(".")


def si(value: float) -> str:
    for factor, prefix in ((1e6, " M"), (1e3, " k")):
        if value >= factor:
            return rounded(value / factor) + prefix
    return rounded(value)


def size_name(size: int) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> shift:
            return f"{size >> shift} {unit}"
    return f"{size} B"
