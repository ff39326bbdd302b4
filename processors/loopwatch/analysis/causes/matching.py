"""Evidence from words: BM25 of the test's name and code, the error and the output against each unit."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from loopwatch.analysis.causes.evidence import Evidence, Site
from loopwatch.analysis.causes.navigation import Navigator
from loopwatch.analysis.causes.symptoms import Clue
from loopwatch.analysis.causes.units import Unit, spelt_words, words_of
from loopwatch.analysis.secrets import mask_secrets

_MAX_WORDS = 60
_MAX_OUTPUT_CHARS = 6000
_MAX_TEST_LINES = 80
_MAX_SIBLING_TESTS = 150
# BM25's usual constants, and about as many words as a function has.
_K1, _B, _USUAL_WORDS = 1.2, 0.75, 80
_EMPTY_WORDS = frozenset(
    words_of(
        "test tests self this the and or of to in is it be an as at on for with when then should if else"
        " def func const let var new return assert assertion expect expected received equal got want error"
        " failed true false none null nil not but"
        " that its are was were has have been will can does from into than after while which there their"
        " please left right foo bar baz"
        " public private static void final mut fn pub errorf fatalf err elif py go js ts rs java"
        " issue see would len isinstance fmt case passed raised python"
    )
)
# A word that more than a third of all units hold is no reason to give.
_TELLING_RARITY = -math.log(1 / 3)
_MAX_WORDED_LINES = 300
_MIN_WORDING_CHARS = 10
_STRING = re.compile(r"""'.*?'|".*?"|`.*?`""")
_PLACEHOLDER = re.compile(r"%[\d.#+]*\w|[$#]?\{[^{}]*\}|\\.")
_SOURCES = {"title": "the test's name", "error": "the error", "test": "the test", "output": "the output"}


class Query:
    """The words of a failure, by where they come from, each weighted by how rare it is."""

    def __init__(
        self, navigator: Navigator, clues: Sequence[Clue], tests: Sequence[Site], output: str
    ) -> None:
        self._navigator = navigator
        self._rarity = cache(self._rarity_in_code)
        self._spellings = cache(self._spellings_in)
        self._texts = {
            "title": "\n".join((clue.test or "").partition("[")[0].rpartition("::")[2] for clue in clues),
            "error": "\n".join(clue.message for clue in clues),
            "test": "\n".join(map(_text_up_to_failure, tests)),
            "output": output[: _MAX_OUTPUT_CHARS // 2]
            + output[_MAX_OUTPUT_CHARS // 2 :][-_MAX_OUTPUT_CHARS // 2 :],
        }
        self._sequences = {source: words_of(text) for source, text in self._texts.items()}
        siblings = [u for test in tests[:1] for u in test.file.units][:_MAX_SIBLING_TESTS]
        in_tests = Counter(word for unit in siblings for word in set(unit.words.split()))
        self._weights: dict[str, dict[str, float]] = {}
        for source, sequence in self._sequences.items():
            counts = Counter(word for word in sequence if word not in _EMPTY_WORDS)
            # Words that the passing tests use as well say little about this one.
            weights = {
                word: (1 + math.log(count) / 2) * (1 - 0.8 * math.sqrt(in_tests[word] / (len(siblings) + 1)))
                for word, count in counts.items()
            }
            chosen = sorted(weights, key=lambda word: -weights[word])[:_MAX_WORDS]
            self._weights[source] = {word: weights[word] * self._rarity(word) for word in chosen}
        self._best: dict[str, float] = {}
        self._holders = {source: Counter[tuple[str, str]]() for source in ("error", "test")}
        self.weights: Counter[str] = Counter()
        for weights in self._weights.values():
            self.weights.update(weights)

    def found(self) -> Iterator[Unit]:
        words = [word for word, weight in self.weights.most_common() if weight]
        return map(self._navigator.unit, self._navigator.codebase.search(words))

    def add_matches(self, units: Sequence[Unit], evidence: Evidence) -> None:
        """Each score is given as a share of the best, unless even the best is poor."""
        if not units:
            return
        sequences = [unit.words.split() for unit in units]
        counts = [Counter(sequence) for sequence in sequences]
        names = [set(words_of(unit.name)) for unit in units]
        damping = [_K1 * (1 - _B + _B * len(sequence) / _USUAL_WORDS) for sequence in sequences]
        for source, weights in self._weights.items():
            if not weights:
                continue
            in_text = [
                sum(weights[w] * count[w] * (_K1 + 1) / (count[w] + k) for w in weights if w in count)
                for count, k in zip(counts, damping, strict=True)
            ]
            in_name = [
                sum(weights[w] for w in sorted(name) if w in weights) / (len(name) or 1) ** 0.5
                for name in names
            ]
            self._add_shares(evidence, f"{source}_in_text", units, in_text, 6)
            self._add_shares(evidence, f"{source}_in_name", units, in_name, 3)
        owners = [sum(self.weights[word] for word in words_of(unit.owner or "")) for unit in units]
        self._add_shares(evidence, "in_owner", units, owners, 6)
        for source, holders in self._holders.items():
            pairs = set(pairwise(self._sequences[source])) | set(pairwise(self._sequences["title"]))
            pairs = {pair for pair in pairs if not _EMPTY_WORDS.issuperset(pair)}
            shared = [sorted(pairs.intersection(pairwise(sequence))) for sequence in sequences]
            holders.update(pair for each in shared for pair in each)
            scores = [sum(holders[pair] ** -0.5 for pair in each) for each in shared]
            self._add_shares(evidence, f"{source}_phrases", units, scores, 1.5)
        for unit in units:
            if evidence.strength(unit, "error_phrases"):
                self._add_wording(unit, evidence)

    def _add_wording(self, unit: Unit, evidence: Evidence) -> None:
        """The code that words a message is often the code that decides on it."""
        lines = self._navigator.file(unit.path).lines[unit.start_line - 1 : unit.end_line][:_MAX_WORDED_LINES]
        for number, line in enumerate(lines, unit.start_line):
            for text in _STRING.findall(line[:400]):
                for part in _PLACEHOLDER.split(text[1:-1]):
                    if (
                        part.count(" ") > 1
                        and len(part) > _MIN_WORDING_CHARS
                        and part in self._texts["error"]
                    ):
                        why = f"its line {number} holds words of the error"
                        evidence.add(unit, "words_error", min(len(part) / 25, 1), why, number)

    def _add_shares(
        self, evidence: Evidence, kind: str, units: Sequence[Unit], scores: Sequence[float], fair: float
    ) -> None:
        best = self._best[kind] = max([self._best.get(kind, fair), *scores])
        for unit, score in zip(units, scores, strict=True):
            evidence.add(unit, kind, score / best)

    def why(self, unit: Unit) -> str:
        """Name the rarest words that the unit shares with one part of the failure, as spelt there."""
        own = set(unit.words.split())
        shared = {
            source: sorted(
                (w for w in weights if w in own and len(w) > 2 and self._rarity(w) > _TELLING_RARITY),
                key=lambda word: -weights[word],
            )[:3]
            for source, weights in self._weights.items()
        }
        worth = {
            source: sum(self._weights[source][word] for word in words) for source, words in shared.items()
        }
        source = max(worth, key=lambda source: worth[source] / (2 if source == "output" else 1))
        spellings = self._spellings(source)
        listed = [f"`{spellings[word]}`" for word in shared[source] if word in spellings]
        plural = "s" * (len(listed) > 1)
        return f"it shares the word{plural} {', '.join(listed)} with {_SOURCES[source]}" if listed else ""

    def _spellings_in(self, source: str) -> dict[str, str]:
        """A part of a secret is not a word to name."""
        text = mask_secrets(self._texts[source])
        return dict(zip(words_of(text), map(str.lower, spelt_words(text)), strict=True))

    def _rarity_in_code(self, word: str) -> float:
        share = self._navigator.codebase.share_with(word)
        return share and -math.log(max(share, 0.001))


def _text_up_to_failure(test: Site) -> str:
    first = max(test.unit.start_line, test.line - _MAX_TEST_LINES)
    lines = test.file.lines[first - 1 : test.line + test.statement.count("\n") - 1]
    # The last lines before the failure count twice.
    return "\n".join(line[:400] for line in lines + lines[-3:])
