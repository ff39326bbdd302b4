import json

import pytest

from tests.cli.commands import json_lines, run, write_events
from tests.driver import edit

AGENTS = "def is_free(total):\n    return total > 50\n"
FIRST_SAVE, SECOND_SAVE = AGENTS.replace("> 50", ">= 50"), AGENTS.replace("> 50", ">= 60")
RULE = "No, never use floats for money."


@pytest.fixture
def log(tmp_path):
    def saves(path, *contents, **fields):
        pairs = zip((AGENTS, *contents), contents, strict=False)
        return [
            edit("agent", None, AGENTS, path, **fields),
            *(edit("user", *pair, path, **fields) for pair in pairs),
        ]

    return write_events(
        tmp_path / "log.jsonl",
        *saves("revised.py", FIRST_SAVE, SECOND_SAVE, session_id="a"),
        *saves("restored.py", FIRST_SAVE, AGENTS, session_id="a"),
        edit("agent", None, "price = 1.5\n", session_id="b"),
        {"tool": "Prompt", "text": RULE, "session_id": "b"},
    )


def test_the_last_revision_stands_and_a_retracted_correction_drops_out(log):
    corrections = json_lines(run("divergences", "--json", log))
    assert [(c["file_path"], c["revision"], c["source"]) for c in corrections] == [
        ("revised.py", 2, "silent"),
        (None, 1, "verbal"),
    ]


def test_the_list_is_the_default_and_has_no_diffs(log):
    listed, diffs = (run("divergences", flag, log).stdout for flag in ("--list", "--show-diff"))
    assert run("divergences", log).stdout == listed
    assert "revised.py" in listed
    assert "never use floats" in listed
    added = [line for line in diffs.splitlines() if line not in listed.splitlines()]
    assert added == [
        "      def is_free(total):",
        "    -     return total > 50",
        "    +     return total >= 60",
    ]


def test_candidates_of_both_kinds_come_as_an_array_or_one_a_line(log):
    candidates = json.loads(run("divergences", "--generate-corrections", log).stdout)
    assert candidates == [c["correction_candidate"] for c in json_lines(run("divergences", "--json", log))]
    assert candidates[1]["user_message"] == RULE
    assert json_lines(run("divergences", "--generate-corrections", "--json", log)) == candidates


def test_one_session_can_be_chosen(log):
    assert [c["session_id"] for c in json_lines(run("divergences", "--json", "--session=b", log))] == ["b"]
    nothing = run("divergences", "--session=c", log)
    assert (nothing.exit_code, nothing.stdout, nothing.stderr) == (0, "", "No corrections in session c.\n")


def test_a_session_includes_its_runs_and_sub_agents(tmp_path):
    sessions = ["a", "a#2", "a/agent-7", "a2"]
    log = write_events(
        tmp_path / "log.jsonl", *(edit(None, AGENTS, FIRST_SAVE, session_id=s) for s in sessions)
    )
    found = json_lines(run("divergences", "--json", "--session=a", log))
    assert [correction["session_id"] for correction in found] == sessions[:3]


def test_saved_outputs_are_read_in_any_order_and_with_duplicates(log, tmp_path):
    outputs = json_lines(run("replay", "--json", log))
    saved = write_events(tmp_path / "saved.jsonl", *outputs, *reversed(outputs))
    assert run("divergences", "--json", saved).stdout == run("divergences", "--json", log).stdout


def test_a_bad_record_is_reported_and_the_corrections_are_still_shown(log):
    log.write_text(log.read_text() + '{"type": "correction", "divergence_id": 7}\n')
    result = run("divergences", "--json", log)
    assert (result.exit_code, len(json_lines(result))) == (1, 2)
    assert "not a correction" in result.stderr
