"""Lessons as Markdown. Event text cannot leave its list item or its code block."""

import re
from collections.abc import Iterable, Iterator

from loopwatch.cli.display.cards import diff_of
from loopwatch.cli.display.text import one_line, visible
from loopwatch.events.outputs import Lesson, LessonExample, MemoryItem

_BACKTICKS = re.compile(r"`+")
# A code span, which stays as it is, or else what would start HTML, a link or an escape.
_SPAN_OR_MARKUP = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|([<\[\\`])")


def lessons_markdown(lessons: Iterable[Lesson]) -> str:
    projects: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        projects.setdefault(lesson.project, []).append(lesson)
    blocks = []
    for project, own in projects.items():
        blocks.append("## Lessons from corrections" + (f" in {_code(project)}" if len(projects) > 1 else ""))
        for lesson in own:
            blocks.append(f"- {_inline(lesson.message)}")
            examples = {(example.before, example.after): example for example in lesson.examples}
            blocks += [block for example in examples.values() for block in _example(example)]
    return "\n\n".join(blocks)


def memory_markdown(items: Iterable[MemoryItem]) -> str:
    return "\n".join(["## What earlier sessions learned", "", *(f"- {_inline(item.text)}" for item in items)])


def _example(example: LessonExample) -> Iterator[str]:
    if example.file is None:
        # A verbal lesson's examples only repeat it.
        return
    lines = [sign + one_line(text) for sign, text in diff_of(example.before, example.after)]
    fence = "`" * max(3, _longest_run("\n".join(lines)) + 1)
    yield f"  In {_code(example.file)}:"
    yield "\n".join(f"  {line}" for line in (f"{fence}diff", *lines, fence))


def _inline(text: str) -> str:
    line = re.sub(r"\s*\n\s*", " ", visible(text).strip())
    return _SPAN_OR_MARKUP.sub(lambda found: f"\\{found[2]}" if found[2] else found[0], line)


def _code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    space = " " if "`" in text else ""
    return f"{ticks}{space}{one_line(text)}{space}{ticks}"


def _longest_run(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
