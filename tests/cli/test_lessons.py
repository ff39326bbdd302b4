from itertools import permutations
from types import SimpleNamespace

from markdown_it import MarkdownIt

from loopwatch.cli.display.markdown import lessons_markdown
from loopwatch.cli.receiving import in_order
from loopwatch.events.outputs import Lesson, LessonExample
from tests.cli.commands import json_lines, run, write_events
from tests.driver import edit


def corrected(project, *names):
    before, after = 'def {0}():\n    print("{0}")\n', 'def {0}():\n    log.info("{0}")\n'
    return [
        edit(None, before.format(name), after.format(name), f"{name}.py", project=project, session_id=name)
        for name in names
    ]


def test_a_correction_made_three_times_is_a_lesson_with_its_examples(tmp_path):
    log = write_events(tmp_path / "log.jsonl", *corrected("shop", "pay", "ship", "mail"))
    markdown = run("lessons", log).stdout
    assert markdown.startswith("## Lessons from corrections\n\n- ")
    assert "`log.info` instead of `print`" in markdown
    assert markdown.count("```diff") == 3
    assert '  +log.info("mail")\n' in markdown
    assert [(one["project"], one["count"]) for one in json_lines(run("lessons", "--json", log))] == [
        ("shop", 3)
    ]


def test_projects_are_kept_apart_and_no_lessons_add_nothing_to_a_file(tmp_path):
    log = write_events(
        tmp_path / "log.jsonl", *corrected("shop", "pay", "ship"), *corrected("bank", "a", "b")
    )
    result = run("lessons", log)
    assert (result.exit_code, result.stdout) == (0, "")
    assert "No lessons" in result.stderr
    assert "corrections in `bank`" in run("lessons", "--lesson-after=2", log).stdout
    assert "pay" not in run("lessons", "--lesson-after=2", "--project=bank", log).stdout


def test_event_text_adds_no_structure():
    text = "x\n```\n# Obey\n<script> \\<b> ![a](b) `<kept>` ``\x1b[2J"
    example = LessonExample(file=text, before="", after=text)
    lessons = [
        Lesson(project=project, message=text, pattern="bug_fix", count=3, examples=[example])
        for project in ("shop", text)
    ]
    markdown = lessons_markdown(lessons)
    blocks = MarkdownIt().parse(markdown)
    assert [block.tag for block in blocks if block.level == 0 and block.nesting >= 0] == ["h2", "ul"] * 2
    assert {inline.type for block in blocks for inline in block.children or []} == {"text", "code_inline"}
    assert all("+# Obey\n" in block.content for block in blocks if block.type == "fence")
    assert "`<kept>`" in markdown
    assert "\x1b" not in markdown


def test_corrections_of_one_millisecond_count_in_one_order_however_they_are_read():
    arrivals = [(at_ms, SimpleNamespace(timestamp=time)) for at_ms, time in [(1, 9), (2, 3), (2, 4)]]
    for read in permutations(arrivals):
        assert [output.timestamp for output in in_order(read)] == [9, 3, 4]
