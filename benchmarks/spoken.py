"""Trains and scores the model that tells a spoken correction from other prompts.

    python -m benchmarks.spoken --repo OWNER/NAME=GIT_DIR ... [--write]

It learns from the prompts in labels/prompts.txt, which a model wrote, and from real ones that
labels/prompts.jsonl names; these are model-labelled. Only words of the written prompts can become features,
so nothing of a team or a person enters the weights. The scores come from ten-fold cross-validation in
which a session is never split, and from leaving out each team in turn. `--write` stores the weights. It needs
the `train` extra, and a clone of each repository that the labels name.
"""

import argparse
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import orjson

from loopwatch.analysis import objections
from loopwatch.analysis.objections import Situation, features, words_of
from loopwatch.detectors.corrections.verbal import Conversation
from loopwatch.events.inputs import ToolUse
from loopwatch.readers.inputs import Entry, find_sources, read_events

LABELS = Path(__file__).parent / "labels"
FOLDS = 10
# The inverse of the penalty on large weights.
FREEDOM = 0.1
MIN_CASES = 2
MIN_WEIGHT = 3
# Taken off every score, since a false correction costs more than a missed one.
CAUTION = 20
WRITTEN_WEIGHT = 2.0
# Cues, forms, classes and situations hold from team to team, so they are penalised less than single words.
GENERAL = re.compile(r"cue |form |bias|\w+: |\^*[A-Z]+$|\^\^\|")
GENERAL_SCALE = 3


class Example(NamedTuple):
    text: str
    situation: Situation
    is_correction: bool
    # `written`; or of the real ones `scored`, whose labels were made apart from this model, or `more`.
    part: str
    # Examples of one group stay in one fold.
    group: str
    team: str = ""


def written_examples() -> list[Example]:
    examples = []
    for line in (LABELS / "prompts.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            label, before = line[1:-1].split()
        elif line and not line.startswith("#"):
            after = before if before in ("rejection", "interruption") else None
            situation = Situation(before != "first", before == "edited", before == "asked", after)
            examples.append(Example(line, situation, label == "correction", "written", line))
    return examples


def real_examples(repos: dict[str, str]) -> Iterator[Example]:
    for row in map(orjson.loads, (LABELS / "prompts.jsonl").read_bytes().splitlines()):
        labels = {uuid: (part, label) for part in ("scored", "more") for uuid, label in row[part].items()}
        conversation = Conversation()
        show = ["git", "--git-dir", repos[row["repo"]], "show", f"{row['commit']}:{row['path']}"]
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as log:
            subprocess.run(show, stdout=log, check=True)
            entries = [x for x in read_events(find_sources([Path(log.name)])) if isinstance(x, Entry)]
        for event in (entry.event for entry in entries):
            if not isinstance(event, ToolUse) or "/agent-" in event.header.session_id:
                continue
            if event.tool == "Prompt" and event.actor == "user" and event.text:
                situation = conversation.note_prompt(event, turn=0)
                if found := labels.pop(event.header.event_id.split(".")[0], None):
                    yield Example(
                        event.text.strip(), situation, found[1], found[0], row["session_id"], row["repo"]
                    )
            elif event.actor == "agent":
                conversation.note_act(event)


def train(examples: list[Example]) -> dict[str, int]:
    """Return the weights in hundredths. Every word of the vocabulary has one, if only 0."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    vocabulary = {word for x in examples if x.part == "written" for word in words_of(x.text)}
    rows = [features(x.text, x.situation, vocabulary) for x in examples]
    # One case of a written prompt is enough: each was put there for a reason.
    cases = Counter(
        feature
        for x, row in zip(examples, rows, strict=True)
        for feature in [*row] * (MIN_CASES if x.part == "written" else 1)
    )
    scale = {
        each: GENERAL_SCALE if GENERAL.match(each) else 1
        for each, count in cases.items()
        if count >= MIN_CASES
    }
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform({each: scale[each] for each in row if each in scale} for row in rows)
    model = LogisticRegression(C=FREEDOM, fit_intercept=False, max_iter=1000)
    emphasis = [WRITTEN_WEIGHT if x.part == "written" else 1 for x in examples]
    model.fit(matrix, [x.is_correction for x in examples], sample_weight=emphasis)
    fitted = zip(vectorizer.feature_names_, model.coef_[0], strict=True)
    weights = {name: round(100 * scale[name] * weight) for name, weight in fitted}
    weights["bias"] -= CAUTION
    return {
        name: weight for name, weight in weights.items() if abs(weight) >= MIN_WEIGHT or name in vocabulary
    }


def cross_validate(examples: list[Example], fold_of: Callable[[Example], object]) -> None:
    """Judge each example by a model that has not seen its fold. One without a fold is always learned."""
    tallies: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
    for fold in set(map(fold_of, examples)) - {""}:
        weights = train([x for x in examples if fold_of(x) != fold])
        for x in (x for x in examples if fold_of(x) == fold):
            outcome = x.is_correction, objections.is_objection(x.text, x.situation, weights)
            for name in (f"{x.team} {x.part}", "all real") if x.team else (x.part,):
                tallies[name][outcome] += 1
    for name, tally in sorted(tallies.items()):
        right, false, missed = tally[True, True], tally[False, True], tally[True, False]
        print(
            f"  {name}: precision {right / max(right + false, 1):.2f}, recall {right / (right + missed):.2f} "
            f"of {right + missed} corrections in {tally.total()} prompts"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repo", action="append", required=True, metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--write", action="store_true", help="store the weights in the package")
    arguments = parser.parse_args()
    examples = [*written_examples(), *real_examples(dict(pair.split("=", 1) for pair in arguments.repo))]
    print("Sessions left out:")
    cross_validate(examples, lambda x: crc32(x.group.encode()) % FOLDS)
    print("Teams left out:")
    cross_validate(examples, lambda x: x.team)
    if arguments.write:
        weights = orjson.dumps(train(examples), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        (Path(objections.__file__).parent / objections.WEIGHTS_FILE).write_bytes(weights)


if __name__ == "__main__":
    main()
