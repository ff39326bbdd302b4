import msgspec
import pytest

from loopwatch.detectors.memory import lessons
from loopwatch.events.outputs import Correction
from tests.analysis.changes.cases import files
from tests.detectors.corrections.events import DAY_S, prompt, state_of, write
from tests.driver import edit, failure


def code(call, name):
    return f'def {name}():\n    {call}("{name} done")\n'


def correct(driver, *names, old="print", new="log.info"):
    for name in names:
        before, path = code(old, name), f"{name}.py"
        driver.send(write(before, path), edit("user", before, code(new, name), path))


def taught(driver):
    """What a new session is told, which `lessons_from` must agree with."""
    told = driver.send(prompt(session_id=f"new{len(driver.store.values)}"))
    corrections = msgspec.convert(driver.of_type("correction"), list[Correction])
    derived = msgspec.to_builtins(lessons.lessons_from(corrections + corrections[::-1]))
    fields = ("project", "message", "pattern", "count", "examples")
    assert [[one[name] for name in fields] for one in told] == [
        [one[name] for name in fields] for one in derived
    ]
    return told


def test_the_third_time_makes_a_lesson(driver):
    correct(driver, "pay", "ship")
    assert taught(driver) == []
    correct(driver, "mail")
    (lesson,) = taught(driver)
    assert lesson["count"] == 3 and "log.info" in lesson["message"]
    assert [example["file"] for example in lesson["examples"]] == ["pay.py", "ship.py", "mail.py"]


@pytest.mark.parametrize("event", [prompt(), failure()])
def test_each_new_session_of_the_project_is_told_once(driver, event):
    correct(driver, "pay", "ship", "mail")
    for place in [{}, {"session_id": "a"}, {"session_id": "a"}, {"session_id": "b", "project": "other"}]:
        driver.send(event | place)
    assert [lesson["session_id"] for lesson in driver.of_type("lesson")] == ["a"]


def test_opposites_never_merge_and_only_the_stronger_is_told(driver):
    correct(driver, "a", "b")
    correct(driver, "c", "d", old="log.info", new="print")
    assert taught(driver) == []
    correct(driver, "e", "f")
    correct(driver, "g", old="log.info", new="print")
    (lesson,) = taught(driver)
    assert lesson["count"] == 4 and "log.info" in lesson["examples"][0]["after"]


def test_revisions_count_once_and_retractions_uncount(driver):
    correct(driver, "pay", "ship")
    saved = code("log.info", "ship")
    driver.send(edit("user", saved, saved.replace("done", "sent"), "ship.py"))
    assert taught(driver) == []
    correct(driver, "mail")
    assert [lesson["count"] for lesson in taught(driver)] == [3]
    driver.send(edit("user", code("log.info", "mail"), code("print", "mail"), "mail.py"))
    assert taught(driver) == []


def test_spoken_corrections_become_lessons_whatever_their_wording(driver):
    driver.send(write(), prompt("No, use pnpm, not npm."), prompt("Don't use npm, use pnpm."))
    driver.send(prompt("Use npm instead of pnpm."), *[prompt("No, that's wrong.")] * 3)
    assert taught(driver) == []
    driver.send(prompt("Please use pnpm instead of npm."))
    assert [lesson["count"] for lesson in taught(driver)] == [3]


@pytest.mark.parametrize(
    ("said", "count"),
    [
        (
            [
                "Don't use print, use the logger.",
                "No print statements please.",
                "Stop using `print` for logs",
            ],
            1,
        ),
        (["Don't add a new file.", "Don't add a new dependency.", "Never add new tables."], 0),
        (["Never use `any` in this codebase.", "Don't use any, it hides bugs", "Stop using any"], 1),
    ],
)
def test_one_thing_forbidden_in_three_wordings_is_one_lesson(driver, said, count):
    driver.send(write(), *map(prompt, said))
    assert [all(each in lesson["message"] for each in said) for lesson in taught(driver)] == [True] * count


def test_a_lesson_lasts_ninety_days(driver):
    correct(driver, "pay", "ship", "mail")
    driver.arrival_s += 89 * DAY_S
    assert len(driver.send(prompt(session_id="a"))) == 1
    driver.arrival_s += 3 * DAY_S
    assert driver.send(prompt(session_id="b")) == []


def test_rare_rules_do_not_push_out_a_lesson(driver, monkeypatch):
    monkeypatch.setattr(lessons, "MAX_RULES", 4)
    correct(driver, "pay", "ship", "mail")
    for number in range(10):
        correct(driver, f"f{number}", old=f"say{number}", new=f"emit{number}")
    assert [lesson["count"] for lesson in taught(driver)] == [3]
    assert sum(lessons.TALLIES.name.encode() in key for key in driver.store.values) == 4


