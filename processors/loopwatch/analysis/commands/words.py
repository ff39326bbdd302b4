"""Cuts a command line into simple commands. Unlike `shlex`, it knows here-documents and takes any text."""

import re
from dataclasses import dataclass, field

_MAX_TOKENS = 2000
_TOKEN = re.compile(
    r"(?P<skip>[ \t\r]++|\\\n|#[^\n]*+|\d?>&[\d-])"
    r"|(?P<end>&&|\|\||\|&?|[;\n(){}]|&(?!>))|(?P<here><<-?(?!<))|(?P<into>[\d&]?>>?)|<++"
    r"""|(?P<word>(?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\$\{[^}\n]*+\}?|\\.|[^\s'"\\;&|()<>])++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]|\\.)*+)"?""", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_PYTHON = re.compile(r"python[\d.]*|py|pypy3?")
_PREFIXES = re.compile(
    r"sudo|time|timeout|env|nice|nohup|exec|xargs|xvfb-run|npx|bunx|uvx|if|then|else|elif|do|while|until|!"
)
_LAUNCHERS = re.compile(
    r"(?:uv|poetry|pipenv|pdm|hatch|conda|mamba|micromamba|coverage) run"
    r"|(?:npm|pnpm|yarn|bundle) exec|loopwatch check"
)


@dataclass(slots=True)
class Simple:
    words: list[str] = field(default_factory=list)
    # The files that its output goes to.
    redirects: list[str] = field(default_factory=list)
    here_document: str = ""
    # The operator that follows it.
    ending: str = ""


def simple_commands(text: str) -> list[Simple]:
    commands = [Simple()]
    awaited: list[tuple[Simple, str]] = []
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
        elif kind == "end":
            current.ending = token[0]
            commands.append(Simple())
            while awaited and token[0] == "\n":
                position = _take_here_document(text, position, *awaited.pop(0))
        previous = previous if kind == "skip" else kind
    return [command for command in commands if command.words or command.redirects]


def _take_here_document(text: str, start: int, command: Simple, delimiter: str) -> int:
    end = start
    while end < len(text):
        line_end = text.find("\n", end) + 1 or len(text)
        if text[end:line_end].strip() == delimiter:
            command.here_document = text[start:end]
            return line_end
        end = line_end
    command.here_document = text[start:]
    return end


def program_and_arguments(words: list[str]) -> tuple[str, list[str]]:
    """Look past whatever only starts the program: `CI=1 timeout 60 uv run python -m pytest` is pytest."""
    at = 0
    while at < len(words):
        name = words[at].rpartition("/")[2].removesuffix(".exe")
        following = words[at + 1] if at + 1 < len(words) else ""
        if _ASSIGNMENT.match(words[at]) or _PREFIXES.fullmatch(name):
            at += 1
        elif _LAUNCHERS.fullmatch(f"{name} {following}") or (_PYTHON.fullmatch(name) and following == "-m"):
            at += 2
        elif at and (words[at].startswith("-") or name[:1].isdigit()):
            at += 2 if words[at] in ("-n", "-p", "--name", "--with") else 1
        else:
            return "python" if _PYTHON.fullmatch(name) else name, words[at + 1 :]
    return "", []
