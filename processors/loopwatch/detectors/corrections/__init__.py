"""Notices that a person corrected an agent, and protects the correction.

- `edits` says who made each change to a file, and `ownership` which lines are an agent's.
- `drafts` turns a person's saves into one correction per file and turn; `verbal` does so for prompts.
- `overwrites` warns an agent that undoes a correction; `lessons` tells new sessions of those that recur.

`lessons.lessons_from(corrections, settings)` is for consumers of the corrections topic. It takes
`Correction` outputs of any projects, in the order published, with duplicates, revisions and retractions,
and returns the `Lesson`s that a new session would be given, each with its `project` set.
"""
