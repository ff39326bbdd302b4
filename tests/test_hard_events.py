"""Events that once crashed or stalled a worker. `benchmarks.hard_events` measures their cost."""

from benchmarks import hard_events
from loopwatch.analysis.tokens import scanner
from loopwatch.languages import dialect_of
from tests.driver import Driver


def test_blocks_nested_deeper_than_the_grammar_holds_get_advice():
    driver = Driver()
    driver.send(*hard_events.nested())
    [stuck] = driver.of_type("stuck")
    assert (stuck["scope"]["level"], stuck["scope"]["end_line"]) == ("lines", 521)


def test_a_file_with_its_quotes_left_escaped_is_corrected():
    driver = Driver()
    driver.send(*hard_events.escaped())
    assert [output["type"] for output in driver.outputs] == ["correction", "overwrite"]


def test_an_escaped_quote_opens_no_string():
    assert not any(token["string"] for token in scanner(dialect_of("a.json", "")).finditer(r'\"a\": \"b"'))


def test_a_large_file_rewritten_is_told_briefly_and_protected():
    driver = Driver()
    correction, overwrite = driver.send(*hard_events.rewritten())
    assert correction["diff_summary"].startswith("rewrote ")
    assert overwrite["divergence_id"] == correction["divergence_id"]
