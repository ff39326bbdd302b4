"""Code as it may be quoted. Every quote is cut from masked lines, so no part of a secret is shown."""

import re
from collections.abc import Collection, Sequence
from operator import attrgetter

from loopwatch.analysis.changes.comparison import Version
from loopwatch.analysis.changes.tokens import CLOSERS, CONSTANTS, OPENERS, Statement, Token
from loopwatch.analysis.quoting import MAX_QUOTE_CHARS, common_ends
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.languages import Language

_MAX_QUOTED_TOKENS = 400
# Lines are masked a block at a time, with enough round them to see where a private key begins and ends.
_BLOCK_LINES = 128
_BLANKS = re.compile(r"…(?:(?:\.|, |->)…|\((?:…(?:, …)*)?\))+")


class MaskedSource:
    """One version of a file, as it may be shown."""

    def __init__(self, version: Version, secrets: Sequence[str], language: Language | None) -> None:
        self._lines = version.lines
        self._read = set(version.excerpt)
        self._secrets = secrets
        self._has_end = language is not None and language.definitions.closer == "end"
        self._blocks: dict[int, list[str]] = {}

    def line(self, index: int) -> str:
        block = index // _BLOCK_LINES
        start = max(block - 1, 0) * _BLOCK_LINES
        if block not in self._blocks:
            text = "\n".join(self._lines[start : (block + 2) * _BLOCK_LINES])
            self._blocks[block] = mask_secrets(text, self._secrets).split("\n")
        return self._blocks[block][index - start]

    def text(self, tokens: Sequence[Token]) -> str:
        """The tokens on one line, spaced as they were written."""
        runs: list[list[Token]] = []
        for token in tokens[:_MAX_QUOTED_TOKENS]:
            if runs and self._follows(runs[-1][-1], token):
                runs[-1].append(token)
            else:
                runs.append([token])
        text, last = "", None
        for run in runs:
            first = run[0]
            if last:
                is_new_line = self._has_end and (
                    last.statement is not first.statement or first.filler == "block"
                )
                text += (
                    " … "
                    if self._skips_code(last, first)
                    else "; "
                    if is_new_line and last.kind != "comment"
                    else _separator(last, first)
                )
            last = run[-1]
            text += self._cut(first.line, first.column, last.column + len(last.text))
        return text + "…" * (len(tokens) > _MAX_QUOTED_TOKENS)

    def block(self, statement: Statement) -> str:
        """A statement with its body, on one line."""
        if not statement.children:
            return self.text(statement.code)
        tokens = [
            token for each in statement.descendants() for token in each.tokens if token.filler != "comma"
        ]
        return self.text(sorted(tokens, key=attrgetter("line", "column")))

    def brief(self, statement: Statement) -> str:
        """With its body if that fits in a quote."""
        block = self.block(statement)
        return block if len(block) <= MAX_QUOTE_CHARS or not statement.children else self.text(statement.code)

    def outline(self, tokens: Sequence[Token], shown: Collection[Token] = ()) -> str:
        """Like `text`, with `…` for the names and values not in `shown`; with none, those not called."""
        tokens = tokens[:_MAX_QUOTED_TOKENS]
        text = ""
        for index, token in enumerate(tokens):
            previous = tokens[index - 1]
            if index and (previous.line, previous.column + len(previous.text)) != (token.line, token.column):
                text += " " * (previous.text not in OPENERS and token.text not in CLOSERS)
            is_called = not shown and index + 1 < len(tokens) and tokens[index + 1].text == "("
            is_operand = token.kind in ("name", "string", "number") and token.text not in CONSTANTS
            text += "…" if is_operand and not is_called and token not in shown else self.text([token])
        return _BLANKS.sub("…", text)

    def _skips_code(self, left: Token, right: Token) -> bool:
        """Whether code between the two was left out of the excerpt."""
        unread = (self._lines[at].strip() for at in range(left.line + 1, right.line) if at not in self._read)
        return any(line and not line.startswith(("#", "//")) for line in unread)

    def _follows(self, left: Token, right: Token) -> bool:
        between = self._lines[left.line][left.column + len(left.text) : right.column]
        return left.line == right.line and left.column < right.column and not between.strip()

    def _cut(self, index: int, start: int, end: int) -> str:
        plain, masked = self._lines[index], self.line(index)
        if plain == masked:
            return plain[start:end]
        head, tail = common_ends(plain, masked)
        resumes = len(plain) - tail
        hidden = masked[head : len(masked) - tail] if start < resumes and end > head else ""
        return plain[start : min(end, head)] + hidden + plain[max(start, resumes) : end]


def _separator(left: Token, right: Token) -> str:
    if left.text == "{" and right.text == "}" and left.filler:
        return " … " if left.statement.children else ""
    if left.text == "{" and left.statement is not right.statement:
        return " "
    if left.filler == "block" or right.filler == "block":
        return " "
    if left.statement is not right.statement and left.kind != "comment":
        return (
            " "
            if (left is left.statement.tokens[-1] and left.statement.children) or left.text in ";,"
            else "; "
        )
    return "" if left.text in OPENERS or right.text in CLOSERS or right.text == "." else " "
