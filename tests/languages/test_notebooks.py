import json

import pytest

from loopwatch.analysis.changes import analyse_change
from loopwatch.languages.notebooks import authored_text


def script(*cells, **dumping):
    return authored_text("a.ipynb", json.dumps({"cells": cells, "metadata": {}}, **dumping))


def code(source, **rest):
    return {"cell_type": "code", "source": source, "outputs": [], "execution_count": None} | rest


def test_running_clearing_and_saving_change_nothing():
    ran = code(["a = 1\n", "print(a)"], outputs=[{"text": ["1\n"]}], execution_count=4, id="c1")
    assert script(code("a = 1\nprint(a)\n")) == script(ran, code([]), indent=1) == "a = 1\nprint(a)\n"


def test_a_changed_cell_is_told_as_code():
    title = {"cell_type": "markdown", "source": ["It's the sum"]}
    before, after = (
        script(title, code(f"%time\n{name} = 1"), code(f"print({name})")) for name in ("a", "total")
    )
    assert analyse_change("a.ipynb", before, after).advice == "Use the name `total` instead of `a`."


@pytest.mark.parametrize("content", ["<<<<<<< HEAD\n{}", "[]", '{"cells": 3}', '{"a":' * 50_000], ids=len)
def test_a_broken_notebook_has_unknown_content(content):
    assert authored_text("a.ipynb", content) is None
    assert authored_text("a.json", content) == content
