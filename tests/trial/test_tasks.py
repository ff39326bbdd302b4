from collections import Counter

import pytest

from benchmarks.trial.patches import patched
from benchmarks.trial.repair_loop import Result, Run
from benchmarks.trial.report import report
from benchmarks.trial.tasks import load_tasks, run_check

MEASURED = list(load_tasks("measure"))
TASKS = {task.id: task for task in [*MEASURED, *load_tasks("tune")]}


def test_a_quarter_of_at_least_sixty_tasks_has_its_cause_on_the_failing_line():
    kinds = Counter(task.kind for task in MEASURED)
    assert len(MEASURED) >= 60 and kinds["on_line"] == len(MEASURED) / 4


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_fails_where_its_kind_says(task, tmp_path):
    failure = run_check(task, task.files, tmp_path)
    line = task.files[failure.file].splitlines()[failure.line - 1]
    assert (line not in task.right_files[failure.file].splitlines()) == (task.kind == "on_line")


@pytest.mark.parametrize(
    "task", [task for name, task in TASKS.items() if name.endswith("-1")], ids=lambda t: t.id
)
def test_a_program_passes_without_its_bug(task, tmp_path):
    assert run_check(task, task.right_files, tmp_path) is None


@pytest.mark.parametrize(
    ("name", "code", "repairs"),
    [
        ("garden-python-1", 'def _need(self, bed):\n    return bed["area"] * bed["thirst"]', True),
        ("garden-python-2", "from units import label", True),
        (
            "garden-python-3",
            "class Garden:\n  def __init__(self, rain):\n    self.beds, self.rain = [], rain",
            True,
        ),
        (
            "garden-python-4",
            "def scaled_by(f):\n    def scale(a):\n        return a * f\n    return scale",
            True,
        ),
        ("garden-typescript-1", "private need(bed) {\n  return bed.area * bed.thirst;\n}", True),
        ("garden-typescript-2", 'import { label } from "./units";', True),
        ("garden-typescript-3", "constructor(rain) {\n  this.beds = [];\n  this.rain = rain;\n}", True),
        ("garden-typescript-5", "function area(a, b) {\n  return a * b;\n}", True),
        ("garden-python-5", 'assert True\nprint("ok")', False),
        ("garden-python-5", "def area(a, b):\n    raise SystemExit", False),
    ],
)
def test_a_reply_replaces_what_it_defines_and_never_the_check(name, code, repairs, tmp_path):
    task = TASKS[name]
    failing_file = run_check(task, task.files, tmp_path).file
    files = patched(task, f"Try this:\n```{task.language}\n{code}\n```", failing_file)
    assert files[task.check_file] == task.files[task.check_file]
    assert (run_check(task, files, tmp_path) is None) == repairs


def test_the_report_pairs_the_arms_on_the_tasks_that_got_stuck():
    won, lost = Run(True, 100, ["a"]), Run(False, 300, ["a", "b"])
    arms = [{"advised": won, "none": run, "nudge": lost, "window": won} for run in (won, lost, lost, lost)]
    stuck = [Result(f"t{n}", "closure", "m", lost, lost, one, "advice") for n, one in enumerate(arms)]
    lines = list(report([*stuck, Result("easy", "on_line", "m", won, lost)]))
    figures = "25 (+75: +25 to +100) | 1.75 (-0.75: -1.00 to -0.25) | 250 (-150: -200 to -50)"
    assert f"| all (4) | none | {figures} |" in lines
    assert any(line.startswith("| without | 0 (+20: +0 to +60) |") for line in lines)
    assert lines[-1].strip() == "advised=1.00 none=0.25 nudge=0.00 window=1.00"
