"""One session's error lines against its attempts, as SVG."""

import math
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from loopwatch.cli.display.cards import place
from loopwatch.cli.report.elements import element
from loopwatch.cli.report.story import Attempt, Error

_WIDTH, _LEFT, _RIGHT, _TOP = 960, 76, 944, 38
_LINES_HEIGHT, _LANE_HEIGHT, _AXIS_HEIGHT = 150, 26, 36
_BADGE_RADIUS = 9
_MAX_ATTEMPTS = 400
_FILE_COLOURS = 5


def plot(attempts: list[Attempt], alert_numbers: dict[str, int]) -> Element:
    stride = math.ceil(len(attempts) / _MAX_ATTEMPTS)
    shown = [a for a in attempts if (a.number - 1) % stride == 0 or a.alerts or a is attempts[-1]]
    chart = _Chart(shown)
    svg = element(
        "svg",
        *chart.axes(),
        *chart.alerts(alert_numbers),
        chart.trail(),
        *chart.marks(),
        viewBox=f"0 0 {_WIDTH} {chart.bottom + _AXIS_HEIGHT}",
        role="img",
        aria_label="Error line against attempt",
    )
    keys = [
        element("span", element(f"i.key.{colour}"), element("code", file))
        for file, colour in chart.colours.items()
    ]
    if any(error.file and error.file not in chart.colours for error in chart.errors):
        keys.append(element("span", element("i.key.other"), "other files"))
    if any(attempt.alerts for attempt in shown):
        keys.append(element("span", element("i.key.alert"), "stuck alert"))
    if stride > 1:
        keys.append(element("span", f"one attempt in {stride:,} is drawn, and every alert"))
    return element("figure", svg, element("figcaption", *keys))


def _ticks(low: int, high: int, most: int) -> range:
    """Round numbers that span `low` to `high`."""
    sizes = (size * 10**power for power in range(12) for size in (1, 2, 5))
    step = next(size for size in sizes if (high - low) / size <= most)
    return range(low // step * step, high + step, step)


class _Chart:
    def __init__(self, attempts: list[Attempt]) -> None:
        self._attempts = attempts
        self.errors = [error for attempt in attempts for error in attempt.errors]
        files = Counter(error.file for error in self.errors if error.file)
        self.colours = {file: f"file{n}" for n, (file, _) in enumerate(files.most_common(_FILE_COLOURS))}
        lines = [error.line for error in self.errors if error.line is not None]
        self._line_ticks = _ticks(max(0, min(lines) - 2), max(lines) + 2, most=4) if lines else range(0)
        self._lines_bottom = _TOP + (_LINES_HEIGHT if lines else -_LANE_HEIGHT // 2)
        # What has no line stands in a lane below the lines.
        has_unplaced = len(lines) < len(self.errors) or any(a.result == "other" for a in attempts)
        lanes = ["no line"] * has_unplaced + ["passed"] * any(a.result == "passed" for a in attempts)
        self._lanes = {name: self._lines_bottom + _LANE_HEIGHT * n for n, name in enumerate(lanes, 1)}
        self.bottom = self._lines_bottom + _LANE_HEIGHT * len(lanes) + _LANE_HEIGHT // 2
        self._radius = 5.5 if len(attempts) <= 60 else 3

    def _x(self, number: int) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (number - 0.5) / self._attempts[-1].number

    def _y(self, line: int | None) -> float:
        if line is None:
            return self._lanes["no line"]
        low, high = self._line_ticks[0], self._line_ticks[-1]
        return self._lines_bottom - _LINES_HEIGHT * (line - low) / (high - low)

    def _first_y(self, attempt: Attempt) -> float:
        if attempt.result == "passed":
            return self._lanes["passed"]
        return self._y(attempt.errors[0].line if attempt.errors else None)

    def axes(self) -> Iterator[Element]:
        rows = [(str(line), self._y(line), "grid") for line in self._line_ticks]
        for label, y, style in rows + [(name, y, "lane") for name, y in self._lanes.items()]:
            yield element(f"line.{style}", x1=_LEFT, x2=_RIGHT, y1=y, y2=y)
            yield element("text", label, x=_LEFT - 10, y=y + 4, text_anchor="end")
        if self._line_ticks:
            yield element("text.axis", "error line", x=_LEFT - 10, y=_TOP - 18, text_anchor="end")
        last = self._attempts[-1].number
        for number in sorted({1, *(n for n in _ticks(1, last, most=20) if 1 <= n <= last)}):
            yield element("text", str(number), x=self._x(number), y=self.bottom + 16, text_anchor="middle")
        yield element("text.axis", "attempt", x=_LEFT - 10, y=self.bottom + 16, text_anchor="end")

    def alerts(self, numbers: dict[str, int]) -> Iterator[Element]:
        for attempt in self._attempts:
            x, y = self._x(attempt.number), _BADGE_RADIUS + 4
            for index, alert in enumerate(attempt.alerts):
                badge_x = x + index * (2 * _BADGE_RADIUS + 2)
                yield element(
                    "a.alert",
                    element("title", f"attempt {attempt.number}: stuck, {alert.kind}, {alert.strategy}"),
                    element("line", x1=x, x2=x, y1=y + _BADGE_RADIUS, y2=self.bottom),
                    element("circle", cx=badge_x, cy=y, r=_BADGE_RADIUS),
                    element("text", str(numbers[alert.id]), x=badge_x, y=y + 4, text_anchor="middle"),
                    href=f"#f{alert.id}",
                )

    def trail(self) -> Element:
        points = (f"{self._x(attempt.number):.1f},{self._first_y(attempt):.1f}" for attempt in self._attempts)
        return element("polyline.trail", points=" ".join(points))

    def marks(self) -> Iterator[Element]:
        for attempt in self._attempts:
            for error in reversed(attempt.errors):
                yield self._mark(
                    attempt, self.colours.get(error.file, "other"), self._y(error.line), _said(error)
                )
            if not attempt.errors:
                words = "passed" if attempt.result == "passed" else "no error"
                yield self._mark(attempt, attempt.result, self._first_y(attempt), words)

    def _mark(self, attempt: Attempt, colour: str, y: float, words: str) -> Element:
        title = element("title", f"attempt {attempt.number}: {words}")
        return element(f"circle.mark.{colour}", title, cx=self._x(attempt.number), cy=y, r=self._radius)


def _said(error: Error) -> str:
    return "  ".join(filter(None, (place(error.file, error.line), error.message)))