@pytest.mark.parametrize(
    ("kind", "before", "after", "said"),
    [
        ("py", "return get(@)", "return get(@, timeout=5)", "Pass `timeout=5` to `get`"),
        ("py", "@Id = 1\nreturn @Id", "@_id = 1\nreturn @_id", "in snake_case, not in camelCase"),
        ("py", "def f(@):\n    go()", "def f(@: @.Row):\n    go()", "Write type annotations"),
        ("a.ts", "import { @ } from 'lodash';", "import { @ } from 'lodash-es';", "lodash-es"),
        ("rs", "let v = @().unwrap();", "let v = @()?;", "?` instead of"),
        ("go", "v, _ := @()", "v, err := @()\nif err != nil {\n  return 0, err\n}", "if err != nil"),
    ],
)
def test_one_correction_with_other_names_is_one_lesson(driver, kind, before, after, said):
    for name in ("pay", "ship", "mail"):
        path, old, new = files(kind, before.replace("@", name), after.replace("@", name))
        driver.send(write(old, f"{name}/{path}"), edit("user", old, new, f"{name}/{path}"))
    (lesson,) = taught(driver)
    assert said in lesson["message"]


def test_one_call_replaced_by_several_is_one_lesson(driver):
    for name, new in [("pay", "log.info"), ("ship", "logger.debug"), ("mail", "log.warning")]:
        correct(driver, name, new=new)
    (lesson,) = taught(driver)
    assert (
        "Do not call `print`. People used `log.info`, `logger.debug` and `log.warning`" in lesson["message"]
    )


@pytest.mark.parametrize("commented", ["    # Call it\n    @(1)\n", "    @(1)  # Call it\n"])
def test_comments_deleted_inside_larger_edits_are_one_lesson(driver, commented):
    for name in ("pay", "ship", "mail"):
        before, after = "def f():\n" + commented.replace("@", name), f"def f():\n    {name}(1, {name}_id)\n"
        driver.send(write(before, f"{name}.py"), edit("user", before, after, f"{name}.py"))
    (lesson,) = taught(driver)
    assert "Leave out comments" in lesson["message"]


@pytest.mark.parametrize("line", ["breakpoint()", "import pdb; pdb.set_trace()", "print(x)", "# TODO: why?"])
def test_what_a_person_adds_to_look_around_is_neither_taught_nor_protected(driver, line):
    before, after = (
        "def f(x):\n    go(x)\n    return x\n",
        f"def f(x):\n    go(x)\n    {line}\n    return x\n",
    )
    for path in ("a.py", "b.py", "c.py"):
        driver.send(write(before, path), edit("user", before, after, path))
    is_note = "TODO" in line
    assert taught(driver) == [] and len(driver.of_type("correction")) == 3 * is_note
    assert [output["kind"] for output in driver.send(write(before, "c.py"))] == ["lost_work"] * is_note


def test_lessons_are_told_again_after_compaction(driver):
    correct(driver, "pay", "ship", "mail")
    start = {"tool": "SessionStart", "actor": "tool"}
    assert [len(driver.send(start | {"input": why})) for why in ("resume", "compact")] == [0, 1]


def decide(driver, decision, *arguments):
    state = state_of(driver)
    assert decision(state, lessons.list_lessons(state)[0].id, *arguments) and not decision(state, "other")
    state.commit()


def test_a_lesson_is_heeded_unless_it_is_taught_again(driver):
    correct(driver, "pay", "ship", "mail")
    told = driver.send(*(prompt(session_id=name) for name in "abc"), prompt(session_id="d", shadow=True))
    correct(driver, "post")
    (item,) = lessons.list_lessons(state_of(driver))
    assert (item.id, item.told, item.heeded, len(item.evidence)) == (told[0]["lesson_id"], 3, 2, 3)


def test_a_forgotten_lesson_is_not_learned_again(driver):
    correct(driver, "pay", "ship", "mail")
    decide(driver, lessons.forget_lesson)
    for day in (80, 160):
        driver.arrival_s = day * DAY_S
        correct(driver, *(f"{name}{day}" for name in "abc"))
        assert driver.send(prompt(session_id=f"new{day}")) == []


def test_a_pinned_lesson_keeps_its_words_and_outlives_its_corrections(driver):
    correct(driver, "pay", "ship", "mail")
    decide(driver, lessons.pin_lesson, "Log,\n\nnever print.")
    for day in (0, 80, 160):
        driver.arrival_s = day * DAY_S
        (lesson,) = driver.send(prompt(session_id=f"new{day}"))
        assert lesson["message"].endswith(': "Log, never print."')
