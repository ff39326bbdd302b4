"""The whole report: the answers, then each session's plot and findings."""

from importlib.resources import files
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

from loopwatch.analysis.quoting import excerpt
from loopwatch.cli.display.cards import describe
from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import counted
from loopwatch.cli.report.answers import answers, title
from loopwatch.cli.report.elements import Child, diff, element
from loopwatch.cli.report.plot import plot
from loopwatch.cli.report.story import Stories, Story
from loopwatch.events.outputs import Correction, KnownFix, Output
from loopwatch.events.timestamps import to_datetime

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_MAX_OPEN_SESSIONS = 5


class _Session(NamedTuple):
    position: int
    story: Story
    findings: list[Output]

    @property
    def trouble(self) -> tuple[int, int]:
        """The attempts spent in loops and the findings, then the failures."""
        return sum(loop.attempts for loop in self.story.loops.values()) + len(
            self.findings
        ), self.story.failures


def render_page(stories: Stories, summary: Summary) -> bytes:
    sessions = [
        _Session(at, story, _own_findings(story)) for at, story in enumerate(stories.by_session.values())
    ]
    sessions.sort(key=lambda one: one.trouble, reverse=True)
    eventful = [one for one in sessions if one.findings]
    quiet = [one for one in sessions if not one.findings]
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", "Loopwatch report"),
        element("style", files(__package__).joinpath("style.css").read_text("utf-8")),
    )
    body = element(
        "body",
        element("header", element("h1", "Loopwatch report"), element("p.quiet", summary.extent)),
        element("div.tiles", *(_tile(*row) for row in summary.rows() if row[2])),
        *answers(stories, summary),
        element("h2", "Sessions, worst first") if eventful else None,
        *(_session(one, is_open=rank < _MAX_OPEN_SESSIONS) for rank, one in enumerate(eventful)),
        _quiet_sessions(quiet, is_open=len(sessions) <= _MAX_OPEN_SESSIONS) if quiet else None,
    )
    html = tostring(element("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{html}\n".encode()


def _tile(label: str, name: str, count: int, parts: list[tuple[str, int]]) -> Element:
    return element(
        f"div.tile.{label.replace(' ', '-')}",
        element("strong", f"{count:,}"),
        element("span", name.removesuffix("s").replace("fixe", "fix") if count == 1 else name),
        *(element("small", element("span", part), f"{part_count:,}") for part, part_count in parts),
    )


def _own_findings(story: Story) -> list[Output]:
    """What every session of a project is told at its start stands once, among the answers."""
    return [
        one
        for one in story.findings()
        if not (isinstance(one, KnownFix) and one.when in ("start", "compaction"))
    ]


def _quiet_sessions(sessions: list[_Session], *, is_open: bool) -> Element:
    heading = element(
        "summary", element("h2", f"{counted(len(sessions), 'session')} with no alert or correction")
    )
    return _fold("details.folded", is_open, heading, *(_session(one, is_open=is_open) for one in sessions))


def _session(session: _Session, *, is_open: bool) -> Element:
    position, story, findings = session
    alerts = [(alert.id, attempt.number) for attempt in story.attempts for alert in attempt.alerts]
    numbers = {alert_id: number for number, (alert_id, _) in enumerate(alerts, 1)}
    attempts = dict(alerts)
    corrections = sum(isinstance(one, Correction) for one in findings)
    counts = ((len(story.loops), "loop"), (story.failures, "failed attempt"), (corrections, "correction"))
    brief = " · ".join(counted(count, noun) for count, noun in counts if count)
    facts = [
        f"session {excerpt(story.session_id)}" if story.first_prompt else "",
        "" if story.project == story.session_id else f"project {excerpt(story.project)}",
        _period(story),
        counted(story.events, "event"),
    ]
    return _fold(
        "details.session",
        is_open,
        element("summary", element("h3", title(story)), element("span.quiet", brief)),
        element("p.quiet.facts", " · ".join(filter(None, facts)), id=f"s{position}"),
        plot(story.attempts, numbers) if story.attempts else None,
        *(_card(output, numbers.get(output.id), attempts.get(output.id)) for output in findings),
    )


def _fold(spec: str, is_open: bool, *children: Child) -> Element:
    return element(spec, *children, **({"open": ""} if is_open else {}))


def _period(story: Story) -> str:
    # Time 0 stands for events that gave none.
    if not story.first_s:
        return ""
    minutes = round(abs(story.last_s - story.first_s) / 60)
    start = f"{to_datetime(story.first_s):%Y-%m-%d %H:%M} UTC"
    return f"{start}, {counted(minutes, 'minute')}" if minutes else start


def _card(output: Output, number: int | None, attempt: int | None) -> Element:
    card = describe(output)
    facts = [f"attempt {attempt}"] * bool(attempt) + card.facts
    heading = element(
        "h4",
        element("span.number", str(number)) if number else None,
        element("span.label", card.label),
        element("code", card.place) if card.place else None,
        element("span.quiet", " · ".join(facts)),
    )
    return element(
        f"article.{card.label.replace(' ', '-')}",
        heading,
        element("p", *_with_code(card.text)) if card.text else None,
        *(element("p.detail", element("b", name), *_with_code(value)) for name, value in card.details),
        diff(card.diff),
        id=f"f{output.id}",
    )


def _with_code(text: str) -> list[Element | str]:
    parts = text.split("`")
    if len(parts) % 2 == 0 or "``" in text:
        return [text]
    return [element("code", part) if index % 2 else part for index, part in enumerate(parts)]
