"""The rules that lead from a failure to other code: by names, by members and by brackets."""

import re
from collections.abc import Iterator
from itertools import accumulate

from rapidfuzz.distance import OSA

from loopwatch.analysis.causes.site import Lead, LikelyCause, Neighbour, Site, cause_at, matches_in
from loopwatch.analysis.causes.symptoms import IDENTIFIER
from loopwatch.analysis.outline import Definition, Outline

_MAX_IMPORT_GAP_LINES = 10
_BINDING = re.compile(r"(?<![\w$])(#?[A-Za-z_$][\w$]*)(?= ?(?::?=(?!=)|[:,;)]| in\b| of\b))")
_NOT_VARIABLES = frozenset({"self", "this", "true", "false", "True", "False", "None", "null", "nil", "else"})
SET_MEMBER = re.compile(r"\b(?:self|this)(?:\.|->)(#?[\w$]+) ?(?::[^=]{1,40})?=(?!=)")
_MAX_CONSTRUCTORS = 3
_ESCAPE = re.compile(r"\\.")


def definitions(site: Site) -> Iterator[Lead]:
    symptoms, own_type = site.symptoms, site.own_type
    for file, definition, name in site.named_definitions():
        in_message, on_line = name in symptoms.mentioned, name in symptoms.on_line
        is_called = name in symptoms.called
        # When the object itself lacks a member, the rest of the line is not at fault.
        if not (in_message or (on_line and symptoms.missing not in symptoms.own_members)):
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
        score += 4 * name.startswith(("_", "#")) + 2 * (definition.kind != "value") - site.distance(file)
        if definition.kind == "function" and in_message and owner in symptoms.mentioned:
            score += 20
        if owner and name in symptoms.own_members and not fits_owner:
            score -= 15
        source = "the failing line uses" if on_line else "the error names"
        yield score, cause_at(file, definition, f"defines `{name}`, which {source}")


def producers(site: Site) -> Iterator[Lead]:
    for file, definition, name in site.named_definitions():
        if definition.kind == "function" and name in site.producers and (file.is_visible or len(name) > 7):
            variable = site.producers[name]
            score = 30 + 45 * site.symptoms.about_unset + 15 * (variable in site.symptoms.mentioned)
            yield score - site.distance(file), cause_at(file, definition, f"gave `{variable}` its value")


def under_test(site: Site, tested: list[str]) -> Iterator[Lead]:
    """A failed assertion may name nothing, but its test is often named after the code."""
    found = [
        (file, d, name) for file, d, name in site.named_definitions() if name in tested and d.kind != "value"
    ]
    longest = max((len(name) for *_, name in found), default=0)
    for file, definition, name in found:
        if len(name) == longest:
            yield 50 - site.distance(file), cause_at(file, definition, "the test is named after it")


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
            yield 92 - 4 * slips + 8 * fits_owner - site.distance(file), cause_at(file, definition, reason)
    # Variables and attributes are not in the outline; the first line that binds one stands for it.
    blocks = [type_at_fault(site)] if symptoms.is_member else [(site.files[0], d) for d in site.around[:1]]
    for file, block in filter(None, blocks):
        pattern = SET_MEMBER if symptoms.is_member else _BINDING
        for number, name in matches_in(file.outline, block, pattern):
            if (slips := _slips(missing, name)) and (file is not site.files[0] or number != site.line):
                yield 96 - 4 * slips, LikelyCause(file.path, name, number, number, reason)


def imports(site: Site) -> Iterator[Lead]:
    symptoms, outline = site.symptoms, site.outline
    missing = symptoms.missing if symptoms.is_undefined else None
    if not (outline.source and (symptoms.is_undefined or symptoms.about_import)):
        return
    if missing and any(d.name == missing and not d.owner for d in outline.definitions):
        return
    reason = f"`{missing}` may need an import here" if missing else "an import may be missing or wrong"
    yield 85, LikelyCause(site.path, "imports", *_import_block(outline), reason)


def closures(site: Site) -> Iterator[Lead]:
    functions = [d for d in site.around if d.kind == "function"]
    symptoms, file = site.symptoms, site.files[0]
    for outer in functions[1:4]:
        above = outer._replace(end_line=functions[0].start_line - 1)
        bound = {name for _, name in matches_in(site.outline, above, _BINDING)} - _NOT_VARIABLES
        shared = [name for name in symptoms.mentioned + symptoms.on_line if name in bound]
        if shared:
            score = 95 if symptoms.about_closure else 70 if shared[0] in symptoms.mentioned else 50
            yield score, cause_at(file, outer, f"binds `{shared[0]}`, which the inner function captures")
            return
    # A one-line closure is not in the outline.
    if symptoms.about_closure and functions:
        yield 60, cause_at(file, functions[:2][-1], "holds the variables that the failing line uses")


def _slips(missing: str, name: str) -> int:
    """Return how far `name` is from `missing`, or 0 if it is the same or no near miss."""
    if name == missing:
        return 0
    plain, other = (re.sub(r"[_#]", "", text).lower() for text in (missing, name))
    allowed = 0 if len(plain) < 4 else 1 if len(plain) < 9 else 2
    distance = OSA.distance(plain, other, score_cutoff=allowed)
    return distance + 1 if distance <= allowed else 0


