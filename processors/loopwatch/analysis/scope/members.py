"""The rule for members that are missing or unset: it leads to their type and its constructors."""

import re
from collections.abc import Iterator

from loopwatch.analysis.scope.definitions import Definition
from loopwatch.analysis.scope.neighbours import Neighbour
from loopwatch.analysis.scope.site import Lead, Site, cause_at, matches_in
from loopwatch.analysis.scope.symptoms import IDENTIFIER
from loopwatch.analysis.scope.upstream import bases_of

SET_MEMBER = re.compile(r"\b(?:self|this)(?:\.|->)(#?[\w$]+) ?(?::[^=]{1,40})?=(?!=)")
_MAX_CONSTRUCTORS = 3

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
    builders = _constructors(site, [owner.name or ""]) or _constructors(site, bases_of(file.outline, owner))
    is_declared = site.outline.syntax.family not in ("python", "javascript")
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
    if missing and site.symptoms.is_undefined and site.outline.syntax.family == "c":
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
        for spelling in site.outline.syntax.constructors.split():
            name = spelling.format(type_name)
            if "{}" in spelling and spelling != "{}":
                # `NewCart` and `cart_init` stand outside their type.
                found += [(file, d) for file, d in functions if (d.name or "").lower() == name.lower()]
            else:
                found += [(file, d) for file, d in functions if (d.owner, d.name) == (type_name, name)]
    return found[:_MAX_CONSTRUCTORS]
