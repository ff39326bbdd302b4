"""Looking for many fixed strings at once, to learn which slower rules a text needs."""

from collections.abc import Iterable

from ahocorasick_rs import AhoCorasick, Implementation

# The library lists every occurrence, so a long text is searched in pieces to bound the memory.
PIECE_CHARS = 100_000


class Cues:
    """One pass over the text finds them all, in the time that `in` takes for three or four."""

    def __init__(self, cues: Iterable[str]) -> None:
        distinct = list(dict.fromkeys(cues))
        automaton = AhoCorasick(distinct, store_patterns=True, implementation=Implementation.DFA)
        self._find = automaton.find_matches_as_strings
        self._step = PIECE_CHARS - max(map(len, distinct))

    def found_in(self, text: str) -> set[str]:
        if len(text) > PIECE_CHARS:
            pieces = (text[at : at + PIECE_CHARS] for at in range(0, len(text), self._step))
            return {cue for piece in pieces for cue in self.found_in(piece)}
        try:
            return set(self._find(text, overlapping=True))
        except UnicodeEncodeError:
            # The library takes only whole characters.
            return self.found_in(text.encode(errors="replace").decode())
