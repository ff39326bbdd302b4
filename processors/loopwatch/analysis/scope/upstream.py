"""Names that a failing line depends on without spelling them."""

import re

from loopwatch.analysis.scope.definitions import Definition
from loopwatch.analysis.scope.outline import Outline
from loopwatch.analysis.scope.symptoms import CALLED, IDENTIFIER

_MAX_LINES_BACK = 60
_MAX_LINE_CHARS = 400
_MAX_NAMES = 4
_TEST_NAME = re.compile(r"\b[Tt]est(?:_|(?=[A-Z]))(\w+)")
_WORD = re.compile(r"[A-Z]*[a-z\d]+|[A-Z]+")
_ASSIGNMENT = re.compile(r"([^=(]*[^=(!<>])=(?![=>])(.*)")


def producers_of(outline: Outline, line: int, variables: list[str]) -> dict[str, str]:
    """Map the functions that last gave `variables` a value, above `line` in its function, to them."""
    around = outline.enclosing(line)
    first = max(around[-1].start_line if around else 1, line - _MAX_LINES_BACK)
    first = next((max(d.start_line, first) for d in around if d.kind == "function" and d.name), first)
    waiting = list(variables)
    found: dict[str, str] = {}
    for code in reversed(outline.code_lines[first - 1 : max(line - 1, 0)]):
        if len(found) < _MAX_NAMES and (match := _ASSIGNMENT.match(code[:_MAX_LINE_CHARS])):
            targets = IDENTIFIER.findall(match[1])
            if variable := next((name for name in reversed(targets) if name in waiting), None):
                waiting.remove(variable)
                for function in CALLED.findall(match[2])[:1]:
                    found.setdefault(function, variable)
    return found


def names_under_test(test: str) -> list[str]:
    """Return what a test may be named after, longest first: `net_price_rounds`, `net_price` and `net`."""
    subject = next(reversed(_TEST_NAME.findall(test)), "")
    ends = [word.end() for word in _WORD.finditer(subject) if word.end() > 2][:_MAX_NAMES]
    spellings = (subject, subject[:1].lower() + subject[1:])
    return list(dict.fromkeys(spelling[:end] for end in reversed(ends) for spelling in spellings))


def type_of(outline: Outline, line: int, variable: str) -> str | None:
    """Return the type in the nearest `Cart cart`, `cart: Cart` or `cart = new Cart(` above `line`."""
    name = re.escape(variable)
    declaration = re.compile(rf"\b([A-Z]\w*)[ *&]+{name}\b|\b{name} ?(?::?=|:) ?(?:new |&|mut )*([A-Z]\w*)")
    for code in reversed(outline.code_lines[max(line - _MAX_LINES_BACK, 0) : line]):
        if match := declaration.search(code[:_MAX_LINE_CHARS]):
            return match[1] or match[2]
    return None


def bases_of(outline: Outline, type_definition: Definition) -> list[str]:
    """Return the capitalised names after the type's own in its heading."""
    start_line = type_definition.start_line
    heading = outline.code_of(start_line, min(start_line + 3, type_definition.end_line))[:_MAX_LINE_CHARS]
    after_name = re.split(rf"\b{re.escape(type_definition.name or '')}\b", heading, maxsplit=1)[-1]
    names = IDENTIFIER.findall(re.split(r"[{\n]", after_name, maxsplit=1)[0])
    return [name for name in names if name[0].isupper()][:_MAX_NAMES]
