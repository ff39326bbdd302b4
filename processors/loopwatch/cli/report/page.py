"""The whole report: a summary, then each session's plot and findings."""

from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from loopwatch.analysis.secrets import mask_secrets
from loopwatch.cli.display.cards import describe
from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import counted, one_line
from loopwatch.cli.report.elements import element
from loopwatch.cli.report.plot import plot
from loopwatch.cli.report.story import Stories, Story
from loopwatch.events.outputs import Output
from loopwatch.events.timestamps import to_datetime

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_DIFF_CLASSES = {"-": "del.removed", "+": "ins.added", " ": "span.kept"}
_MAX_OPEN_QUIET_SESSIONS = 5


def render_page(stories: Stories, summary: Summary) -> bytes:
    sessions = [(story, story.findings()) for story in stories.by_session.values()]
    eventful = [(story, findings) for story, findings in sessions if findings]
    quiet = [story for story, findings in sessions if not findings]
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
        element("div.tiles", *(_tile(*row) for row in summary.rows())),
        *(_session(story, findings, is_open=True) for story, findings in eventful),
        element("h2", f"{counted(len(quiet), 'session')} with no alert or correction") if quiet else None,
        *(_session(story, [], is_open=len(quiet) <= _MAX_OPEN_QUIET_SESSIONS) for story in quiet),
    )
    html = tostring(element("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{html}\n".encode()


def _tile(label: str, name: str, count: int, parts: list[tuple[str, int]]) -> Element:
    return element(
        f"div.tile.{label if count else 'none'}",
        element("strong", f"{count:,}"),
        element("span", name.removesuffix("s") if count == 1 else name),
        *(element("small", element("span", part), f"{part_count:,}") for part, part_count in parts),
    )


def _session(story: Story, findings: list[Output], *, is_open: bool) -> Element:
    alerts = [(alert.id, attempt.number) for attempt in story.attempts for alert in attempt.alerts]
    numbers = {alert_id: number for number, (alert_id, _) in enumerate(alerts, 1)}
    attempts = dict(alerts)
    failed = sum(attempt.result == "failed" for attempt in story.attempts)
    facts = [
        "" if story.project == story.session_id else f"project {one_line(mask_secrets(story.project))}",
        _period(story),
        counted(story.events, "event"),
        counted(failed, "failed attempt") if failed else "",
    ]
    name = element("h3", one_line(mask_secrets(story.session_id)))
    section = element(
        "details.session",
        element("summary", name, element("span.quiet", " · ".join(filter(None, facts)))),
        plot(story.attempts, numbers) if story.attempts else None,
        *(_card(output, numbers.get(output.id), attempts.get(output.id)) for output in findings),
    )
    if is_open:
        section.set("open", "")
    return section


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
    title = element(
        "h4",
        element("span.number", str(number)) if number else None,
        element("span.label", card.label),
        element("code", card.place) if card.place else None,
        element("span.quiet", " · ".join(facts)),
    )
    diff = [element(_DIFF_CLASSES[sign], f"{sign} {text}\n") for sign, text in card.diff]
    return element(
        f"article.{card.label}",
        title,
        element("p", *_with_code(card.text)) if card.text else None,
        *(element("p.detail", element("b", name), *_with_code(value)) for name, value in card.details),
        element("pre", *diff) if diff else None,
        id=f"f{output.id}",
    )


def _with_code(text: str) -> list[Element | str]:
    parts = text.split("`")
    if len(parts) % 2 == 0 or "``" in text:
        return [text]
    return [element("code", part) if index % 2 else part for index, part in enumerate(parts)]