def _import_block(outline: Outline) -> tuple[int, int]:
    """Return the lines of the first run of imports or, with none, the line where one would go."""
    blocks = [d for d in outline.definitions if d.kind in ("function", "class")]
    top = [d for d in outline.imports[:200] if not outline.lines[d.start_line - 1][:1].isspace()]
    top = top or [d for d in outline.imports[:200] if not blocks or d.start_line < blocks[0].start_line]
    if not top:
        preamble = (
            n for n, text in enumerate(outline.lines[:100], 1) if re.match(outline.language.preamble, text)
        )
        line = min(max(preamble, default=0) + 1, max(len(outline.lines), 1))
        return line, line
    end_line = top[0].end_line
    for definition in top:
        if definition.start_line - end_line <= _MAX_IMPORT_GAP_LINES:
            end_line = definition.end_line
    return top[0].start_line, end_line


_Located = tuple[Neighbour, Definition]


def constructors(site: Site) -> Iterator[Lead]:
    symptoms = site.symptoms
    # When the object itself is None, the missing member says nothing about its class.
    missing = symptoms.missing if symptoms.is_member and not symptoms.about_unset else None
    if not (missing or symptoms.about_unset or symptoms.own_members) or not (found := type_at_fault(site)):
        return
    file, owner = found
    if not (member := missing or _used_member(site, file, owner)):
        return
    score = 35 if not (missing or symptoms.about_unset) else 60 if member in symptoms.called else 90
    builders = _constructors(site, [owner.name or ""]) or _constructors(site, file.outline.bases_of(owner))
    is_declared = site.outline.language.declares_members
    if missing and (is_declared or not builders):
        yield 91, cause_at(file, owner, f"should declare or set `{missing}`")
    for home, constructor in builders:
        body = home.outline.code_of(constructor.start_line, constructor.end_line)
        verb = "sets" if _sets(body, member, is_declared) else "never sets"
        if not (site.is_in(home, constructor) or (is_declared and member in symptoms.called)):
            yield score, cause_at(home, constructor, f"constructs `{owner.name}` and {verb} `{member}`")


def undeclared_members(site: Site) -> Iterator[Lead]:
    """A C++ method names members bare, and their class is declared elsewhere."""
    missing = site.symptoms.missing
    if missing and site.symptoms.is_undefined and site.outline.language.has_bare_members:
        found = type_at_fault(site)
        if found and not site.is_in(*found):
            yield 88 if "_" in missing else 80, cause_at(*found, f"does not declare `{missing}`")


def type_at_fault(site: Site) -> _Located | None:
    """Find the type that the error names, else the one around the line."""
    symptoms = site.symptoms
    is_foreign = (
        symptoms.type_name and not symptoms.about_unset and symptoms.missing not in symptoms.own_members
    )
    for name in filter(None, (symptoms.type_name, None if is_foreign else site.own_type)):
        for file in site.files:
            for definition in file.outline.definitions:
                if definition.kind == "class" and definition.name == name:
                    return file, definition
    return None


def _sets(constructor: str, member: str, is_declared: bool) -> bool:
    """A parameter or a local of the member's name is not the member."""
    if is_declared:
        return member in IDENTIFIER.findall(constructor.partition(")")[2])
    return bool(
        re.search(rf"(?:\.|\b(?:private|protected|public|readonly) ){re.escape(member)}\b", constructor)
    )


def _used_member(site: Site, file: Neighbour, owner: Definition) -> str | None:
    symptoms = site.symptoms
    members = {d.name for d in file.outline.definitions if d.owner == owner.name and d.kind == "value"}
    members.update(name for _, name in matches_in(file.outline, owner, SET_MEMBER))
    used = [name for name in symptoms.own_members + symptoms.on_line if name in members]
    if symptoms.about_unset:
        used += [name for name in symptoms.own_members if name not in symptoms.called]
    return used[0] if used else None


def _constructors(site: Site, type_names: list[str]) -> list[_Located]:
    functions = [(file, d) for file in site.files for d in file.outline.definitions if d.kind == "function"]
    found = []
    for type_name in type_names:
        for spelling in site.outline.language.constructors.split():
            name = spelling.format(type_name)
            if "{}" in spelling and spelling != "{}":
                # `NewCart` and `cart_init` stand outside their type.
                found += [(file, d) for file, d in functions if (d.name or "").lower() == name.lower()]
            else:
                found += [(file, d) for file, d in functions if (d.owner, d.name) == (type_name, name)]
    return found[:_MAX_CONSTRUCTORS]


def unbalanced(site: Site) -> Iterator[Lead]:
    """Lead to the smallest definition, from above the line, whose brackets do not pair up."""
    lines = [_ESCAPE.sub("", code) if "\\" in code else code for code in site.outline.code_lines]
    blocks = [d for d in site.outline.definitions if d.kind != "value"]
    blocks = [d for d in blocks if d.start_line <= (site.line or len(lines)) and d.end_line <= len(lines)]
    for opening, closing in ("()", "[]", "{}"):
        depths = [0, *accumulate(code.count(opening) - code.count(closing) for code in lines)]
        # If the file as a whole is in balance, a definition out of balance was misread.
        faulty = [d for d in blocks if (depths[d.end_line] - depths[d.start_line - 1]) * depths[-1] > 0]
        if faulty:
            block = min(faulty, key=lambda d: d.end_line - d.start_line)
            reason = (
                f"has a `{opening}` that is never closed" if depths[-1] > 0 else f"has a spare `{closing}`"
            )
            named = block._replace(name="imports") if block.kind == "import" else block
            yield 90, cause_at(site.files[0], named, reason)
