"""Evidence from what the error says: a name that is missing, a member that is unset, a bracket left open."""

import re
from itertools import accumulate

from rapidfuzz.distance import OSA

from loopwatch.analysis.causes.evidence import Evidence, Site
from loopwatch.analysis.causes.navigation import Navigator
from loopwatch.analysis.causes.symptoms import IDENTIFIER, SHORT_STRING, Symptoms, feeding_lines, type_of
from loopwatch.analysis.causes.units import SourceFile, Unit

_MAX_MODULES = 4
_MAX_TEST_LINES = 15
_MAX_NORMALISER_LINES = 10
_NORMALISES = re.compile(r"""(?i)(?:lower|upper|casefold|strip|trim)_?(?:case|space|start|end)?\(|["'/]\\s""")
_ESCAPE = re.compile(r"\\.")
_BINDING = re.compile(r"(?<![\w$])(#?[A-Za-z_$][\w$]*+)(?= ?(?::?=(?!=)|[:,;)]| in\b| of\b))")
_MEMBER = re.compile(r"(?:\.|->)(#?[A-Za-z_$][\w$]*+)(?!\()")

_OTHERS_MEMBER = re.compile(r"(?<![\w$.])(?!self\b|this\b)([a-z]\w*+)\.(\w++)(?!\()")


def add_named(symptoms: Symptoms, user: Unit, navigator: Navigator, evidence: Evidence) -> None:
    """The definitions of the names in the error."""
    for name in symptoms.mentioned:
        for unit, likelihood in navigator.definitions(name, user, nearby=set(symptoms.mentioned) - {name}):
            if name != symptoms.missing:
                evidence.add(unit, "error_names", likelihood, f"the error names `{name}`")
            elif unit.kind != "class" or not symptoms.about_unset:
                kind = "error_names" if unit.owner else "defines_missing"
                evidence.add(
                    unit, kind, likelihood, f"it defines `{name}`, which the failing code does not find"
                )


def add_diagnoses(site: Site, navigator: Navigator, evidence: Evidence) -> None:
    symptoms = site.symptoms
    if site.is_unparsed:
        _add_unbalanced(site, evidence)
        return
    types = _types_at_fault(site, navigator)
    _add_constructors(site, types, navigator, evidence)
    if symptoms.about_unset:
        _add_unset_members(site, navigator, evidence)
    missing = symptoms.missing
    sought = missing or "".join(symptoms.mentioned[-1:] if symptoms.about_import else [])
    modules = _modules_named(site, sought, navigator) if sought and not (types and symptoms.type_name) else []
    is_qualified = symptoms.is_member or bool(modules)
    is_defined_here = any(unit.name == missing and not unit.owner for unit in site.file.units)
    if symptoms.about_import or (symptoms.is_undefined and not is_qualified and not is_defined_here):
        is_absent = missing and symptoms.is_undefined and missing not in site.file.imported_words
        why = f"`{missing}` is not imported here" if is_absent else "the error is about an import"
        may_be_member = site.file.language.has_bare_members and types and "_" in sought
        strength = 1 if is_absent and not may_be_member else 0.6
        # A name that the file never uses is more likely missing in code that it runs, such as a template.
        is_used_here = symptoms.about_import or (missing or "") in site.file.code
        evidence.add(site.file.imports, "imports", strength if is_used_here else 0.35, why)
        # The line seems to use a definition in another file, but has failed before it could.
        if strength == 1 and is_used_here:
            is_defined = any(evidence.strength(unit, "defines_missing") > 0.5 for unit in evidence.signs)
            evidence.add(site.file.imports, "importable", is_defined)
    for file in modules:
        if sought not in IDENTIFIER.findall(file.code):
            why = f"`{sought}` is sought in this module, whose code never names it"
            evidence.add(file.imports, "imports", 0.9, why)
    if missing:
        files = [site.file, *modules, *(navigator.file(unit.path) for unit in types)]
        _add_near_misses(site, missing, files, types, evidence)
    if symptoms.about_closure:
        evidence.add(site.unit, "closure", 1, "it holds the variables that the failing line uses", site.line)


