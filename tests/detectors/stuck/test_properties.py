from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.lines import diff_lines, map_line, split_lines
from loopwatch.detectors.memory.scopes import MAX_LEARNED_ERRORS
from loopwatch.detectors.stuck.following import patch_between
from tests.detectors.stuck.steps import advice, cart, crash, failing, passing, read, refusal
from tests.driver import Driver, bash, clean, edit, failure

small = st.integers(0, 2)
files = st.sampled_from(["cart.py", "b.py", "c.py"])
events = st.one_of(
    st.builds(
        failure, st.none() | st.integers(0, 200), files, source=st.none() | st.builds(cart, small, small)
    ),
    st.builds(lambda a, b, path: edit("agent", cart(a), cart(b), path), small, small, files),
    st.builds(crash, st.sampled_from(["KeyError: 1", "SyntaxError: x"]), st.integers(0, 200), files),
    st.builds(refusal, st.none() | files),
    st.builds(bash, st.text(max_size=20), st.text(max_size=20), st.none() | small),
    st.sampled_from(
        [failing(), failing("test_a", "test_b"), passing(), clean(), read("x"), bash("x", "", 124)]
    ),
)
bursts = st.lists(st.tuples(st.lists(events, min_size=1, max_size=2), st.integers(1, 8)), max_size=6)
texts = st.text("ab\n", max_size=30)


@given(texts, texts)
def test_hunks_turn_the_old_lines_into_the_new(old, new):
    old_lines, new_lines = split_lines(old), split_lines(new)
    for hunks in (
        diff_lines(old_lines, new_lines),
        *(patch_between(old, new, ns).hunks for ns in ((), range(31))),
    ):
        rebuilt = list(old_lines)
        for hunk in reversed(hunks):
            rebuilt[hunk.old_start : hunk.old_end] = new_lines[hunk.new_start : hunk.new_end]
        assert rebuilt == new_lines
        mapped = [map_line(hunks, line) for line in range(1, len(old_lines) + 1)]
        assert mapped == sorted(mapped)
        assert all(1 <= line <= len(new_lines) + 1 for line in mapped)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), max_size=30), st.sampled_from(["\n", "\r\n"]))
def test_a_line_that_survives_is_followed_to_where_it_stands(fates, ending):
    old, new = [f"old {n}" for n in range(len(fates))], []
    for line, (is_kept, inserted) in zip(old, fates, strict=True):
        new += [f"new {len(new)} {n}" for n in range(inserted)] + [line] * is_kept
    for number, line in enumerate(old, 1):
        if line in new:
            assert (
                patch_between("\n".join(old), ending.join(new), [number]).line_after(number)
                == new.index(line) + 1
            )


@given(st.permutations(range(12)), st.sampled_from(["", "    "]))
def test_a_line_is_followed_when_it_is_moved_or_indented(order, indent):
    old, new = ("".join(f"{gap}line {n}\n" for n in ns) for gap, ns in (("", range(12)), (indent, order)))
    patch = patch_between(old, new, range(1, 13))
    assert [patch.line_after(n + 1) for n in order] == list(range(1, 13))


@settings(max_examples=60)
@given(bursts)
def test_any_session_gets_short_advice_in_steps_and_at_most_one_alert_an_event(bursts):
    driver, first_ids = Driver(), set()
    for event in (event for burst, times in bursts for event in burst * times):
        outputs = advice(event, driver=driver)
        alerts = [output for output in outputs if output["type"] == "stuck"]
        assert len(alerts) <= 1
        assert all(len(alert["message"]) < 2000 and 1 <= alert["step"] <= 6 for alert in alerts)
        first_ids |= {alert["id"] for alert in alerts if alert["step"] == 1}
        for output in outputs:
            if output["type"] == "recovered":
                first_ids.remove(output["stuck_id"])


@settings(max_examples=4)
@given(st.permutations(range(5)), st.integers(1, 3))
def test_state_stops_growing_however_much_is_new(order, times):
    makers = [
        lambda n: failure(n, f"f{n}.py", f"error {n}", source="x\n" * 2500),
        lambda n: crash(f"KeyError: {n}", n, f"f{n}.py", command=f"python m{n}.py"),
        lambda n: refusal(f"f{n}.py"),
        lambda n: bash(f"sed -i s/a/b/ f{n}.py"),
        lambda n: {"tool": "Grep", "input": str(n), "output": "x"},
    ]
    driver, sizes = Driver(), []
    for start in (100, 200):
        driver.send(
            *(
                makers[k](n) | {"timestamp": 1}
                for n in range(start, start + 100)
                for k in order
                for _ in range(times)
            )
        )
        sizes.append(sum(map(len, driver.store.values.values())))
    assert sizes[1] < 1.02 * sizes[0]


def test_learned_scopes_are_capped_per_project():
    driver = Driver()
    for n in range(MAX_LEARNED_ERRORS + 5):
        driver.send(*[failure(message=f"error {n}")] * 3, clean())
    assert sum(b"learned-scopes" in key for key in driver.store.values) == MAX_LEARNED_ERRORS
    hints = driver.send(failure(message="error 4"), failure(message="error 5"))
    assert [hint["start_with_scope"] for hint in hints] == [None, "lines"]


def test_an_event_reads_as_much_in_a_busy_project_as_in_a_new_one():
    def bytes_touched(sessions):
        driver, touched = Driver(), []
        script = [failure(), failing(), refusal()] * 3
        for n in range(sessions):
            driver.send(*(event | {"session_id": f"other{n}"} for event in script))
        get = driver.store.get
        driver.store.get = lambda key: touched.append(len(get(key) or b"")) or get(key)
        driver.send(*(event | {"timestamp": 1, "event_id": f"e{n}"} for n, event in enumerate(script)))
        return sum(touched)

    assert bytes_touched(100) < 1.05 * bytes_touched(1)
