"""Ranks the places upstream of a failing line where its cause is likely to be."""

from collections.abc import Iterable
from dataclasses import replace

from loopwatch.analysis.causes import rules
from loopwatch.analysis.causes.site import Lead, LikelyCause, Neighbour, Site, neighbours_of
from loopwatch.analysis.causes.symptoms import names_under_test, producers_of, read_symptoms, type_of
from loopwatch.analysis.outline import outline_of
from loopwatch.languages import Language

__all__ = ["LikelyCause", "likely_causes"]
MAX_CAUSES = 4
# Beside a strong lead, a much weaker one only distracts.
_MAX_SCORE_GAP = 55
_MAX_NAMESAKE_GAP = 8
_RULES = (
    rules.definitions,
    rules.producers,
    rules.near_misses,
    rules.imports,
    rules.closures,
    rules.constructors,
    rules.undeclared_members,
)


def likely_causes(
    path: str | None,
    source: str,
    language: Language | None,
    line: int | None,
    message: str,
    other_files: Iterable[tuple[str, str]] = (),
    test: str | None = None,
) -> list[LikelyCause]:
    """Return at most `MAX_CAUSES`, best first. `other_files` are (path, content), and are read lazily."""
    if language is None:
        return []
    outline = outline_of(source, language)
    line = line if line is not None and 1 <= line <= len(outline.lines) else 0
    symptoms = read_symptoms(message, outline.code_lines[line - 1] if line else "")
    around, files = outline.enclosing(line), [Neighbour(path, outline, True)]
    if symptoms.about_syntax and not outline.is_sound:
        return _best(rules.unbalanced(Site(path, outline, line, around, symptoms, files, {})))
    if symptoms.receiver and not symptoms.type_name:
        symptoms = replace(symptoms, type_name=type_of(outline, line, symptoms.receiver) or symptoms.receiver)
    producers = producers_of(outline, line, symptoms.on_line)
    bases = next((outline.bases_of(d) for d in around if d.kind == "class"), [])
    upstream = [*producers, *bases, *filter(None, [symptoms.type_name, *(d.owner for d in around[-1:])])]
    tested = names_under_test(test or "")
    files += neighbours_of(path, outline, symptoms, upstream + tested, other_files)
    site = Site(path, outline, line, around, symptoms, files, producers)
    return _best(lead for rule in _RULES for lead in rule(site)) or _best(rules.under_test(site, tested))


def _best(leads: Iterable[Lead]) -> list[LikelyCause]:
    chosen: list[Lead] = []
    for lead in sorted(leads, key=lambda lead: -lead[0]):
        if len(chosen) == MAX_CAUSES or (chosen and lead[0] < chosen[0][0] - _MAX_SCORE_GAP):
            break
        if not any(_adds_nothing(lead, better) for better in chosen):
            chosen.append(lead)
    return [cause for _, cause in chosen]


def _adds_nothing(lead: Lead, better_lead: Lead) -> bool:
    (score, cause), (better_score, better) = lead, better_lead
    if cause.file != better.file:
        return cause.name == better.name and score < better_score - _MAX_NAMESAKE_GAP
    overlaps = cause.start_line <= better.end_line and better.start_line <= cause.end_line
    # An import block may be no more than the line where one would go.
    return cause.name == better.name or (overlaps and "imports" not in (cause.name, better.name))
