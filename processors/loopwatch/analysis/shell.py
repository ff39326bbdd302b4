"""Cuts a command line into its steps. Unlike `shlex`, it knows here-documents and takes any text."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from loopwatch import toolchains

_MAX_TOKENS = 2000
_TOKEN = re.compile(
    r"(?P<skip>[ \t\r]++|\\\n|#[^\n]*+|\d?>&[\d-])"
    r"|(?P<end>&&|\|\||\|&?|[;\n()}]|\{(?!\})|&(?!>))|(?P<here><<-?(?!<))|(?P<into>[\d&]?>>?)|<++"
    r"""|(?P<word>(?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\$\{[^}\n]*+\}?|\\.|[^\s'"\\;&|()<>])++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]|\\.)*+)"?""", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_PYTHON = re.compile(r"python[\d.]*|py|pypy3?")
_RUNS_MODULE = re.compile(r"(?:-[WX] \S++ |-(?![cm] )\S++ )*+-m(?= )")
_KEYWORDS = ("if", "then", "else", "elif", "do", "while", "until", "!")
_SHELLS = ("sh", "bash", "zsh", "dash")
_SCRIPT_FLAG = re.compile(r"-[a-z]{0,4}c[a-z]{0,4}")
_IN_PLACE = re.compile(r"-[a-zA-Z]{0,6}i|--in-place")
_MAX_NESTED_SHELLS = 2


@dataclass(slots=True)
class Step:
    words: list[str] = field(default_factory=list)
    # The words without whatever only starts the program.
    program: str = ""
    arguments: list[str] = field(default_factory=list)
    # The files that its output goes to.
    redirects: list[str] = field(default_factory=list)
    appends: bool = False
    here_document: str = ""
    # The operator that follows it.
    ending: str = ""

    @property
    def edits_in_place(self) -> bool:
        return self.program in ("sed", "perl") and any(map(_IN_PLACE.match, self.arguments))


# Several detectors ask about each command. The answer is shared, so nobody may change it.
@lru_cache(maxsize=2)
def steps(text: str) -> list[Step]:
    """Return the simple commands in order. Those of a script given to a shell stand in that shell's place."""
    return _steps(text, depth=0)


def _steps(text: str, depth: int) -> list[Step]:
    found = []
    for step in _split(text):
        step.program, step.arguments = _program_and_arguments(step.words)
        if step.program in _SHELLS and depth < _MAX_NESTED_SHELLS:
            scripts = (word for flag, word in pairwise(step.arguments) if _SCRIPT_FLAG.fullmatch(flag))
            if inner := _steps(next(scripts, step.here_document), depth + 1):
                inner[-1].redirects += step.redirects
                inner[-1].ending = step.ending
                found += inner
                continue
        found.append(step)
    return found


def _split(text: str) -> list[Step]:
    commands = [Step()]
    awaited: list[tuple[Step, str]] = []
    position, previous = 0, None
    for _ in range(_MAX_TOKENS):
        if not (token := _TOKEN.search(text, position)):
            break
        position, kind, current = token.end(), token.lastgroup, commands[-1]
        if kind == "word":
            word = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", token[0])
            if previous == "here":
                awaited.append((current, word.lstrip("\\")))
            else:
                (current.redirects if previous == "into" else current.words).append(word)
        elif kind == "into":
            current.appends = current.appends or token[0].endswith(">>")
        elif kind == "end":
            current.ending = token[0]
            commands.append(Step())
            while awaited and token[0] == "\n":
                position = _take_here_document(text, position, *awaited.pop(0))
        previous = previous if kind == "skip" else kind
    return [command for command in commands if command.words or command.redirects]


def _take_here_document(text: str, start: int, command: Step, delimiter: str) -> int:
    end = start
    while end < len(text):
        line_end = text.find("\n", end) + 1 or len(text)
        if text[end:line_end].strip() == delimiter:
            command.here_document = text[start:end]
            return line_end
        end = line_end
    command.here_document = text[start:]
    return end


def _program_and_arguments(words: list[str]) -> tuple[str, list[str]]:
    """Look past whatever only starts the program: `CI=1 timeout 60 uv run python -m pytest` is pytest."""
    at = 0
    while at < len(words):
        name = words[at].rpartition("/")[2].removesuffix(".exe")
        following = words[at + 1] if at + 1 < len(words) else ""
        if _ASSIGNMENT.match(words[at]) or name in _KEYWORDS or toolchains.LAUNCHER.fullmatch(name):
            at += 1
        elif toolchains.LAUNCHER.fullmatch(f"{name} {following}"):
            at += 2
        elif _PYTHON.fullmatch(name) and (flags := _RUNS_MODULE.match(" ".join(words[at + 1 : at + 8]))):
            at += 1 + len(flags[0].split())
        elif at and (words[at].startswith("-") or name[:1].isdigit()):
            at += 2 if words[at] in ("-n", "-p", "--name", "--with") else 1
        else:
            return "python" if _PYTHON.fullmatch(name) else name, words[at + 1 :]
    return "", []
