"""What one change to a file was. Pure and deterministic; who made the change is the caller's business.

    hunks = diff_lines(split_lines(before), split_lines(after))
    hunks = without_layout(path, before, after, hunks)       # empty: no correction
    change = analyse_change(path, before, after, hunks, original=content_before_the_agent)

`before` and `after` are whole files and are passed unmasked; every text in a `Change` is masked and
bounded. `hunks` may be any part of the diff, such as the hunks that touch an agent's lines: only those
are judged. The two calls share one parse when they follow each other with the same texts.

**Reverts.** `original` is the file before the agent's change ("" for a new file, None if unknown, which
rules `revert` out). The change is a `revert` when it undoes most of what the agent did to `original`,
counted in tokens, and does little else. Pass the content from before the agent's latest turn on the file.

**Rules.** `Change.rules` says what was replaced by what, freed of file, function, arguments and layout:
`print(a)` to `log.info(a)` and `print("b")` to `log.info("b")` share a `Rule.key`. Keys are directed, so
the opposite correction has another key, which is `Rule.opposite`. A change has up to five rules with
distinct keys, and none when it teaches nothing that could recur. Keys are short hashes, safe to store.
"""

from loopwatch.analysis.changes.advice import Change, Rule
from loopwatch.analysis.changes.analysis import analyse_change
from loopwatch.analysis.changes.layout import without_layout

__all__ = ["Change", "Rule", "analyse_change", "without_layout"]
