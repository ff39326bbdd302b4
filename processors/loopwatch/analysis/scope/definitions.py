"""What an outline of a file is made of."""

from typing import Literal, NamedTuple

Kind = Literal["function", "class", "value", "import"]

MAX_NAME_CHARS = 80


class Definition(NamedTuple):
    """Lines count from 1 and include both ends."""

    kind: Kind
    name: str | None
    start_line: int
    end_line: int
    # The type that it belongs to, by nesting, by a Go receiver or by a C++ qualifier.
    owner: str | None = None

    def holds(self, line: int) -> bool:
        return self.start_line <= line <= self.end_line
