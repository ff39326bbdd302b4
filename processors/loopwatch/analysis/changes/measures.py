"""The `diff_analysis` of a change: its size, and the kinds of thing that changed."""

from collections.abc import Sequence
from itertools import pairwise

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.edits import name_ending_at, values
from loopwatch.analysis.changes.findings.edit_patterns import adds_handling
from loopwatch.analysis.changes.findings.handling import is_handling
from loopwatch.analysis.changes.findings.imports import changed_imports
from loopwatch.analysis.changes.findings.renames import Renames, is_renaming, names_function
from loopwatch.analysis.changes.findings.style import changed_quotes, comments_differ
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.events.outputs import ChangeType, DiffAnalysis


def measure(scene: Scene, renames: Renames) -> DiffAnalysis:
    """As in a unified diff, a modified line is also one added and one removed."""
    removed = [hunk.old_end - hunk.old_start for hunk in scene.hunks]
    added = [hunk.new_end - hunk.new_start for hunk in scene.hunks]
    share = (sum(added) + sum(removed)) / max(len(scene.comparison.old.lines), 1)
    change_type: ChangeType = "minor" if share < 0.1 else "moderate" if share < 0.3 else "major"
    return DiffAnalysis(
        lines_added=sum(added),
        lines_removed=sum(removed),
        lines_modified=sum(map(min, added, removed)),
        change_type=change_type,
        structural_changes=_structural(scene, renames) if scene.is_code else [],
        style_changes=_style(scene),
    )


def _structural(scene: Scene, renames: Renames) -> list[str]:
    asked = {token.text for edit in scene.edits for token in edit.removed}
    renamed = [names_function(new) for name, (_, new) in renames.items() if name in asked]
    edits = [edit for edit in scene.edits if not is_renaming(edit, renames) and not edit.pair.new.is_import]
    whole = [each for each in scene.removed + scene.added if not each.is_import]
    touched = whole + [edit.pair.new for edit in edits]
    tokens = [token for each in whole for token in each.code]
    tokens += [token for edit in edits for token in edit.removed + edit.added]
    in_calls = [edit for edit in edits if not edit.pair.new.opens_function]
    imports_removed, imports_added = changed_imports(scene)
    found = {
        "variable_renamed": not all(renamed),
        "function_renamed": any(renamed),
        "error_handling_added": any(map(is_handling, scene.added)) or any(map(adds_handling, edits)),
        "return_changed": any(roles.keyword_of(each) == "return" for each in touched),
        "condition_changed": any(token.place == "condition" for token in tokens),
        "call_changed": any(roles.has_call(each.code) for each in whole if not each.opens_function)
        or any(edit.bracket == "(" or _callees(edit.old) != _callees(edit.new) for edit in in_calls),
        "import_added": bool(imports_added),
        "import_removed": bool(imports_removed),
    }
    return [name for name, holds in found.items() if holds]


def _callees(tokens: Sequence[Token]) -> list[tuple[str, ...]]:
    return [values(name_ending_at(tokens, index)) for index, token in enumerate(tokens) if token.text == "("]


def _style(scene: Scene) -> list[str]:
    equal = scene.kept + scene.moved
    rewrapped = [_height(old) != _height(new) for old, new in equal]
    found = {
        "spacing": any(
            _spacing(old) != _spacing(new)
            for (old, new), wraps in zip(equal, rewrapped, strict=True)
            if not wraps
        ),
        "quotes": any(map(changed_quotes, equal + scene.edited)),
        "line_length": any(rewrapped),
        "comments": comments_differ(scene),
    }
    return [name for name, holds in found.items() if holds]


def _height(statement: Statement) -> int:
    return len({token.line for token in statement.code})


def _spacing(statement: Statement) -> list[int]:
    return [
        right.column - left.column - len(left.text)
        for left, right in pairwise(statement.code)
        if left.line == right.line and not left.filler and not right.filler
    ]
