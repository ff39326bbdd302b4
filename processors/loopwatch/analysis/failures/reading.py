"""One pass over an output, handing each failure to the tool whose opening line it has."""

import heapq
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from loopwatch.analysis.failures.failure import Failure, Finding, to_failure
from loopwatch.analysis.failures.identity import without_colour
from loopwatch.analysis.failures.tool import Lines, Tool
from loopwatch.analysis.failures.tools import FALLBACKS, TOOLS

MAX_FAILURES = 200
# Room for the repeats and summaries that are dropped.
_MAX_FINDINGS = 5 * MAX_FAILURES
# Cost goes by lines. Of an output with more than twice as many, this many are read at each end.
_MAX_END_LINES = 50_000

_CUES = tuple(dict.fromkeys(cue for tool in (*TOOLS, *FALLBACKS) for cue in tool.cues))
_PASSING_VERDICT = re.compile(
    r"\n(?:Ran [1-9]\d*+ tests? in .*+\n\nOK|(?:=++ )?\d++ passed(?!.*error)|test result: ok|[#\u2139] fail 0"
    r"|(?:\[\w++\] )?Tests run: \d++, Failures: 0, Errors: 0| *+Tests:? ++(?:\d++ skipped, )?\d++ passed"
    r"| ++\d++ passing)"
)


class _Found(NamedTuple):
    tool: str
    start: int
    finding: Finding


def _openings(rank: int, tool: Tool, text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    return ((match.start(), rank, match) for match in tool.opening.finditer(text))


def _findings(tools: tuple[Tool, ...], cues: set[str], text: str) -> Iterator[_Found]:
    lines = Lines(text)
    cued = [_openings(rank, tool, text) for rank, tool in enumerate(tools) if not cues.isdisjoint(tool.cues)]
    for start, rank, opening in heapq.merge(*cued):
        if start >= lines.position:
            lines.position = text.find("\n", opening.end())
            if lines.position < 0:
                return
            for finding in tools[rank].read(opening, lines):
                yield _Found(tools[rank].name, start, finding)


def _without_logged(found: list[_Found], text: str) -> list[_Found]:
    """Drop the stacks that tests printed on their way: the runner says which of them failed."""
    if not any(item.finding.may_be_logged for item in found):
        return found
    reports = [item for item in found if item.finding.test and not item.finding.may_be_logged]
    failed = {item.finding.test for item in reports}
    verdicts = [match.start() for match in _PASSING_VERDICT.finditer(text)]
    # A bare list of failed tests leaves the stacks as the only account of why.
    verdicts += [item.start for item in reports if not item.finding.is_summary]
    last_verdict = max(verdicts, default=0)

    def counts(item: _Found) -> bool:
        return item.finding.test in failed if item.finding.test and failed else item.start >= last_verdict

    return [item for item in found if not item.finding.may_be_logged or counts(item)]


def _plain(output: str) -> str:
    output = without_colour(output).removeprefix("\ufeff")
    if "\r" in output:
        output = output.replace("\r\n", "\n").replace("\r", "\n")
    if len(output) > 2 * _MAX_END_LINES and output.count("\n") > 2 * _MAX_END_LINES:
        lines = output.split("\n")
        output = "\n".join([*lines[:_MAX_END_LINES], "...", *lines[-_MAX_END_LINES:]])
    return f"\n{output}\n".replace("\nINTERNALERROR> ", "\n")


def read_failures(output: str, root: str | None = None) -> list[Failure]:
    """Return the distinct failures in a command's output, in order, with paths relative to `root`."""
    text = _plain(output)
    cues = {cue for cue in _CUES if cue in text}
    if not cues:
        return []
    found = _without_logged(list(islice(_findings(TOOLS, cues, text), _MAX_FINDINGS)), text)
    found = found or list(islice(_findings(FALLBACKS, cues, text), _MAX_FINDINGS))
    detailed = {finding.subject or finding.test for _, _, finding in found if not finding.is_summary}
    failures: dict[tuple[object, ...], Failure] = {}
    for tool, _, finding in found:
        if finding.is_summary and (finding.subject or finding.test) in detailed:
            continue
        failure = to_failure(tool, finding, root)
        failures.setdefault((failure.identity, failure.path, failure.line, finding.test), failure)
        if len(failures) == MAX_FAILURES:
            break
    return list(failures.values())
