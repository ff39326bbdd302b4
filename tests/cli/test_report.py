import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.cli.commands import json_lines, run, write_events
from tests.driver import bash, clean, edit, failure

TRACEBACK = 'Traceback (most recent call last):\n  File "cart.py", line 31, in total\nKeyError: 7\n'


class Page(HTMLParser):
    """Each element's attributes, with its `tag` and the `text` up to the next element."""

    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", "class": ""} | dict(attributes))

    def handle_data(self, data):
        self.text += data
        if self.elements:
            self.elements[-1]["text"] += data

    def of_class(self, name):
        return [element for element in self.elements if name in element["class"].split()]

    def of_tag(self, tag):
        return [element for element in self.elements if element["tag"] == tag]


@pytest.fixture
def report(tmp_path):
    def render(*records):
        result = run("replay", "--html", tmp_path / "r.html", write_events(tmp_path / "e.jsonl", *records))
        assert result.exit_code == 0, result.output
        return Page((tmp_path / "r.html").read_text("utf-8"))

    return render


def test_attempts_go_right_lines_go_up_and_the_alert_stands_on_its_attempt(report):
    page = report(failure(line=10), failure(line=14), failure(line=12), clean())
    marks = page.of_class("mark")
    xs, ys = ([float(mark[name]) for mark in marks] for name in ("cx", "cy"))
    assert xs == sorted(set(xs))
    assert ys[1] < ys[2] < ys[0] < ys[3]
    assert ys[2] == pytest.approx((ys[0] + ys[1]) / 2, abs=0.2)
    (link,) = [one for one in page.of_tag("a") if one["class"] == "alert"]
    assert page.elements[page.elements.index(link) + 2]["x1"] == marks[2]["cx"]
    assert [f"#{card['id']}" for card in page.of_tag("article") if card["class"] == "stuck"] == [link["href"]]


def test_checks_and_refused_edits_are_attempts_and_other_calls_are_not(report):
    refused = edit("agent", None, None, error="not found")
    page = report(bash("ls"), bash("make", TRACEBACK, 1), refused, bash("ls"), bash("make"))
    assert [title["text"] for title in page.of_tag("title")[1:]] == [
        "attempt 1: cart.py:31  KeyError: 7",
        "attempt 2: cart.py  edit refused: not found",
        "attempt 3: passed",
    ]


def test_a_correction_is_a_diff_at_its_last_revision(report):
    saves = [f"def is_free(total):\n    return total {test}\n" for test in ("> 50", ">= 50", ">= 60")]
    page = report(edit("agent", None, saves[0]), edit("user", *saves[:2]), edit("user", *saves[1:]))
    assert [line["text"].rstrip() for line in page.of_tag("del") + page.of_tag("ins")] == [
        "-     return total > 50",
        "+     return total >= 60",
    ]


def test_the_example_session_shows_a_loop_its_end_and_a_correction(report):
    example = Path(__file__).parents[2] / "examples" / "session.jsonl"
    page = report(*map(json.loads, example.read_text("utf-8").splitlines()))
    assert [card["class"] for card in page.of_tag("article")] == ["stuck", "stuck", "recovered", "correction"]


def test_each_session_has_its_plot_and_a_resend_is_not_drawn(report):
    page = report(*(failure(session_id=name, event_id="e") for name in "aab"))
    assert (len(page.of_tag("svg")), len(page.of_class("mark"))) == (2, 2)


@pytest.mark.parametrize("lines", [[0], [None], [2**31 - 1, 0], [5] * 1500])
def test_every_mark_is_inside_a_plot_of_bounded_size(report, lines):
    page = report(*(failure(line=line) for line in lines))
    width, height = map(float, page.of_tag("svg")[0]["viewbox"].split()[2:])
    assert 0 < len(page.of_class("mark")) < 500
    assert all(0 < float(m["cx"]) < width and 0 < float(m["cy"]) < height for m in page.of_class("mark"))


