import json

import pytest

from loopwatch.events.bad_input import BadInputError
from loopwatch.readers.inputs import read_records
from tests.driver import Driver

START = "\n# aider chat started at 2024-05-21 14:51:17\n\n#### Fix the total  \n#### please  \n"
TRACEBACK = "Traceback (most recent call last):\n  File \"cart.py\", line 2, in total\nKeyError: 'x'"


def read(text, name="log"):
    return [record for _, record in read_records(iter([text.encode()]), name)]


def fields(records, *names):
    return [tuple(record.get(name) for name in names) for record in records]


def aider_says(*lines):
    return "".join(f"> {line}  \n" for text in lines for line in text.split("\n"))


def block(old, new, path="cart.py"):
    return f"\nA fix:\n\n{path}\n```python\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n\n"


def applied(old, new, *then):
    return block(old, new) + aider_says("Applied edit to cart.py", *then)


LINT = ("cart.py:2:5: F821 undefined name 'msg'", "Attempt to fix lint errors? yes")
TEST = (TRACEBACK, "Attempt to fix test errors? yes")
REFUSED = (
    "The LLM did not conform to the edit format.",
    "# 1 SEARCH/REPLACE block failed to match!",
    "## SearchReplaceNoExactMatch: This SEARCH block failed to exactly match lines in cart.py",
)


def test_aider_edits_and_checks_with_the_passes_that_it_leaves_unsaid():
    records = read(START + applied("a", "b", *LINT) + applied("b", "c", *TEST) + applied("c", "d"))
    assert fields(records, "tool", "new_string", "command", "exit_code") == [
        ("Prompt", None, None, None),
        ("Edit", "b\n", None, None),
        ("Bash", None, "lint cart.py", 1),
        ("Edit", "c\n", None, None),
        ("Bash", None, "lint cart.py", 0),
        ("Bash", None, "tests", 1),
        ("Edit", "d\n", None, None),
        ("Bash", None, "tests", 0),
    ]
    assert (records[0]["text"], records[5]["output"]) == ("Fix the total\nplease", TRACEBACK)


def test_each_aider_chat_is_a_session():
    assert fields(read(START * 2, "a.md"), "session_id", "timestamp") == [
        (f"a.md#{n}", 1716303077) for n in (1, 2)
    ]


def test_aider_refuses_one_file_of_a_reply():
    partly = aider_says(*REFUSED, "# The other 1 SEARCH/REPLACE block were applied successfully.")
    records = read(START + block("a", "b") + block("c", "d", "tax.py") + partly)
    assert fields(records[1:], "file_path", "error") == [
        ("tax.py", None),
        ("cart.py", "1 SEARCH/REPLACE block failed to match!"),
    ]


def test_aider_refuses_a_malformed_reply():
    said = aider_says(REFUSED[0], "Here is my fix", "^^^ Incomplete SEARCH/REPLACE block.")
    assert (
        read(START + "\ncart.py\n<<<<<<< SEARCH\na\n\n" + said)[1]["error"]
        == "Incomplete SEARCH/REPLACE block."
    )


def test_markdown_in_a_reply_is_neither_aider_nor_the_person():
    new = "> Applied edit to x.py\n#### Heading"
    assert fields(read(START + "\n#### My plan\n" + applied("a", new))[1:], "file_path", "new_string") == [
        ("cart.py", f"{new}\n")
    ]


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("  \n", "\n")],
)
@pytest.mark.parametrize(
    "report", [LINT, TEST, ("cart.py:\n  1│def f(\n  2█    x y", "Attempt to fix lint errors? yes")]
)
def test_an_aider_loop_is_found_however_the_file_was_saved(saved, report):
    driver = Driver()
    driver.send(*read(saved(START + "".join(applied(n, n + 1, *report) for n in range(3)))))
    assert [(alert["file"], alert["line"]) for alert in driver.of_type("stuck")] == [("cart.py", 2)]


def mini(*messages):
    info = {"exit_status": "Submitted", "config": {"environment": {"cwd": "/testbed"}}}
    opening = [{"role": "system", "content": "…"}, {"role": "user", "content": "The task"}]
    return json.dumps({"info": info, "messages": [*opening, *messages]}, indent=2)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("<returncode>1</returncode>\n<output>\na </output> b\n</output>", [("a </output> b\n", 1)]),
        ([{"type": "text", "text": "<returncode>0</returncode>\n<output>\n</output>"}], [("", 0)]),
        (
            "<returncode>2</returncode><output_head>\na\n</output_head>\n<output_tail>\nz</output_tail>",
            [("a\nz", 2)],
        ),
        (
            "The last command <command>make</command> timed out and has been killed.\n<output>\na</output>",
            [("a", 124)],
        ),
        ("Please always provide EXACTLY ONE action", []),
    ],
)
def test_mini_swe_agent_results(answer, expected):
    asked = {"role": "assistant", "content": "THOUGHT: x\n\n```bash\nmake\n```"}
    prompt, *records = read(mini(asked, {"role": "user", "content": answer}))
    assert prompt["text"] == "The task"
    assert fields(records, "command", "root", "output", "exit_code") == [
        ("make", "/testbed", *e) for e in expected
    ]


def test_mini_swe_agent_tool_calls():
    calls = [{"function": {"name": "bash", "arguments": json.dumps({"command": c})}} for c in ("ls", "make")]
    answers = [{"role": "tool", "content": json.dumps({"returncode": n, "output": "x"})} for n in (0, 2)]
    records = read(mini({"role": "assistant", "content": None, "tool_calls": calls}, *answers))
    assert fields(records[1:], "command", "exit_code") == [("ls", 0), ("make", 2)]


def test_a_cut_trajectory_names_the_cause():
    (error,) = read(mini()[:-20])
    assert isinstance(error, BadInputError)
    assert "cut or damaged" in str(error)


def swe(*steps, state=None):
    state = state or {"open_file": "/repo/cart.py", "working_dir": "/repo"}
    trajectory = [
        {"action": action, "observation": observation, "state": state} for action, observation in steps
    ]
    return json.dumps({"environment": "swe_main", "trajectory": trajectory})


def test_swe_agent_actions():
    records = read(
        swe(
            ("open cart.py 3", "[File: cart.py]"),
            ("edit 'a b' 'c'", "Text replaced."),
            ("str_replace_editor create /repo/new.py --file_text 'x = 1'", "File created successfully"),
            (
                "str_replace_editor str_replace /repo/a.py --old_str x --new_str y",
                "No replacement was performed",
            ),
            ("python cart.py\n", TRACEBACK),
        )
    )
    assert fields(records, "tool", "file_path", "old_string", "content_after", "error") == [
        ("Read", None, None, None, None),
        ("Edit", "/repo/cart.py", "a b", None, None),
        ("Write", "/repo/new.py", None, "x = 1", None),
        ("Edit", "/repo/a.py", "x", None, "No replacement was performed"),
        ("Bash", None, None, None, None),
    ]


def test_a_refused_swe_agent_edit_takes_its_line_from_the_action():
    refused = (
        "Your proposed edit has introduced new syntax error(s). Please retry.\n\nERRORS:\n- E999 SyntaxError"
    )
    state = json.dumps({"open_file": "/repo/cart.py", "working_dir": "/repo"})
    driver = Driver()
    driver.send(*read(swe(*[("edit 287:295\nx = (\nend_of_edit\n", refused)] * 3, state=state)))
    assert fields(driver.of_type("stuck"), "kind", "file", "line") == [("edit_rejected", "cart.py", 287)]
