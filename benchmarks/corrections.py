"""Scores corrections on pairs of an AI's commit and a person's next one, beside always saying `bug_fix`.

    python -m benchmarks.corrections --repo Aider-AI/aider=GIT_DIR \\
        --repo cloudflare/workers-oauth-provider=GIT_DIR [--texts 30]

The labels are model-labelled. A hash of each pair's id puts it in the half that the rules were tuned on,
or in the half that was held out.
"""

import argparse
import random
import subprocess
from hashlib import sha256
from pathlib import Path

import msgspec

from benchmarks.rig.edits import EditedFile
from loopwatch.events.outputs import Correction

LABELS = Path(__file__).parent / "labels" / "corrections.jsonl"
SEED = 2


class Label(msgspec.Struct):
    id: str
    repo: str
    path: str
    ai_commit: str
    human_commit: str
    correction: bool
    pattern: str | None
    # Other fair answers.
    also: list[str | None]

    @property
    def is_held_out(self) -> bool:
        return sha256(self.id.encode()).digest()[0] % 2 == 1


def correction_of(path: str, original: str, by_agent: str, by_person: str) -> Correction | None:
    file = EditedFile(path)
    file.edit("agent", original, by_agent)
    return file.edit("user", by_agent, by_person)


def versions(label: Label, git_dir: str) -> list[str]:
    texts: list[str] = []
    for commit in (f"{label.ai_commit}^", label.ai_commit, label.human_commit):
        shown = subprocess.run(["git", "-C", git_dir, "show", f"{commit}:{label.path}"], capture_output=True)
        # Only the first may be missing: the AI's commit can be the one that made the file.
        if shown.returncode and texts:
            raise SystemExit(f"{git_dir} does not hold {commit}:{label.path}")
        texts.append(shown.stdout.decode())
    return texts


def report(name: str, labels: list[Label], said: dict[str, str]) -> None:
    real = [label for label in labels if label.correction]
    others = [label for label in labels if not label.correction]
    figures = {
        "recall": [label.id in said for label in real],
        "false alarms": [label.id in said for label in others],
        "fair": [label.id in said and said[label.id] in (label.pattern, *label.also) for label in real],
        "exact": [said.get(label.id) == label.pattern for label in real],
    }
    cells = [
        f"{title} {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.0%})" for title, hits in figures.items()
    ]
    print(f"{name:15}", ", ".join(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repo", action="append", default=[], metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--texts", type=int, default=0, help="print a seeded sample of the correction texts")
    arguments = parser.parse_args()
    git_dirs = dict(pair.partition("=")[::2] for pair in arguments.repo)
    labels = msgspec.json.Decoder(Label).decode_lines(LABELS.read_bytes())
    if missing := sorted({label.repo for label in labels} - set(git_dirs)):
        parser.error(f"needs --repo {missing[0]}=GIT_DIR")

    results = {
        label.id: correction_of(label.path, *versions(label, git_dirs[label.repo])) for label in labels
    }
    found = {pair: correction for pair, correction in results.items() if correction}
    said: dict[str, str] = {pair: correction.pattern for pair, correction in found.items()}
    report("tuned on", [label for label in labels if not label.is_held_out], said)
    report("held out", [label for label in labels if label.is_held_out], said)
    report("all", labels, said)
    report("always bug_fix", labels, dict.fromkeys(results, "bug_fix"))
    for pair in random.Random(SEED).sample(list(found), min(arguments.texts, len(found))):
        print(f"\n{pair} {found[pair].file_path}\n{found[pair].correction_candidate.correction_text}")


if __name__ == "__main__":
    main()
