import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopwatch.events.json_codec import MAX_RECORD_BYTES
from loopwatch.readers.inputs import Entry, Problem, Skipped, find_sources, read_events, read_records
from tests.driver import bash, failure

RECORDS = [failure(message='café "}]" \\'), bash("make", "a\r\nb\u2028c"), failure(line=11, timestamp=50)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
FORMS = {
    "byte-order mark": codecs.BOM_UTF8 + LINES.encode(),
    "CRLF": LINES.replace("\n", "\r\n").encode(),
    "CR": LINES.replace("\n", "\r").encode(),
    "blank lines": ("\n \n" + LINES.replace("\n", "\n\t\n")).encode(),
    "no last newline": LINES.rstrip().encode(),
    "UTF-16": LINES.encode("utf-16"),
    "array": json.dumps(RECORDS).encode(),
    "indented array": codecs.BOM_UTF8 + json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode(),
    "indented records": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "sorted keys": "\n".join(json.dumps(record, sort_keys=True) for record in RECORDS).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read_file(content, name="run.jsonl"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_paths(tmp_path / name)

    return read_file


def read_paths(*paths):
    return list(read_events(find_sources(paths)))


def outline(items):
    return [(item.line, "ok" if isinstance(item, Entry) else item.cause.split(":")[0]) for item in items]


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_how_a_file_was_saved_changes_nothing(read, content):
    expected = [entry.event for entry in read(LINES)]
    assert len(expected) == 3
    assert [entry.event for entry in read(content)] == expected


# Lines that end in CR alone are told from the first read, which only a file makes large enough.
@given(st.sampled_from([content for name, content in FORMS.items() if name != "CR"]), st.integers(1, 300))
def test_where_a_pipe_cuts_the_bytes_changes_nothing(content, size):
    chunks = (content[start : start + size] for start in range(0, len(content), size))
    assert [record for _, record in read_records(chunks, "stdin")] == RECORDS


def test_a_file_gives_the_session_and_a_record_the_next_ones_time(read):
    headers = [entry.event.header for entry in read(LINES + LINES)]
    assert {header.session_id for header in headers} == {"run.jsonl"}
    assert [header.timestamp_s for header in headers] == [0, 0, 50, 50, 50, 50]
    assert len({header.event_id for header in headers}) == 6


def test_bad_lines_are_placed_and_the_rest_go_on(read):
    good = json.dumps(failure())
    lines = [
        "oops",
        good,
        "",
        "[1]",
        good[:30],
        json.dumps(failure(line="x")),
        "x" * (MAX_RECORD_BYTES + 9),
        good,
    ]
    assert outline(read("\n".join(lines))) == [
        (1, "not_json"),
        (2, "ok"),
        (4, "not_an_object"),
        (5, "not_json"),
        (6, "wrong_type"),
        (7, "too_large"),
        (8, "ok"),
    ]


BAD_STARTS = {
    "prose": (b"starting\n" * 20, "not_json"),
    "huge": (b"x" * (MAX_RECORD_BYTES + 9) + b"\n", "too_large"),
    "open brackets": (b"[" * 70_000 + b"\n", "too_deep"),
}


@pytest.mark.parametrize(("start", "cause"), BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_bad_start_does_not_hide_the_records_after_it(read, start, cause):
    results = [result for _, result in outline(read(start + LINES.encode()))]
    assert results == [cause] * start.count(b"\n") + ["ok"] * 3


def test_a_long_run_of_bad_records_is_counted(read):
    *told, rest, good, _, _ = read("{nope}\n" * 5000 + LINES)
    assert [problem.line for problem in told] == list(range(1, 101))
    assert (rest.line, rest.count, good.line) == (5000, 4900, 5001)
    assert rest.cause.startswith("4900 more bad records, the last: not_json")


def test_bad_items_of_an_array_are_placed_and_the_rest_go_on(read):
    good, large = json.dumps(failure()), json.dumps(failure(message="x" * 2 * MAX_RECORD_BYTES))
    assert outline(read(f'[\n{good},\n7,\n{{"a": nope}},\n{large},\n{good}')) == [
        (2, "ok"),
        (3, "not_an_object"),
        (4, "not_json"),
        (5, "too_large"),
        (6, "ok"),
        (6, "not_json"),
    ]


@pytest.mark.parametrize("content", ["", "\n\n", "[]", "\ufeff"])
def test_an_empty_file_is_no_error(read, content):
    assert read(content) == []


@pytest.mark.parametrize("content", [b"Dear reader,\nhello.\n", b"\x89PNG\r\n\x1a\n\0\0"])
def test_an_unknown_format_is_one_error(read, content):
    assert outline(read(content, "letter.txt")) == [(1, "unknown format")]


def test_a_missing_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "b.jsonl").write_text(LINES)
    problem, *entries = read_paths(tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    assert str(problem) == f"{tmp_path}/a.jsonl: cannot be read: No such file or directory"
    assert len(entries) == 3


def test_a_folder_is_read_oldest_log_first_and_its_other_files_are_skipped(tmp_path):
    for name, content in {
        "a/run.jsonl": json.dumps(failure(line=2, timestamp="2025-02-01T00:00:00Z")),
        "b/run.jsonl": json.dumps(failure(line=1, timestamp="2025-01-01T00:00:00Z")),
        "c.json": json.dumps([failure(line=3, timestamp="2025-03-01T00:00:00Z")]),
        "package.json": '{"name": "shop"}',
        "tsconfig.json": "{\n// not even JSON\n}",
        "README.md": "# Shop",
        "node_modules/x.jsonl": LINES,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    items = read_paths(tmp_path)
    events = [item.event for item in items if isinstance(item, Entry)]
    assert [event.failure.line for event in events] == [1, 2, 3]
    assert len({event.header.session_id for event in events}) == 3
    assert sum(isinstance(item, Skipped) for item in items) == 3
    assert not any(isinstance(item, Problem) for item in items)


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("[", "]"), ('{\n"a":', "}"), ('{\n"a": [', "]}"), ('{"a":', "}"), ('{"role": "user", "a": [', "]}")],
)
def test_a_long_file_that_is_nested_too_deep_is_one_error(read, opening, closing):
    nested = f"{opening}\n" * 50_000 + "1\n" + f"{closing}\n" * 50_000
    assert outline(read(nested, "deep.json"))[0][1:] == ("too_deep",)
    assert [result for _, result in outline(read(nested + LINES, "deep.json"))] == ["too_deep"] + ["ok"] * 3
