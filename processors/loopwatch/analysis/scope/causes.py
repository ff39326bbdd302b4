"""Ranks the places upstream of a failing line where its cause is likely to be."""

from collections.abc import Iterable

from loopwatch.analysis.languages import Language
from loopwatch.analysis.scope.neighbours import Neighbour, neighbours_of
from loopwatch.analysis.scope.outline import outline_of
from loopwatch.analysis.scope.suspects import RULES, LikelyCause, Site
from loopwatch.analysis.scope.symptoms import read_symptoms

__all__ = ["LikelyCause", "likely_causes"]

MAX_CAUSES = 4
# Beside a strong lead, a much weaker one only distracts.
_MAX_SCORE_GAP = 55


def likely_causes(
    path: str | None,
    source: str,
    language: Language | None,
    line: int | None,
    message: str,
    other_files: Iterable[tuple[str, str]] = (),
) -> list[LikelyCause]:
    """Return at most `MAX_CAUSES`, best first. `other_files` are (path, content), and are read lazily.

    `reason` is a short phrase about the place, made of fixed words and identifiers only.
    """
    if language is None:
        return []
    outline = outline_of(source, language)
    line = line if line is not None and 1 <= line <= len(outline.lines) else 0
    symptoms = read_symptoms(message, outline.code_lines[line - 1] if line else "")
    if outline.is_broken and symptoms.about_syntax:
        return []
    files = [Neighbour(path, outline, True), *neighbours_of(path, outline, symptoms, other_files)]
    site = Site(path, outline, line, outline.enclosing(line), symptoms, files)
    leads = sorted((lead for rule in RULES for lead in rule(site)), key=lambda lead: -lead[0])
    causes: list[LikelyCause] = []
    for score, cause in leads:
        if len(causes) == MAX_CAUSES or score < leads[0][0] - _MAX_SCORE_GAP:
            break
        if not any(_repeats(cause, better) for better in causes):
            causes.append(cause)
    return causes


def _repeats(cause: LikelyCause, better: LikelyCause) -> bool:
    """A class around a method that is already named adds nothing, nor does a second one of its name."""
    holds = cause.start_line <= better.start_line and better.end_line <= cause.end_line
    return cause.file == better.file and (holds or cause.name == better.name)
