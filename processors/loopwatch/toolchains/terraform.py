"""Terraform and OpenTofu: the errors of validate, plan, apply and test."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    LINE,
    MESSAGE,
    Error,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
)

_PLACE = re.compile(rf'[│ ]++on (?P<path>.{{1,400}}?) line {LINE}(?:, in run "(?P<test>[^"]++)")?')
_SOURCE = re.compile(r"[│ ]*+\d++: (?P<source>.*+)")
_REPORT_END = re.compile(r"╵|(?:Error|Warning): |\S{1,200}\.\.\. ")


def _error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    lines.skip_until(lambda line: _PLACE.match(line) or _REPORT_END.match(line), limit=3)
    place = lines.take(_PLACE)
    source = lines.take(_SOURCE)
    frames = [frame_of(place)._replace(source=source["source"].strip() if source else "")] if place else []
    # The title is the same for many mistakes. The paragraph after the source says which this is.
    if place:
        lines.skip_until(lambda line: line in ("", "│") or _REPORT_END.match(line), limit=20)
        lines.skip_until(lambda line: line not in ("", "│"), limit=1)
    detail = lines.until(lambda line: line in ("", "│") or _REPORT_END.match(line), limit=4)
    said = " ".join(line.lstrip("│ ") for line in detail)
    message = f"{opening['message']}: {said}" if said else opening["message"]
    yield Printed(Error(None, message), frames, place["test"] if place else None)


TOOLCHAIN = Toolchain(
    tests=("(?:terraform|tofu) test",),
    checks=("(?:terraform|tofu|terragrunt) (?:validate|plan)", "tflint"),
    formatters=("(?:terraform|tofu) fmt",),
    readers=(
        Reader("terraform", ("│ Error: ",), rf"│ Error: {MESSAGE}", _error),
        Reader(
            "terraform",
            (" line ",),
            rf"Error: {MESSAGE}(?=\n\n(?:  with .*+\n)?  on .{{1,400}} line \d)",
            _error,
        ),
    ),
    library_folders=(".terraform",),
    broken_setup=(
        "error acquiring the state lock",
        "no valid credential sources",
        "failed to query available provider",
    ),
    suppression=r"tflint-ignore|tfsec:ignore|checkov:skip",
    suite=Suite(
        files=r"\.(?:tf|tofu)test\.hcl$",
        declaration=r'run "(?P<title>[^"]++)"',
        skip=r"\bexpect_failures\b",
        assertion=r"\bcondition *+=",
    ),
)
