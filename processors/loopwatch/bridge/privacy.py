# ruff: noqa: PTH111, PTH112, PTH113, PTH207
"""Makes a record fit to leave the machine: masked, bounded in size, and free of private files' content.

Whether a result quotes a private file is judged by what the call names. What a program reads of its own
accord cannot be known, and is only masked. Any word may be tried as a path, and `pathlib` raises on some.
"""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from itertools import islice, pairwise
from pathlib import Path

import orjson

from loopwatch import toolchains
from loopwatch.analysis import shell
from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.secrets import MAX_KNOWN, mask_secrets, secret_values
from loopwatch.bridge.files import MAX_FILE_BYTES
from loopwatch.bridge.workspace import Workspace, is_env_file
from loopwatch.events.json_codec import Json

MAX_TEXT_CHARS = 128 * 1024
_CONTENTS = ("content_before", "content_after")
_TEXTS = ("old_string", "new_string", "command", "text", "input", "output", "error")

# Each costs a run of git. A call that names more is withheld unseen.
_MAX_FILES = 20
_MAX_WORDS = 500
_PRINTERS = re.compile(
    r"[zb]?cat|head|tail|less|more|nl|tac|bat|sed|g?awk|[efz]?grep|rg|ag|ack|cut|sort|uniq|diff|jq|yq|tr|rev|dd"
    r"|fold|paste|column|comm|strings|xxd|od|hexdump|base64|iconv|xmllint|type|gc|Get-Content|Select-String"
    r"|done|git (?:show|diff|blame|grep)"
)
_LOADS_VARIABLES = re.compile(r"\b(export|env|eval) +\"?\$\([^()]*\)")
_SUBSTITUTION = re.compile(r"\$\(([^()]*+)|`([^`]*+)`")
_BRACES = re.compile(r"\{[^{},]*+,[^{}]*+\}")
_GIVES_PATTERN = re.compile(r"-e.|--(?:regexp|expression)=")
_SEARCHES_FOLDERS = frozenset({"rg", "ag", "ack"})
_TAKE_PATTERN = _SEARCHES_FOLDERS | {"grep", "egrep", "fgrep", "zgrep", "sed", "awk", "gawk", "jq", "yq"}
# By program, the options with which it reads files that the command does not name.
_READS_UNNAMED = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "diff"), re.compile(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive")),
    **dict.fromkeys(_SEARCHES_FOLDERS, re.compile(r"-u+|--hidden|--no-ignore.*|--unrestricted")),
    "git grep": re.compile("--no-index|--no-exclude-standard"),
    "git diff": re.compile("--no-index"),
    "find": re.compile("-exec(?:dir)?"),
}
_INLINE_SCRIPT = re.compile(r"-[a-z]{0,2}[cepr]|--eval")
# Their arguments are what they write.
_TYPES_TEXT = ("echo", "printf", "sed", "perl")
_TYPED_TEXT = re.compile(
    rf"""\b({"|".join(_TYPES_TEXT)}) ((?:'[^']*+'?|"(?:[^"\\]|\\.)*+"?|\\.|[^'"\\;&|<>\n])++)""", re.DOTALL
)
_PATH_ARGUMENT = re.compile("path|file", re.IGNORECASE)
PATH_WORD = re.compile(r"[\w@+~./-]+")


