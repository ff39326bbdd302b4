import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopwatch.detectors.workspace.files import MAX_FILE_BYTES
from tests.detectors.corrections.events import CART, FIXED, prompt, read, write
from tests.driver import Driver, edit

SECRET = "made-up-" + "example-value-42"
OTHER = "def other():\n    x()\n"
MINIFIED = "".join(f"var a{n}=f({n});" for n in range(5000))


def test_a_minified_file_is_quoted_where_it_differs(driver):
    after = MINIFIED.replace("f(4000)", "g(4000)")
    (correction,) = driver.send(write(MINIFIED, "a.js"), edit("user", MINIFIED, after, "a.js"))
    assert "f(4000)" in correction["ai_content"] and "g(4000)" in correction["user_content"]
    assert len(orjson.dumps(correction)) < 5000


def test_a_rebuilt_bundle_is_not_inferred_to_be_a_persons(driver):
    assert driver.send(write(MINIFIED, "a.js"), read(MINIFIED.replace("f(", "g("), "a.js")) == []


@pytest.mark.parametrize(
    "filler", ["\0", "\ufffd" * 500, "#" * MAX_FILE_BYTES], ids=["nul", "undecodable", "large"]
)
def test_binary_and_very_large_files_are_not_followed(driver, filler):
    before, after = CART + filler, FIXED + filler
    assert driver.send(write(), edit("agent", CART, before), read(after), read(FIXED)) == []
    assert driver.send(write(before), edit("user", None, after)) == []
    assert sum(map(len, driver.store.values.values())) < 2000


def test_another_decoding_is_no_change_but_a_fix_beside_it_is(driver):
    assert driver.send(write("# café\n" + CART), read("# caf\ufffd\n" + CART)) == []
    assert len(driver.send(read("# caf\ufffd\n" + FIXED))) == 1


def test_a_rewrite_of_every_other_line_stays_small(driver):
    def content(word):
        return "".join(f"{word if n % 2 else 'kept'} {n} {'é' * 20}\n" for n in range(12_000))

    first, second, third = content("old"), content("agent"), content("person")
    driver.send(edit("agent", first, second, "a.txt"), edit("user", second, third, "a.txt"))
    driver.send(edit("agent", third, second, "a.txt"))
    assert [output["type"] for output in driver.outputs] == ["correction", "overwrite"]
    assert max(len(orjson.dumps(output)) for output in driver.outputs) < 30_000
    assert max(map(len, driver.store.values.values())) < 2 * len(third.encode())


def test_a_removed_secret_is_in_no_output_and_no_lasting_state(driver):
    before = f'DB_PASSWORD = "{SECRET}"\n' + "x = 1\n" * 9 + f'connect("{SECRET}", retries=1)\n'
    after = before.replace("retries=1", "retries=2").replace(f'= "{SECRET}"', "= getenv()")
    driver.send(write(before), edit("user", before, after), edit("agent", after, before))
    driver.send(prompt(), prompt(f"Never write password={SECRET} down."))
    assert len(driver.outputs) >= 3 and SECRET.encode() not in orjson.dumps(driver.outputs)
    lasting = [value for value in driver.store.values.values() if value[1]]
    assert lasting and not any(SECRET.encode() in value for value in lasting)


def test_a_secret_is_masked_before_the_text_is_cut(driver):
    before = f"connect({'a, ' * 58}password='{SECRET}')\n"
    driver.send(write(before), edit("user", before, "connect()\n"))
    assert driver.outputs and SECRET[:8].encode() not in orjson.dumps(driver.outputs)


def test_an_event_writes_no_more_in_a_project_of_many_sessions():
    def written(sessions):
        driver = Driver()
        for number in range(sessions):
            driver.send(prompt(session_id=f"s{number}"), write(session_id=f"s{number}"))
        before = dict(driver.store.values)
        driver.send(
            write(OTHER, session_id="last"), edit("user", OTHER, OTHER + "    y()\n", session_id="last")
        )
        return sum(len(value) for key, value in driver.store.values.items() if before.get(key) != value)

    assert written(200) < 1.1 * written(2)


PIECES = [
    "\n",
    "\n",
    "\r\n",
    "\r",
    "\n...\n",
    "\ufeff",
    "    ",
    "total = 1",
    "if total > 0:",
    "import a",
    "}",
    "é",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
FILE_EVENTS = st.fixed_dictionaries(
    {"tool": st.sampled_from(["Edit", "Edit", "Write", "Read", "Prompt"]), "file_path": st.just("a.py")},
    optional={
        "actor": st.sampled_from(["agent", "user", "tool"]),
        "session_id": st.just("s2"),
        "content_before": st.none() | TEXTS,
        "replace_all": st.booleans(),
    }
    | dict.fromkeys(["content_after", "old_string", "new_string"], TEXTS),
)


@given(st.lists(FILE_EVENTS, min_size=4, max_size=12))
def test_any_mix_of_edits_gives_revisions_in_order(events):
    driver, revisions = Driver(), {}
    driver.send(*events)
    for correction in driver.of_type("correction"):
        assert correction["revision"] == revisions.get(correction["divergence_id"], 0) + 1
        revisions[correction["divergence_id"]] = correction["revision"]
    assert all(1 <= each["start_line"] <= each["end_line"] for each in driver.of_type("overwrite"))
