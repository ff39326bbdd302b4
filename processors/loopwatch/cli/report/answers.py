"""The top of the report: what cost most, what recurs and how it was mended, and what people corrected."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

from loopwatch.analysis.quoting import excerpt
from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import counted, visible
from loopwatch.cli.report.elements import Child, diff, element
from loopwatch.cli.report.story import Cost, Stories, Story
from loopwatch.events.outputs import Correction

_MAX_ROWS = 8
_COSTS = ("Attempts", "Time", "Tokens")


def answers(stories: Stories, summary: Summary) -> Iterator[Element | None]:
    sessions = list(stories.by_session.values())
    errors = [error for error in stories.costliest_errors() if error.cost.attempts > 1]
    yield _table(
        "The costliest errors",
        ("Error", *_COSTS, "Sessions"),
        [
            (
                _link(error.sessions.most_common(1)[0][0], element("code", error.message)),
                *_costs(error.cost),
                f"{len(error.sessions):,}",
            )
            for error in errors
        ],
        "A failure is charged with all that follows it, up to the next attempt or prompt.",
    )
    loops = [
        (story.cost_of(loop), at, loop) for at, story in enumerate(sessions) for loop in story.loops.values()
    ]
    yield _table(
        "The costliest loops",
        ("Stuck on", *_COSTS, "End"),
        [
            (
                _link(
                    at,
                    element("code", excerpt(loop.first.cause or loop.first.kind)),
                    element("small", title(sessions[at])),
                ),
                *_costs(cost),
                "passed" if loop.recovered else "no pass",
            )
            for cost, at, loop in sorted(loops, key=lambda row: -row[0].attempts)
        ],
    )
    has_several = len({story.project for story in sessions}) > 1
    yield _table(
        "Failures that recur, and their fixes",
        ("What later sessions are told", "Told"),
        [
            (
                element(
                    "span",
                    excerpt(item.text, 600),
                    diff((line[0], visible(line[2:])) for line in item.example.split("\n") if line),
                    element("small", excerpt(project)) if has_several else None,
                ),
                f"{item.told:,}",
            )
            for project, item in summary.learned
            if item.kind == "known_fix"
        ],
    )
    yield _table("What people corrected", ("Correction", "Times"), list(_corrections(sessions)))


def title(story: Story) -> str:
    return story.first_prompt or excerpt(story.session_id)


def _corrections(sessions: Sequence[Story]) -> Iterator[tuple[Child, ...]]:
    """Those that teach the same thing are one row. The most frequent come first, then the surest."""
    groups: dict[str, list[tuple[int, Correction]]] = defaultdict(list)
    for at, story in enumerate(sessions):
        for found in story.findings():
            if isinstance(found, Correction):
                groups[found.rules[0].id if found.rules else found.divergence_id].append((at, found))
    for group in sorted(groups.values(), key=lambda group: (-len(group), -group[-1][1].confidence)):
        at, latest = group[-1]
        text = latest.diff_summary if latest.file_path else latest.user_content
        where = excerpt(latest.file_path) if latest.file_path else "in a prompt"
        yield _link(at, excerpt(text), element("small", where)), f"{len(group):,}"


def _link(session: int, *children: Child) -> Element:
    # The target is inside the session's fold, so following the link opens it.
    return element("a.session-link", *children, href=f"#s{session}")


def _costs(cost: Cost) -> tuple[str, str, str]:
    time = f"{cost.seconds / 60:,.0f} min" if cost.seconds >= 90 else f"{cost.seconds:.0f} s"
    return f"{cost.attempts:,}", time if cost.seconds else "", f"{cost.tokens:,}" if cost.tokens else ""


def _table(
    heading: str, columns: Sequence[str], rows: Sequence[Sequence[Child]], note: str = ""
) -> Element | None:
    if not rows:
        return None
    shown = rows[:_MAX_ROWS]
    # A log with no times or tokens gets no empty column.
    used = [at for at in range(len(columns)) if any(row[at] != "" for row in shown)]

    def line(tag: str, cells: Iterable[Child]) -> Element:
        return element("tr", *(element(tag, cell) for at, cell in enumerate(cells) if at in used))

    more = f"{counted(len(rows) - len(shown), 'more row')} left out." if len(rows) > len(shown) else ""
    return element(
        "section.answer",
        element("h2", heading),
        element("table", line("th", columns), *(line("td", row) for row in shown)),
        element("p.quiet", f"{note} {more}".strip()) if note or more else None,
    )
