"""Measures scope analysis: how often it is right on broken real source, and its cost on awkward files.

    python -m benchmarks.scope [--show] FOLDER...

One bracket, quote, colon or semicolon is deleted from a line inside a function. The answer is right
if it names the function that held the line before, with both ends within a line.
"""

import argparse
import random
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Parser

from loopwatch.analysis.causes import Clue, causes_among
from loopwatch.analysis.scope import Region, enclosing_regions
from loopwatch.languages import LANGUAGES, Language, language_of

FILES_PER_LANGUAGE = 150
FAULTS_PER_FILE = 3
FUNCTION = "def total_{0}(rows):\n    return sum(price_of(row) for row in rows)\n\n"
AWKWARD: dict[str, tuple[str, str]] = {
    "2,000 lines": ("python", "".join(map(FUNCTION.format, range(667)))),
    "10,000 lines": ("python", "".join(map(FUNCTION.format, range(3333)))),
    "2 MB": ("python", "".join(map(FUNCTION.format, range(30_000)))),
    "minified": ("javascript", "function a(b){return b+1};" * 70_000),
    "nested 20,000 deep": ("javascript", "f(()=>{\n" * 20_000),
    "open brackets": ("cpp", "a<b<(\n" * 30_000),
    "misplaced operators": ("python", ":-\n" * 50_000),
    "unclosed comments": ("go", "/* a\n" * 30_000),
    "noise": ("tsx", "".join(random.Random(0).choices("(){}[]<>;=/'\"` ab\n", k=150_000))),
}


def sources(folders: list[Path]) -> dict[Language, list[str]]:
    paths = sorted(path for folder in folders for path in folder.rglob("*.*") if language_of(path.name))
    random.Random(0).shuffle(paths)
    chosen: dict[Language, list[str]] = defaultdict(list)
    for path in paths:
        language = language_of(path.name)
        if language and len(chosen[language]) < FILES_PER_LANGUAGE and 1500 < path.stat().st_size < 60_000:
            text = path.read_text(errors="replace")
            if not Parser(language.grammar).parse(text.encode()).root_node.has_error:
                chosen[language].append(text)
    return chosen


def named_function(source: str, language: Language, line: int) -> Region | None:
    return next(
        (r for r in enclosing_regions(source, language, line) if r.level == "method" and r.name), None
    )


def trials(source: str, language: Language) -> Iterator[tuple[Region, Region | None, str]]:
    marks = [match.start() for match in re.finditer(r"[(){}:;\"]", source)]
    faults = FAULTS_PER_FILE
    for at in random.Random(0).sample(marks, min(len(marks), 20)):
        line, broken = source.count("\n", 0, at) + 1, source[:at] + source[at + 1 :]
        expected = named_function(source, language, line)
        if faults and expected and Parser(language.grammar).parse(broken.encode()).root_node.has_error:
            faults -= 1
            yield (
                expected,
                named_function(broken, language, line),
                f"{line}: {broken.split(chr(10))[line - 1]}",
            )


def is_right(expected: Region, found: Region | None) -> bool:
    if found is None or found.name != expected.name:
        return False
    return abs(found.start_line - expected.start_line) <= 1 and abs(found.end_line - expected.end_line) <= 1


def cost_ms(language: Language, source: str, others: list[tuple[str, str]]) -> float:
    start = time.process_time()
    enclosing_regions(source, language, 2)
    clue = Clue("name 'price_of' is not defined", [("", 2)])
    causes_among(clue, [("", source), *others], language=language.name)
    return (time.process_time() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--show", action="store_true", help="print each wrong answer")
    arguments = parser.parse_args()
    for language, texts in sources(arguments.folders).items():
        results = [trial for text in texts for trial in trials(text, language)]
        wrong = [trial for trial in results if not is_right(*trial[:2])]
        print(f"{language.name}: {len(results) - len(wrong)} of {len(results)} right")
        for trial in wrong if arguments.show else []:
            print("  ", *trial)
    cost_ms(LANGUAGES["python"], FUNCTION, [])
    for name, (spelling, source) in AWKWARD.items():
        print(f"{name}: {cost_ms(LANGUAGES[spelling], source, []):.0f} ms")
    others = [(f"m{n}.py", f"# {n}\n" + FUNCTION.format(n) * 250) for n in range(500)]
    print(f"500 other files of 17 KB: {cost_ms(LANGUAGES['python'], FUNCTION.format(0), others):.0f} ms")


if __name__ == "__main__":
    main()
