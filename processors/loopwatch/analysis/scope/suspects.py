"""One rule per kind of cause. Each yields leads: a score of about 0 to 100, and a place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from loopwatch.analysis.scope.definitions import Definition
from loopwatch.analysis.scope.neighbours import Neighbour
from loopwatch.analysis.scope.outline import Outline
from loopwatch.analysis.scope.symptoms import IDENTIFIER, Symptoms

_MAX_SCANNED_LINES = 400
_MAX_IMPORT_GAP_LINES = 10
_BINDING = re.compile(r"(?<![\w$])(#?[A-Za-z_$][\w$]*)(?= ?(?::?=(?!=)|[:,;)]| in\b| of\b))")
_SET_MEMBER = re.compile(r"\b(?:self|this)(?:\.|->)(#?[\w$]+) ?(?::[^=]{1,40})?=(?!=)")
_NOT_VARIABLES = frozenset({"self", "this", "true", "false", "True", "False", "None", "null", "nil", "else"})


@dataclass(frozen=True)
class LikelyCause:
    file: str | None
    name: str
    start_line: int
    end_line: int
    reason: str


Lead = tuple[int, LikelyCause]


@dataclass(frozen=True)
class Site:
    """A failure and its surroundings. `line` is 0 when unknown; `files` begins with the failing one."""

    path: str | None
    outline: Outline
    line: int
    around: list[Definition]
    symptoms: Symptoms
    files: list[Neighbour]

    @property
    def own_type(self) -> str | None:
        return next(filter(None, (d.name if d.kind == "class" else d.owner for d in self.around)), None)

    def named_definitions(self) -> Iterator[tuple[Neighbour, Definition, str]]:
        """Yield all but those that hold the failing line, which the reader has in view."""
        for file in self.files:
            for definition in file.outline.definitions:
                if definition.name and not (file is self.files[0] and definition.holds(self.line)):
                    yield file, definition, definition.name


def definitions(site: Site) -> Iterator[Lead]:
    symptoms, own_type = site.symptoms, site.own_type
    for file, definition, name in site.named_definitions():
        in_message, on_line = name in symptoms.mentioned, name in symptoms.on_line
        is_called = name in symptoms.called
        if not (in_message or on_line):
            continue
        owner = definition.owner
        fits_owner = bool(owner) and (owner == own_type or owner in symptoms.mentioned + symptoms.on_line)
        # `get` and `append` are defined in many places that this line does not use.
        is_distinct = is_called and len(name) > 7
        if not (in_message or file.is_visible or is_distinct):
            continue
        if owner and not (fits_owner or is_called or in_message):
            continue
        score = 30 + 35 * in_message + 10 * on_line + 15 * is_called + 8 * fits_owner
        score += 4 * name.startswith(("_", "#")) + 2 * (definition.kind != "value") - _distance(site, file)
        if owner and name in symptoms.own_members and not fits_owner:
            score -= 15
        source = "the failing line uses" if on_line else "the error names"
        yield score, _cause(file, definition, f"defines `{name}`, which {source}")


def near_misses(site: Site) -> Iterator[Lead]:
    symptoms = site.symptoms
    if not (missing := symptoms.missing):
        return
    reason = f"is spelt almost like the missing `{missing}`"
    for file, definition, name in site.named_definitions():
        if slips := _slips(missing, name):
            fits_owner = definition.owner == (
                symptoms.type_name or site.own_type if symptoms.is_member else None
            )
            yield 92 - 4 * slips + 8 * fits_owner - _distance(site, file), _cause(file, definition, reason)
    # Variables and attributes are not in the outline; the first line that binds one stands for it.
    for file, block in _types(site) if symptoms.is_member else [(site.files[0], d) for d in site.around[:1]]:
        pattern = _SET_MEMBER if symptoms.is_member else _BINDING
        for number, name in _matches(file.outline, block, pattern):
            if (slips := _slips(missing, name)) and (file is not site.files[0] or number != site.line):
                yield 96 - 4 * slips, LikelyCause(file.path, name, number, number, reason)


def imports(site: Site) -> Iterator[Lead]:
    symptoms, outline = site.symptoms, site.outline
    missing = symptoms.missing if symptoms.is_undefined else None
    if not (symptoms.is_undefined or symptoms.about_import):
        return
    if missing and any(d.name == missing and not d.owner for d in outline.definitions):
        return
    reason = f"`{missing}` may need an import here" if missing else "an import may be missing or wrong"
    yield 85, LikelyCause(site.path, "imports", *_import_block(outline), reason)


def constructors(site: Site) -> Iterator[Lead]:
    symptoms = site.symptoms
    # When the object itself is None, the missing member says nothing about its class.
    missing = symptoms.missing if symptoms.is_member and not symptoms.about_unset else None
    if not (missing or symptoms.about_unset or symptoms.own_members):
        return
    for file, owner in _types(site):
        members = {d.name for d in file.outline.definitions if d.owner == owner.name and d.kind == "value"}
        members.update(name for _, name in _matches(file.outline, owner, _SET_MEMBER))
        used = [name for name in symptoms.own_members + symptoms.on_line if name in members]
        if symptoms.about_unset:
            used += [name for name in symptoms.own_members if name not in symptoms.called]
        if not (member := missing or next(iter(used), None)):
            continue
        is_plain = missing or symptoms.about_unset
        score = 35 if not is_plain else 60 if member in symptoms.called else 90
        found = list(_constructors_of(site, owner.name or ""))
        for home, constructor in found:
            body = home.outline.code_of(constructor.start_line, constructor.end_line)
            verb = "sets" if member in IDENTIFIER.findall(body) else "never sets"
            if not (home is site.files[0] and constructor.holds(site.line)):
                yield score, _cause(home, constructor, f"constructs `{owner.name}` and {verb} `{member}`")
        if missing and (not found or site.outline.syntax.family not in ("python", "javascript")):
            yield score - 5, _cause(file, owner, f"should declare or set `{missing}`")


def closures(site: Site) -> Iterator[Lead]:
    functions = [d for d in site.around if d.kind == "function"]
    symptoms, file = site.symptoms, site.files[0]
    for outer in functions[1:4]:
        above = outer._replace(end_line=functions[0].start_line - 1)
        bound = {name for _, name in _matches(site.outline, above, _BINDING)} - _NOT_VARIABLES
        shared = [name for name in symptoms.mentioned + symptoms.on_line if name in bound]
        if shared:
            score = 95 if symptoms.about_closure else 70 if shared[0] in symptoms.mentioned else 50
            yield score, _cause(file, outer, f"binds `{shared[0]}`, which the inner function captures")
            return
    # A one-line closure is not in the outline.
    if symptoms.about_closure and functions:
        yield 60, _cause(file, functions[:2][-1], "holds the variables that the failing line uses")


RULES = (definitions, near_misses, imports, constructors, closures)


def _cause(file: Neighbour, definition: Definition, reason: str) -> LikelyCause:
    name = definition.name or "anonymous function"
    return LikelyCause(file.path, name, definition.start_line, definition.end_line, reason)


def _distance(site: Site, file: Neighbour) -> int:
    return 0 if file is site.files[0] else 3 if file.is_visible else 12


def _slips(missing: str, name: str) -> int:
    """Return how far `name` is from `missing`, or 0 if it is the same or no near miss."""
    if name == missing:
        return 0
    plain, other = (re.sub(r"[_#]", "", text).lower() for text in (missing, name))
    allowed = 0 if len(plain) < 4 else 1 if len(plain) < 9 else 2
    distance = OSA.distance(plain, other, score_cutoff=allowed)
    return distance + 1 if distance <= allowed else 0


def _matches(outline: Outline, block: Definition, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    end_line = min(block.end_line, block.start_line + _MAX_SCANNED_LINES)
    for number, code in enumerate(outline.code_lines[block.start_line - 1 : end_line], block.start_line):
        for name in pattern.findall(code[:400]):
            yield number, name


def _types(site: Site) -> list[tuple[Neighbour, Definition]]:
    """Find the type that the error is about: the one it names, else the one around the line."""
    symptoms = site.symptoms
    classes = [(file, d) for file in site.files for d in file.outline.definitions if d.kind == "class"]
    named = [pair for pair in classes if pair[1].name == symptoms.type_name]
    is_foreign = (
        symptoms.type_name and not symptoms.about_unset and symptoms.missing not in symptoms.own_members
    )
    own_type = None if is_foreign else site.own_type
    return (named or [pair for pair in classes if pair[1].name == own_type])[:1]


def _constructors_of(site: Site, type_name: str) -> Iterator[tuple[Neighbour, Definition]]:
    for spelling in site.outline.syntax.constructors.split():
        name = spelling.format(type_name).lower()
        for file in site.files:
            for d in file.outline.definitions:
                is_free = d.owner is None and "{}" in spelling and spelling != "{}"
                if (
                    d.kind == "function"
                    and (d.name or "").lower() == name
                    and (is_free or d.owner == type_name)
                ):
                    yield file, d


def _import_block(outline: Outline) -> tuple[int, int]:
    """Return the lines of the first run of imports or, with none, the line where one would go."""
    blocks = [d for d in outline.definitions if d.kind in ("function", "class")]
    top = [d for d in outline.imports[:200] if not outline.lines[d.start_line - 1][:1].isspace()]
    top = top or [d for d in outline.imports[:200] if not blocks or d.start_line < blocks[0].start_line]
    if not top:
        preamble = (
            n for n, text in enumerate(outline.lines[:100], 1) if re.match(outline.syntax.preamble, text)
        )
        line = min(max(preamble, default=0) + 1, max(len(outline.lines), 1))
        return line, line
    end_line = top[0].end_line
    for definition in top:
        if definition.start_line - end_line <= _MAX_IMPORT_GAP_LINES:
            end_line = definition.end_line
    return top[0].start_line, end_line
