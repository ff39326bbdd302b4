"""Looks for text that is slow to read or that crashes a reader. Seeded, and bounded to a few minutes.

python -m benchmarks.fuzz [patterns] [files] [outputs] [--seed N] [--only TEXT]

patterns  Pumps every regular expression of the package with repeated pieces of its own matches. Many are only
          given short texts, so each text that is slow for one is then sent in every field of an event.
files     Sends deeply nested and damaged source of every language through scope and corrections.
outputs   Sends damaged copies of the recorded tool outputs as outputs, commands and prompts.

Each case runs in a child process, so that a crash or an endless loop in native code is reported too.
"""

import argparse
import importlib
import inspect
import json
import os
import pkgutil
import random
import re
import signal
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

TESTS = Path(__file__).parents[1] / "tests"
PUMPED_CHARS = 2_000
MAX_SEARCH_S = 0.002
SENT_CHARS = 100_000
MAX_CASE_S = 5
# Each is repeated inside itself, up to and past the sizes at which the grammars' buffers are full.
OPENERS = [
    'f"{',
    '"#{',
    '$"{',
    '"${',
    "`${",
    '"{$a[',
    "<<A\n#{",
    "<<A,",
    "<<<A\n",
    "/*",
    "(",
    "{\n",
    "<a>{",
    "a<",
    "A",
    "#",
]
DEPTHS = [100, 101, 203, 204, 255, 256, 257, 511, 512, 1018, 1019, 1020, 5000]
PIECES = [
    *OPENERS,
    *"\"'`\\\n\r\t\0@$)]}:;é😀",
    '"""',
    "\n@",
    "\\\n",
    "*/",
    "?>",
    "=begin\n",
    "%w(",
    'R"(',
    'r#"',
]

Case = tuple[str, Callable[[], object]]
# Where each pattern was compiled.
PATTERNS: dict[re.Pattern[Any], str] = {}
# The methods by which each was seen to be used.
USES: defaultdict[re.Pattern[Any], set[str]] = defaultdict(set)


def record_patterns() -> None:
    """Must run before the package is imported."""
    compile_pattern = re._compile  # type: ignore[attr-defined]

    def recording(pattern: Any, flags: int) -> Any:
        compiled, caller = compile_pattern(pattern, flags), sys._getframe(2)
        if "/loopwatch/" in (path := caller.f_code.co_filename):
            PATTERNS.setdefault(compiled, f"{path.rpartition('/loopwatch/')[2]}:{caller.f_lineno}")
            USES[compiled] |= {sys._getframe(1).f_code.co_name} - {"compile"}
        return compiled

    re._compile = recording  # type: ignore[attr-defined]


def record_use(_: object, event: str, function: Any) -> None:
    if event == "c_call" and isinstance(pattern := getattr(function, "__self__", None), re.Pattern):
        USES[pattern].add(function.__name__)


def record_named_uses(module: ModuleType) -> None:
    source = inspect.getsource(module)
    for name, value in vars(module).items():
        if isinstance(value, re.Pattern):
            USES[value].update(re.findall(rf"\b{name}\.(\w+)", source))


def sample(tree: Any, rng: random.Random) -> str:
    """Return a text that roughly matches a parsed regular expression."""
    text = ""
    for operation, value in tree:
        match str(operation):
            case "LITERAL":
                text += chr(value)
            case "RANGE":
                text += chr(rng.choice(value))
            case "CATEGORY":
                text += {"DIGIT": "1", "SPACE": rng.choice("  \n"), "WORD": rng.choice("aA1_")}.get(
                    str(value)[9:], "a"
                )
            case "IN" if str(value[0][0]) != "NEGATE":
                text += sample([rng.choice(value)], rng)
            case "IN" | "ANY" | "NOT_LITERAL":
                text += rng.choice("aaA1 .:(=-/")
            case "BRANCH":
                text += sample(rng.choice(value[1]), rng)
            case "SUBPATTERN":
                text += sample(value[-1], rng)
            case "ATOMIC_GROUP":
                text += sample(value, rng)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                count = min(value[0] + rng.choice((0, 1, 1, 2)), value[1])
                text += "".join(sample(value[2], rng) for _ in range(count))
    return text


def search_s(pattern: re.Pattern[Any], text: str) -> float:
    subject = text.encode() if isinstance(pattern.pattern, bytes) else text
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.5)
    with suppress(KeyboardInterrupt):
        is_anchored = USES[pattern] and USES[pattern] <= {"match", "fullmatch"}
        pattern.match(subject) if is_anchored else pattern.findall(subject)
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start


