"""Aider's chat history: `#### ` is the person, `> ` is Aider, and the rest is the model's reply."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from loopwatch.agents.logs import TextLog
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import Json
from loopwatch.events.timestamps import parse_timestamp

_Speaker = Literal["start", "person", "aider", "model"]

_START = re.compile(r"^\ufeff?# aider chat started at\b(.*)", re.MULTILINE)
_OPENS_BLOCK = re.compile(r"<{5,9} (?:SEARCH|ORIGINAL)")
_CLOSES_BLOCK = re.compile(r">{5,9} (?:REPLACE|UPDATED)")
_MAX_OUTPUT_CHARS = 500_000
_MAX_PATH_CHARS = 400

_MARKER = re.compile(r"(<{5,9}) (?:SEARCH|ORIGINAL)|(={5,9})\s*$|>{5,9} (?:REPLACE|UPDATED)")
_FILE_NAME = re.compile(r"[#*`\s]*+([\w./\\@+-]*[./][\w./\\@+-]*+|[A-Z]\w+file)[*`:\s]*+")
_APPLIED = re.compile(r"Applied edit to (.{1,400})")
_REFUSED = re.compile(r"The LLM did not conform to the edit format|Malformed response")
_FAILED_BLOCK = re.compile(
    r"(?:## SearchReplaceNoExactMatch: .* match lines in "
    r"|(?=\S+ (?:does not contain|contains multiple sets)))(\S+)"
)
_BOILERPLATE = re.compile(r"For more info see|https://aider\.chat|$")
_LINT_FAILED = re.compile(r"Attempt to fix lint errors\?|Fix lint errors in .*\?")
_MARKED_LINE = re.compile(r" *(\d{1,9})█")
_TEST_FAILED = re.compile(r"Attempt to fix test errors\?")
_OUTPUT_OFFERED = re.compile(r"Add .{0,40}output to the chat\?")
_RUNS = re.compile(r"(?:/run |/test |!|Running )(.+)", re.DOTALL)
# What SWE-bench's harness, as Aider's test command, prints around the output.
_HARNESS_COMMAND = re.compile(r"^Test Script: (.*[^\s;])", re.MULTILINE)
_HARNESS_ROOT = re.compile(r'Subprocess args: \{"cwd": "([^"]{1,400})"')
_HARNESS_LINE = re.compile(r"\[\S+\] \[\S+\] |Test Script: |>>>>> Some Tests Failed|ERROR conda\.cli")


def _recognises(head: str) -> bool:
    return not head.startswith(("{", "[")) and bool(_START.search(head))


def _read(lines: Iterable[str], name: str) -> Iterator[tuple[int, Json]]:
    """Each chat is a session: `name#1`, `name#2` and so on."""
    chat, chats = Chat(), 0
    common: Json = {"session_id": f"{name}#0"}
    for (speaker, _), group in groupby(_spoken(lines), key=lambda line: line[0]):
        numbered = [line[1:] for line in group]
        first, texts = numbered[0][0], [text for _, text in numbered]
        if speaker == "start":
            chat, chats = Chat(), chats + 1
            common = {"session_id": f"{name}#{chats}", "timestamp": _time(texts[0])}
        elif speaker == "model":
            chat.take_reply(texts)
        elif speaker == "person":
            yield from ((first, common | record) for record in chat.typed("\n".join(texts).strip()))
        else:
            yield from ((first + offset, common | record) for offset, record in chat.reported(texts))


def _spoken(lines: Iterable[str]) -> Iterator[tuple[tuple[_Speaker, int], int, str]]:
    """Yield each line's speaker (with a number that keeps two starts apart), its number and its text."""
    speaker: _Speaker = "model"
    in_block = keeps_spaces = False
    for number, line in enumerate(lines, 1):
        # Replies hold quotes and headings too. Aider's own end in two spaces, unless an editor trimmed them.
        has_spaces = line.endswith("  ")
        may_be_marked = has_spaces or not in_block
        if start := _START.match(line):
            speaker, text = "start", start[1]
        elif may_be_marked and (line.startswith("> ") or line == ">"):
            speaker, text = "aider", line[2:].removesuffix("  ")
        elif (has_spaces or not (in_block or keeps_spaces)) and (line.startswith("#### ") or line == "####"):
            speaker, text = "person", line[5:].removesuffix("  ")
        elif line.strip() or speaker != "aider":
            speaker, text = "model", line
        else:
            text = ""
        in_block = speaker == "model" and bool(
            _OPENS_BLOCK.match(line) or (in_block and not _CLOSES_BLOCK.match(line))
        )
        keeps_spaces = keeps_spaces or (has_spaces and speaker != "model")
        yield (speaker, number if speaker == "start" else 0), number, text


def _time(text: str) -> float | None:
    try:
        return parse_timestamp(text.strip())
    except BadInputError:
        return None


class Block(NamedTuple):
    path: str | None
    old: str
    new: str

    def as_edit(self) -> Json:
        # With nothing to search for, Aider appends; whether the file is new, the log does not say.
        strings = {"old_string": self.old or None, "new_string": self.new}
        return {"tool": "Edit", "actor": "agent", "file_path": self.path} | strings