class Masker:
    """It remembers the secrets in one workspace's files, as a test may print one without its name."""

    def __init__(self) -> None:
        self._known: list[str] = []

    def learn_env_files(self, folder: Path) -> None:
        with contextlib.suppress(OSError):
            for file in folder.glob("*.env*"):
                if is_env_file(file.name) and file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                    self._learn(file.read_text(errors="replace"))

    def _learn(self, text: str) -> bool:
        """Return whether it holds a secret."""
        found = secret_values(text)
        self._known = list(dict.fromkeys(found + self._known))[:MAX_KNOWN]
        return bool(found)

    def masked(self, record: Json) -> Json:
        record = dict(record)
        if "proposed" in record:
            record["proposed"] = self.masked(record["proposed"])
        for name in _CONTENTS:
            if record.get(name) and self._learn(record[name]):
                record[name] = mask_secrets(record[name])
        if not isinstance(record.get("input"), str | None):
            record["input"] = orjson.dumps(
                self._masked_values(record["input"]), option=orjson.OPT_SORT_KEYS
            ).decode()
        for name in _TEXTS:
            if text := record.get(name):
                record[name] = shortened(self.masked_text(text), MAX_TEXT_CHARS)
        return record

    def masked_text(self, text: str) -> str:
        return mask_secrets(text, sorted(self._known, key=len, reverse=True))

    def _masked_values(self, value: object) -> object:
        """JSON's escapes would hide the quotes and line ends that secrets are recognised by."""
        if isinstance(value, dict):
            return {key: self._masked_values(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked_values(item) for item in value]
        return self.masked_text(value) if isinstance(value, str) else value


def cut_before_masking(record: Json) -> Json:
    """Bounds the work on a huge text. The last cut, after masking, also removes a secret that this splits."""
    texts = {name: text for name in _TEXTS if isinstance(text := record.get(name), str)}
    return record | {name: shortened(text, 4 * MAX_TEXT_CHARS) for name, text in texts.items()}


def shortened(text: str, limit: int) -> str:
    """Tools put what matters at the start or at the end."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-(limit // 2 - 5) :]}"


def without_private_files(record: Json, workspace: Workspace, cwd: Path, quotes_files: bool) -> Json:
    """`cwd` is where the call ran. With `quotes_files` its result may hold any file, and is withheld."""
    if "proposed" in record:
        return record | {"proposed": without_private_files(record["proposed"], workspace, cwd, False)}
    withheld = ["output", "error"] if quotes_files else []
    if command := record.get("command"):
        steps = shell.steps(_LOADS_VARIABLES.sub(r"\1", command))
        written = {name for step in steps for name in _written(step)}
        folders = folders_of(steps, cwd, workspace.root)
        has_result = record.get("output") or record.get("error")
        if has_result and _prints_private_file(steps, written, workspace, folders):
            withheld = ["output", "error"]
        # The list opens with `cwd` and the root, and each `cd` adds where it leads from those two.
        target = folders[-2]
        record = record | {"command": _without_private_writes(command, steps, workspace, target)}
    elif "file_path" not in record and _names_private_file(record.get("input"), workspace, cwd, quotes_files):
        withheld = ["input", "output", "error"]
    return record | {name: _digest(record[name]) for name in withheld if record.get(name)}


def folders_of(steps: list[shell.Step], cwd: Path, root: Path) -> list[Path]:
    """Where a command's paths may start. A hook may state the folder before the command or after it."""
    folders = [cwd, root]
    for step in steps:
        if step.program in ("cd", "pushd") and step.arguments:
            folders = [*folders[:8], *(folder / _expanded(step.arguments[-1]) for folder in folders[-2:])]
    return folders


def _written(step: shell.Step) -> list[str]:
    return step.redirects + (step.arguments if step.program == "tee" or step.edits_in_place else [])


def _without_private_writes(command: str, steps: list[shell.Step], workspace: Workspace, cwd: Path) -> str:
    """A command holds the content of a file that it writes from its own text."""

    @cache
    def is_private(name: str) -> bool:
        is_past_limit = is_private.cache_info().currsize >= _MAX_FILES
        return not name.startswith("/dev/") and (is_past_limit or not workspace.admit(cwd / _expanded(name)))

    types_private_text = False
    for step, following in zip(steps, [*steps[1:], shell.Step()], strict=False):
        targets = _written(step) + (_written(following) if step.ending == "|" else [])
        if step.edits_in_place:
            targets = [name for name in targets if os.path.isfile(cwd / _expanded(name))]
        if step.here_document and step.program in ("cat", "tee") and any(map(is_private, targets)):
            command = command.replace(f"\n{step.here_document}", f"\n{_digest(step.here_document)}\n")
        elif step.program in _TYPES_TEXT and any(map(is_private, targets)):
            types_private_text = True
    if types_private_text:
        return _TYPED_TEXT.sub(lambda typed: f"{typed[1]} '{_digest(typed[2])}' ", command)
    return command


def _prints_private_file(
    steps: list[shell.Step], written: set[str], workspace: Workspace, folders: list[Path]
) -> bool:
    printed: list[str] = []
    in_scripts: list[str] = []
    echoed = " ".join(word for step in steps if step.program in ("echo", "printf") for word in step.arguments)
    substituted = shell.steps("\n".join(map("".join, _SUBSTITUTION.findall(echoed))))
    for previous, step in pairwise([shell.Step(), *steps, *substituted]):
        program, arguments = _program_of(step)
        if program in _READS_UNNAMED and any(map(_READS_UNNAMED[program].fullmatch, arguments)):
            return True
        if _PRINTERS.fullmatch(program) and _written(step) == step.redirects:
            # The first word of these is a pattern or a script.
            has_pattern = program in _TAKE_PATTERN and not any(map(_GIVES_PATTERN.match, arguments))
            names = [word for word in arguments if not word.startswith("-")][has_pattern:]
            # A log that the command writes and then shows is its own output.
            names = [name.removeprefix("if=") for name in names if name not in written or _has_env_name(name)]
            # Only the shell knows which files these stand for.
            is_computed = any(_expanded(name).startswith(("$", "`")) for name in names)
            if is_computed or "xargs" in step.words or step.ending == "{":
                return True
            searches = program in _SEARCHES_FOLDERS and (names or previous.ending != "|")
            if searches and _any_is_private_folder(names or ["."], workspace, folders):
                return True
            printed += names
        elif toolchains.INTERPRETER.fullmatch(program) or program == "perl":
            scripts = [word for flag, word in pairwise(arguments) if _INLINE_SCRIPT.fullmatch(flag)]
            in_scripts += PATH_WORD.findall(" ".join([*scripts, step.here_document]))
    return any(map(_has_env_name, printed)) or _any_is_private(printed + in_scripts, workspace, folders)


def _program_of(step: shell.Step) -> tuple[str, list[str]]:
    """For git that includes its verb, which may follow options."""
    if step.program != "git":
        return step.program, step.arguments
    for at, (before, word) in enumerate(pairwise(["", *step.arguments])):
        if not word.startswith("-") and before not in ("-C", "-c"):
            return f"git {word}", step.arguments[at + 1 :]
    return "git", []


def _any_is_private_folder(names: list[str], workspace: Workspace, folders: list[Path]) -> bool:
    """A search skips what is ignored, unless it starts there."""
    places = {os.path.realpath(folder / _expanded(name)) for name in names[:_MAX_WORDS] for folder in folders}
    found = [place for place in places if os.path.isdir(place) and place != str(workspace.root)]
    return len(found) > _MAX_FILES or not all(map(workspace.admit, found))


def _names_private_file(arguments: object, workspace: Workspace, cwd: Path, is_unknown_tool: bool) -> bool:
    """A tool that is not known may name its file in any argument, or inside a command."""
    texts = list(islice(_texts(arguments, ""), _MAX_WORDS))
    paths = [text.removeprefix("file://") for name, text in texts if _PATH_ARGUMENT.search(name)]
    if is_unknown_tool:
        paths += [word for _, text in texts for word in PATH_WORD.findall(text[:MAX_TEXT_CHARS])]
    return any(map(_has_env_name, paths)) or _any_is_private(paths, workspace, [cwd, workspace.root])


def _texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, with the name that it stands under."""
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, one) for one in value):
            yield from _texts(item, key)


def _any_is_private(names: list[str], workspace: Workspace, folders: list[Path]) -> bool:
    files = set(islice(named_files(names, folders), _MAX_FILES + 1))
    return len(files) > _MAX_FILES or not all(map(workspace.admit, files))


def named_files(names: list[str], folders: list[Path]) -> Iterator[str]:
    """The files that a shell in any of these folders could take the names for, each once."""
    seen = set()
    for name in list(dict.fromkeys(names))[:_MAX_WORDS]:
        expanded = _expanded(name)
        pattern = _BRACES.sub("*", expanded)
        for folder in dict.fromkeys(folders):
            for match in (expanded, *islice(glob.iglob(pattern, root_dir=folder), _MAX_WORDS)):
                file = str(folder / match)
                if file not in seen and os.path.isfile(file):
                    seen.add(file)
                    yield file


def _expanded(name: str) -> str:
    return os.path.expanduser(re.sub(r"^\$\{?HOME\b\}?", "~", name.replace("\0", "")))


def _has_env_name(path: str) -> bool:
    return is_env_file(re.split("[/:]", path)[-1].rstrip("*"))


def _digest(value: object) -> str:
    """Enough to tell whether a repeated call has a new result."""
    text = value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    return f"[withheld {blake2b(stable_text(text).encode(), digest_size=8).hexdigest()}]"