def pumped(head: str, piece: str, chars: int) -> str:
    return head + piece * (chars // len(piece)) + "\x01"


def slowest_pump(pattern: re.Pattern[Any], rng: random.Random) -> tuple[str, str] | None:
    """Return a head and a piece whose repetition is slow, because it is rescanned to its end or far ahead."""
    tree = re._parser.parse(pattern.pattern, pattern.flags)  # type: ignore[attr-defined]
    for _ in range(30 + min(len(pattern.pattern), 400)):
        text = sample(tree, rng) or "a"
        start = rng.choice((0, rng.randrange(len(text))))
        head, piece = text[:start], text[start : start + rng.choice((1, 2, rng.randint(1, len(text))))]
        # Twice, since one slow search may be the machine's fault.
        if all(search_s(pattern, pumped(head, piece, PUMPED_CHARS)) > MAX_SEARCH_S for _ in range(2)):
            return head, piece
    return None


def send(events: list[dict[str, Any]]) -> None:
    from benchmarks.hard_events import MAX_EVENT_S, costs_s

    if (cost_s := max(costs_s(events))) > MAX_EVENT_S:
        raise TimeoutError(f"{cost_s:.1f} s")


def pattern_cases(rng: random.Random) -> Iterator[Case]:
    from benchmarks.hard_events import changed_once, corrected, costs_s, failed, ran, said
    from loopwatch import __path__ as package
    from loopwatch.analysis.failures.reading import FALLBACKS
    from loopwatch.analysis.tokens import scanner
    from loopwatch.languages import LANGUAGES, formats
    from loopwatch.toolchains import READERS

    for module in pkgutil.walk_packages(package, "loopwatch."):
        record_named_uses(importlib.import_module(module.name))
    # Some patterns are compiled when they are first used.
    for reader in (*READERS, *FALLBACKS):
        USES[reader.opening].add("finditer")
    sys.setprofile(record_use)
    for path in sorted(TESTS.rglob("outputs/*.txt")):
        list(costs_s(ran("make test", path.read_text(errors="replace"))))
    for path in sorted(TESTS.glob("scenarios/*.jsonl")):
        list(costs_s([json.loads(line) for line in path.read_text().splitlines()[:12]]))
    suffixes: dict[str, str] = {}
    for suffix, dialect in formats.BY_SPELLING.items():
        suffixes |= {each.pattern: suffix for each in (scanner(dialect), dialect.comments_and_strings)}
    for language in LANGUAGES.values():
        suffix, dialect = language.spellings.split()[0], language.dialect
        list(costs_s(failed(f"a.{suffix}", "a(\n") + corrected(f"a.{suffix}", "a = 1\n", "b = (2\n")))
        own = [scanner(dialect).pattern, dialect.comments_and_strings.pattern, *language.definitions]
        suffixes |= {each: suffix for each in own if isinstance(each, str)}
    sys.setprofile(None)
    print(f"{len(PATTERNS)} patterns")
    for pattern, place in list(PATTERNS.items()):
        if pump := slowest_pump(pattern, rng):
            print(f"  slow alone: {place} {pattern.pattern[:60]!r} on {pump}", flush=True)
            file = f"a.{suffixes.get(pattern.pattern, 'py')}"
            for chars, lines in ((1_000, 500), (SENT_CHARS, 1)):
                text = (pumped(*pump, chars) + "\n") * lines
                fields = {
                    "output": ran("make test", text)[:1],
                    "command": ran(text)[:1],
                    "prompt": said(text),
                    "message": failed("a.py", "a = 1\n", 1, text),
                    "path": corrected(text[:4_000], "a = 1\n", "a = 2\n"),
                    "source": failed(file, text),
                    "change": changed_once(file, text)[:2],
                }
                for name, events in fields.items():
                    yield f"{place} {pump} in lines of {chars} as {name}", partial(send, events)


def damaged(text: str, rng: random.Random) -> str:
    for _ in range(rng.randint(1, 8)):
        at, length = rng.randint(0, len(text)), rng.choice((0, 1, 5, 50))
        piece = rng.choice([*PIECES, text[at : at + length] * rng.choice((2, 300)), str(rng.getrandbits(99))])
        text = text[:at] + piece + text[at + length :]
    return text[: rng.choice((SENT_CHARS, rng.randint(0, len(text))))]


def file_cases(rng: random.Random) -> Iterator[Case]:
    from benchmarks.hard_events import corrected, failed
    from loopwatch.analysis.outline import Outline
    from loopwatch.languages import LANGUAGES

    # By name, since the tests are not type-checked.
    files = pkgutil.resolve_name("tests.analysis.changes.cases:files")
    every_case = pkgutil.resolve_name("tests.analysis.changes.test_patterns:EVERY_CASE")
    for language in LANGUAGES.values():
        for opener in OPENERS:
            texts = [f"a = {head}{opener * depth}" + "\nb" * 50 for depth in DEPTHS for head in ("", "<<")]
            yield (
                f"{language.name} nested in {opener!r}",
                partial(list, map(Outline, texts, [language] * len(texts))),
            )
    for _, *case in every_case:
        path, before, after = files(*case)
        events = []
        for number in range(8):
            name, text = f"{number}/{path}", damaged(after, rng)
            events += corrected(name, before, text) + failed(name, text)
        yield f"damaged {path}: {after[-60:]!r}", partial(send, events)


def output_cases(rng: random.Random) -> Iterator[Case]:
    from benchmarks.hard_events import ran, said

    for path in sorted(TESTS.rglob("outputs/*.txt")):
        texts = [damaged(path.read_text(errors="replace"), rng) for _ in range(10)]
        events = [event for text in texts for event in ran("make test", text) + ran(text)[:1] + said(text)]
        yield f"damaged {path.name}", partial(send, events)


def holds(name: str, case: Callable[[], object]) -> bool:
    sys.stdout.flush()
    if not (child := os.fork()):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, MAX_CASE_S)
        try:
            case()
        except Exception as error:
            print(*traceback.format_exception(error.__cause__ or error)[-2:], end="", flush=True)
            os._exit(1)
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        print(f"FAILED {name}", signal.Signals(-status).name if status < 0 else "")
    return not status


def main() -> None:
    parts = {"patterns": pattern_cases, "files": file_cases, "outputs": output_cases}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases with this in their names")
    arguments = parser.parse_args()
    record_patterns()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    cases = (case for part in arguments.parts for case in parts[part](random.Random(arguments.seed)))
    results = [holds(name, case) for name, case in cases if arguments.only in name]
    print(f"{sum(results)} of {len(results)} cases held")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
