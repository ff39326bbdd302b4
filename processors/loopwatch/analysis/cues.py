"""Looking for many fixed strings at once, to learn which slower rules a text needs."""

from collections.abc import Iterable

from ahocorasick_rs import AhoCorasick, Implementation


class Cues:
    """One pass over the text finds them all, in the time that `in` takes for three or four."""

    def __init__(self, cues: Iterable[str]) -> None:
        automaton = AhoCorasick(dict.fromkeys(cues), store_patterns=True, implementation=Implementation.DFA)
        self._find = automaton.find_matches_as_strings

    def found_in(self, text: str) -> set[str]:
        try:
            return set(self._find(text, overlapping=True))
        except UnicodeEncodeError:
            # The library takes only whole characters.
            return self.found_in(text.encode(errors="replace").decode())