def add_normalisers(test: Site, navigator: Navigator, evidence: Evidence) -> None:
    """Texts that differ only in case or spacing were meant to become the same somewhere."""
    first = max(test.unit.start_line, test.line - _MAX_TEST_LINES)
    lines = [test.message, *test.file.lines[first - 1 : test.line]]
    texts = {text for line in lines for _, text in SHORT_STRING.findall(line[:400]) if text.strip()}
    if len({"".join(text.lower().split()) for text in texts}) == len(texts):
        return
    for unit in evidence.signs:
        if unit.kind == "function" and (reach := evidence.strength(unit, "reach")):
            text = "\n".join(navigator.file(unit.path).lines[unit.start_line - 1 : unit.end_line])
            if text.count("\n") < _MAX_NORMALISER_LINES and _NORMALISES.search(text):
                why = "it handles case or white space, in which alone two of the failure's texts differ"
                evidence.add(unit, "normalises", reach**0.25, why)


def _add_unbalanced(site: Site, evidence: Evidence) -> None:
    """Tools report a syntax error where they gave up. The slip is in the smallest block out of balance."""
    lines = [_ESCAPE.sub("", code) if "\\" in code else code for code in site.file.code_lines]
    imports = [] if site.file.unit_at(site.file.imports.start_line) else [site.file.imports]
    blocks = [u for u in (*imports, *site.file.units) if u.start_line <= site.line and u.kind != "class"]
    for opening, closing in ("()", "[]", "{}"):
        depths = [0, *accumulate(code.count(opening) - code.count(closing) for code in lines)]
        # If the file as a whole is in balance, a block out of balance was misread.
        faulty = [
            u
            for u in blocks
            if (depths[min(u.end_line, len(lines))] - depths[u.start_line - 1]) * depths[-1] > 0
        ]
        if faulty:
            why = (
                f"it has a `{opening}` that is never closed"
                if depths[-1] > 0
                else f"it has a spare `{closing}`"
            )
            evidence.add(min(faulty, key=lambda u: u.end_line - u.start_line), "unbalanced", 1, why)


def _types_at_fault(site: Site, navigator: Navigator) -> list[Unit]:
    """Find the type that the error names, else the one around the line, with its bases."""
    symptoms = site.symptoms
    name = symptoms.type_name
    if symptoms.receiver and not name:
        name = type_of(site.file.code_lines, site.line, symptoms.receiver) or symptoms.receiver
    is_foreign = name and not symptoms.about_unset and symptoms.missing not in symptoms.own_members
    for type_name in filter(None, (name, None if is_foreign else site.unit.owner)):
        if lineage := navigator.lineage(type_name, site.unit):
            return lineage
    return []


def _add_constructors(site: Site, types: list[Unit], navigator: Navigator, evidence: Evidence) -> None:
    """A member that is missing or unset leads to its type and to where that is set up."""
    symptoms, language = site.symptoms, site.file.language
    is_bare = symptoms.is_undefined and language.has_bare_members
    # When the object itself is None, the missing member says nothing about its class.
    missing = symptoms.missing if (symptoms.is_member or is_bare) and not symptoms.about_unset else None
    if not types or not (missing or symptoms.about_unset):
        return
    builders = navigator.constructors(types[0].name, site.unit)
    code = {
        unit: navigator.file(unit.path).code_of(unit.start_line, unit.end_line) for unit in types + builders
    }
    names = {unit: set(IDENTIFIER.findall(text)) for unit, text in code.items()}
    fed = " ".join(line for _, line in feeding_lines(site.file.code_lines, site.unit.start_line, site.line))
    used = symptoms.own_members + (symptoms.on_line if language.declares_members else _MEMBER.findall(fed))
    used = [name for name in used if name not in symptoms.called and name != symptoms.missing]
    known = [name for name in used if name in symptoms.own_members or any(name in names[t] for t in types)]
    if not (member := missing or next(iter(known), None)):
        return
    is_method = member in symptoms.called
    if missing and (language.declares_members or is_method or not builders):
        if all(member not in names[type_] for type_ in types) and not navigator.named(member):
            evidence.add(types[0], "member", 1, f"it does not declare `{member}`")
        if language.declares_members or is_method:
            return
    # The constructor of the type that holds the member comes before those of its heirs and bases.
    holders = {unit.owner or unit.name for unit in code if member in names[unit]}
    for rank, builder in enumerate(builders):
        body = code[builder].partition(")")[2] if language.declares_members else code[builder]
        prefix = (
            r"\b" if language.declares_members else r"(?:\.|@|->|\b(?:private|protected|public|readonly) )"
        )
        sets = re.search(rf"{prefix}{re.escape(member)}\b", body)
        verb = "sets" if sets else "does not set"
        why = f"it sets up `{builder.owner or types[0].name}` and {verb} `{member}`"
        is_likeliest = builder.owner in holders if holders and builder.owner else not rank
        evidence.add(builder, "member", 1 if is_likeliest else 0.6, why)