def test_event_text_stays_text_and_nothing_is_loaded(report):
    text = "</title></style></pre>\"'><script>alert(1)</script><img src=x onerror=alert(1)>"
    names = {"session_id": text, "project": text + "!"}
    page = report(*[failure(file=text, message=text, **names)] * 3, edit(None, "a\n", text, text, **names))
    assert text in page.text
    assert not {"script", "img", "link"} & {element["tag"] for element in page.elements}
    assert all(element.get("href", "#").startswith("#") and "src" not in element for element in page.elements)
    assert "url(" not in page.of_tag("style")[0]["text"]


def test_secrets_in_errors_are_masked(report):
    page = report(failure(message="cannot reach postgres://app:s3cr3tPw99@db/shop"))
    assert "postgres://app:" in page.text
    assert "s3cr3tPw99" not in page.text


def test_no_events_give_a_page_that_says_so(report):
    assert "0 events" in report().text


def test_json_still_goes_to_standard_output(tmp_path):
    result = run("replay", "--json", "--html", tmp_path / "r.html", write_events(tmp_path / "e", failure()))
    assert len(json_lines(result)) == 1
    assert (tmp_path / "r.html").exists()


@pytest.mark.parametrize("target", ["other.jsonl", "events"])
def test_a_log_is_never_overwritten(tmp_path, target):
    logs = [write_events(tmp_path / name, failure()) for name in ("events", "other.jsonl")]
    result = run("replay", "--html", tmp_path / target, logs[0])
    assert result.exit_code == 1
    assert "looks like a log" in result.stderr
    assert all(log.read_text().startswith("{") for log in logs)


def loop_in(session, prompt, failures):
    times = [{"session_id": session, "timestamp": 1_770_000_000 + 60 * n} for n in range(failures + 1)]
    attempts = [failure(tokens=500) | when for when in times[1:]]
    return [{"tool": "Prompt", "text": prompt} | times[0], *attempts]


def test_it_opens_with_the_costs_and_lists_sessions_by_prompt_worst_first(report):
    page = report(
        *loop_in("a", "Add tax", 3), *loop_in("b", "Say hello", 0), *loop_in("c", "Fix the cart", 4)
    )
    assert [title["text"] for title in page.of_tag("h3")] == ["Fix the cart", "Add tax", "Say hello"]
    assert page.of_tag("h2")[0]["text"] == "The costliest errors"
    assert [cell["text"] for cell in page.of_tag("td")][1:5] == ["7", "5 min", "2,500", "2"]
    assert {link["href"][1:] for link in page.of_class("session-link")} == {"s0", "s2"}
    assert {"s0", "s2"} <= {element.get("id") for element in page.elements}


def test_many_quiet_sessions_are_folded_away(report):
    page = report(*(bash("ls", session_id=f"s{n}") for n in range(10)))
    assert not any("open" in fold for fold in page.of_tag("details"))


def test_a_failure_that_recurs_stands_with_its_fix_on_the_page_and_in_the_summary(report, tmp_path):
    steps = [bash("npm run unit", 'Missing script: "unit"', 1), bash("npm run test:unit", "ok")]
    page = report(*(step | {"session_id": name, "project": "shop"} for name in "ab" for step in steps))
    summary = run("replay", tmp_path / "e.jsonl").stdout.partition("What your agents keep getting wrong")[2]
    assert all('What worked instead: "npm run test:unit"' in text for text in (page.text, summary))


def test_a_lint_rule_stands_with_an_edit_that_met_it(report):
    bare = "try:\n    load()\nexcept:\n    pass\n"
    steps = [
        edit("agent", None, bare, "io.py"),
        bash("ruff check", "io.py:3:1: E722 Do not use bare `except`\nFound 1 error.", 1),
        edit("agent", bare, bare.replace("except:", "except OSError:"), "io.py"),
        bash("ruff check", "All checks passed!"),
    ]
    page = report(*(step | {"session_id": name, "project": "shop"} for name in "ab" for step in steps))
    assert [line["text"] for line in page.of_class("added")] == ["+ except OSError:\n"]
