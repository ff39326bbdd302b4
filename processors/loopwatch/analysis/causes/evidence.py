"""The evidence for each unit, as it is collected, and the failure's frames that it starts from."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from loopwatch.analysis.causes.symptoms import Symptoms, read_symptoms
from loopwatch.analysis.causes.units import SourceFile, Unit

_CONDITION = re.compile(r"[\s}]*(?:if|elif|else if|unless)\b.*[{:)]\s*$")


class Sign(NamedTuple):
    # From 0 to 1.
    strength: float
    # A clause about the unit that is true as it stands, or nothing. It holds only fixed words and names.
    why: str


class Evidence:
    def __init__(self) -> None:
        self.signs: defaultdict[Unit, dict[str, Sign]] = defaultdict(dict)
        # The line that matters most in a unit, where one is known.
        self.lines: dict[Unit, int] = {}

    def add(self, unit: Unit, kind: str, strength: float, why: str = "", line: int | None = None) -> None:
        if strength > self.strength(unit, kind):
            self.signs[unit][kind] = Sign(strength, why)
            if line:
                self.lines.setdefault(unit, line)

    def keep(self, is_kept: Callable[[Unit], bool]) -> None:
        for unit in [unit for unit in self.signs if not is_kept(unit)]:
            del self.signs[unit]

    def drop(self, *kinds: str) -> None:
        for signs in self.signs.values():
            for kind in kinds:
                signs.pop(kind, None)

    def strength(self, unit: Unit, kind: str) -> float:
        sign = self.signs[unit].get(kind) if unit in self.signs else None
        return sign.strength if sign else 0.0


@dataclass(frozen=True)
class Site:
    """A frame of a failure, found in the code."""

    file: SourceFile
    unit: Unit
    line: int
    message: str

    @cached_property
    def statement(self) -> str:
        """The line's code, with the next few if it leaves brackets open."""
        code = ""
        for line in self.file.code_lines[self.line - 1 : self.line + 5]:
            code += line[:400] + "\n"
            if code.count("(") <= code.count(")"):
                break
        return code

    @cached_property
    def guard(self) -> str:
        """The `if` right above the line. A line that only reports a failure fails for what that tests."""
        above = (
            self.file.code_of(self.line - 1, self.line - 1)[:400] if self.line > self.unit.start_line else ""
        )
        return above + "\n" if _CONDITION.match(above) else ""

    @cached_property
    def symptoms(self) -> Symptoms:
        return read_symptoms(self.message, self.statement)

    @property
    def is_unparsed(self) -> bool:
        """The error is about the syntax of this file, and not of a text that it reads."""
        return self.symptoms.about_syntax and not self.file.is_sound