def _add_unset_members(site: Site, navigator: Navigator, evidence: Evidence) -> None:
    """In `room.guests.add()`, what is unset may be a member of another object, which its type sets up."""
    for variable, member in dict.fromkeys(_OTHERS_MEMBER.findall(site.statement)):
        if member == site.symptoms.missing or variable in site.file.imported_words:
            continue
        type_name = type_of(site.file.code_lines, site.line, variable) or variable.capitalize()
        types, builders = (find(type_name, site.unit) for find in (navigator.lineage, navigator.constructors))
        code = "\n".join(navigator.file(u.path).code_of(u.start_line, u.end_line) for u in types + builders)
        is_set = re.search(rf"\b{member}\b(?::|[^\n=]{{0,80}}=)", code) or navigator.named(member)
        for builder in () if is_set else builders[:1]:
            evidence.add(builder, "member", 1, f"it sets up `{types[0].name}` and does not set `{member}`")


def _modules_named(site: Site, sought: str, navigator: Navigator) -> list[SourceFile]:
    """The files that stand before the missing name in the error or on its line: `text` in `text.pad`."""
    symptoms = site.symptoms
    if not (symptoms.about_import or symptoms.receiver in site.file.imported_words):
        return []
    names = [symptoms.receiver] if symptoms.receiver else [n for n in symptoms.mentioned[::-1] if n != sought]
    extension = site.file.path.rpartition(".")[2]
    for name in names:
        folder_files = site.file.language.folder_files.split()
        paths = list(navigator.codebase.paths_named(f"{name}.{extension}"))
        for stem in folder_files:
            paths += [
                p
                for p in navigator.codebase.paths_named(f"{stem}.{extension}")
                if f"/{name}/{stem}." in f"/{p}"
            ]
        if paths := [path for path in paths if path != site.file.path]:
            return [navigator.file(path) for path in paths[:_MAX_MODULES]]
    return []


def _add_near_misses(
    site: Site, missing: str, files: list[SourceFile], types: list[Unit], evidence: Evidence
) -> None:
    owners = {type_.name for type_ in types} if site.symptoms.is_member else set()
    for unit in dict.fromkeys([*(unit for file in files for unit in file.units), *evidence.signs]):
        if unit != site.unit and (slips := _slips(missing, unit.name)):
            fits = unit.owner in owners if owners else not unit.owner or unit.owner == site.unit.owner
            why = f"it is spelt almost like the missing `{missing}`"
            evidence.add(unit, "near_miss", (1.1 - 0.1 * slips) * (1 if fits else 0.2), why)
    # Variables and members are not units, so the unit that binds one stands for it.
    for file in files:
        for unit in file.units:
            if unit.owner in owners or unit in types if owners else unit == site.unit:
                bound = _BINDING.findall(file.code_of(unit.start_line, unit.end_line))
                if name := next((name for name in bound if _slips(missing, name)), None):
                    why = f"it has `{name}`, which is spelt almost like the missing `{missing}`"
                    evidence.add(unit, "near_miss", 0.7, why)


def _slips(missing: str, name: str) -> int:
    """Return how far `name` is from `missing`, or 0 if it is the same or no near miss."""
    if name == missing:
        return 0
    plain, other = (text.replace("_", "").lstrip("#").lower() for text in (missing, name))
    allowed = 0 if len(plain) < 4 else 1 if len(plain) < 9 else 2
    distance = OSA.distance(plain, other, score_cutoff=allowed)
    return distance + 1 if distance <= allowed else 0
