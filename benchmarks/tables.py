"""Markdown tables, in the shape that docs/performance.md has them."""

import statistics


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str, labels: int = 1) -> None:
    """The first `labels` columns are text, and the others figures."""
    print()
    row(*names)
    print("|" + "---|" * labels + "--:|" * (len(names) - labels))


def ratio(ours: float, theirs: float) -> str:
    return f"1/{theirs / ours:.1f}" if ours > 0 else "none added"


def median_and_error(values: list[float]) -> tuple[float, float]:
    """The error is half the width of the median's 95% confidence interval."""
    ordered = sorted(values)
    outside = max(0, round(len(values) / 2 - 0.98 * len(values) ** 0.5) - 1)
    return statistics.median(values), (ordered[-1 - outside] - ordered[outside]) / 2


def percent_more(times: list[float], plain: list[float]) -> str:
    """Of times that were taken in turns."""
    percents = [100 * (time / other - 1) for time, other in zip(times, plain, strict=True)]
    return "{:+.1f}% ± {:.1f}".format(*median_and_error(percents))