class Chat:
    """Turns what Aider reports in one chat into edits and commands."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._command: str | None = None
        # A check that passes leaves no line in the log, so one is known only once it has failed.
        self._lint_is_failing = False
        self._failing_test: str | None = None

    def take_reply(self, lines: list[str]) -> None:
        self._blocks += _edit_blocks(lines)

    def typed(self, text: str) -> Iterator[Json]:
        self._blocks = []
        run = _RUNS.match(text) if text.startswith(("/", "!")) else None
        self._command = run[1] if run else None
        if text and not text.startswith(("/", "!", "<blank>")):
            yield {"tool": "Prompt", "actor": "user", "text": text}

    def reported(self, lines: list[str]) -> Iterator[tuple[int, Json]]:
        """Yield the records of one run of Aider's lines, each with the index of its line."""
        applied: list[str] = []
        start, has_failed = 0, False
        for at, line in enumerate(lines):
            if edit := _APPLIED.match(line):
                applied.append(path := edit[1].strip())
                blocks = [block._replace(path=path) for block in self._blocks if _names(block, path)]
                records = [block.as_edit() for block in blocks] or [
                    {"tool": "Edit", "actor": "agent", "file_path": path}
                ]
            elif _REFUSED.match(line):
                records = self._refusals(lines[at + 1 :])
            elif _LINT_FAILED.match(line):
                self._lint_is_failing = has_failed = True
                records = [_bash(_lint(applied), _with_marks_spelled_out(lines[start:at]), 1)]
            elif _TEST_FAILED.match(line):
                records = [
                    *([] if has_failed else self._lint_pass(applied)),
                    self._test_failure(lines[start:at]),
                ]
                has_failed = True
            elif self._command and _OUTPUT_OFFERED.match(line):
                records = [_bash(self._command, lines[start:at], None)]
            elif line.startswith("Running ") and lines[at - 1].startswith("Run shell command"):
                self._command, records = line.removeprefix("Running "), []
            else:
                continue
            start = at + 1
            yield from ((at, record) for record in records)
        if applied and not has_failed:
            passes = [
                *self._lint_pass(applied),
                *([_bash(self._failing_test, [], 0)] if self._failing_test else []),
            ]
            self._failing_test = None
            yield from ((len(lines) - 1, record) for record in passes)
        if start:
            self._blocks = []

    def _lint_pass(self, applied: list[str]) -> list[Json]:
        was_failing, self._lint_is_failing = self._lint_is_failing, False
        return [_bash(_lint(applied), [], 0)] if was_failing and applied else []

    def _test_failure(self, lines: list[str]) -> Json:
        text = "\n".join(lines)
        named, root = _HARNESS_COMMAND.search(text), _HARNESS_ROOT.search(text)
        self._failing_test = named[1] if named else "tests"
        own = [line for line in lines if not (named and _HARNESS_LINE.match(line))]
        return _bash(self._failing_test, own, 1) | ({"root": root[1]} if root else {})

    def _refusals(self, lines: list[str]) -> list[Json]:
        """One refusal for each file with a failed block, after the edits to other files."""
        text = "\n".join(line.strip() for line in lines)
        # Of a malformed reply, Aider repeats the text and then points at the fault.
        pointed = [line for line in lines if line.startswith("^^^ ")]
        reason = next(
            (line for line in pointed or lines if not _BOILERPLATE.match(line.strip())), "malformed edit"
        )
        paths: list[str | None] = [
            m[1][:_MAX_PATH_CHARS] for line in lines if (m := _FAILED_BLOCK.match(line))
        ]
        if "REPLACE lines are already in" in text:
            reason += " The REPLACE lines are already in the file."
        named = dict.fromkeys(paths or [block.path for block in self._blocks[:1]] or [None])
        applied = self._blocks if "applied successfully" in text else []
        records = [
            block.as_edit() for block in applied if not any(_names(block, path) for path in paths if path)
        ]
        refusal = {"tool": "Edit", "actor": "agent", "error": reason.lstrip("#^ ")}
        return records + [refusal | {"file_path": path} for path in named]


def _edit_blocks(lines: list[str]) -> Iterator[Block]:
    path = None
    opened = divided = -1
    for at, line in enumerate(lines):
        if not (marker := _MARKER.match(line)):
            continue
        if marker[1]:
            opened = at
            names = (
                _FILE_NAME.fullmatch(above[:_MAX_PATH_CHARS]) for above in lines[max(0, at - 3) : at][::-1]
            )
            path = next((name[1] for name in names if name), path)
        elif marker[2]:
            divided = at if divided < opened else divided
        elif 0 <= opened < divided:
            yield Block(path, _joined(lines[opened + 1 : divided]), _joined(lines[divided + 1 : at]))
            opened = -1


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _names(block: Block, path: str) -> bool:
    return block.path is not None and f"/{path}".endswith(f"/{block.path}")


def _with_marks_spelled_out(lines: list[str]) -> list[str]:
    """Aider's own parser gives no message: it only marks the line in a listing."""
    if any(line.startswith(("## Running: ", "Traceback ")) for line in lines):
        return lines
    spelled, path = [], None
    for line in lines:
        if line.endswith(":") and (name := _FILE_NAME.fullmatch(line[:_MAX_PATH_CHARS])):
            path = name[1]
        elif path and (mark := _MARKED_LINE.match(line)):
            spelled.append(f"{path}:{mark[1]}:1: E999 SyntaxError: Aider's parser marked this line")
    return spelled + lines


def _lint(paths: list[str]) -> str:
    return " ".join(["lint", *sorted(paths)])


def _bash(command: str, lines: list[str], exit_code: int | None) -> Json:
    output = "\n".join(lines).strip("\n")
    if len(output) > _MAX_OUTPUT_CHARS:
        output = f"{output[: _MAX_OUTPUT_CHARS // 2]}\n…\n{output[-_MAX_OUTPUT_CHARS // 2 :]}"
    return {"tool": "Bash", "actor": "agent", "command": command, "output": output, "exit_code": exit_code}


LOG = TextLog(_recognises, _read)
