import json
import re

import msgspec
import pytest
from jsonschema import Draft202012Validator

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.outputs import encode_output
from loopwatch.kafka import dead_letters
from schemas.generate import FOLDER, INPUTS, OUTPUTS, generated_files
from tests.driver import Driver, clean, failure

EXAMPLES = sorted(FOLDER.glob("examples/v*/*.json"))
REFERENCE = (FOLDER.parent / "docs/events.md").read_text()


def message_of(path):
    return path.name.partition(".")[0]


def examples_of(messages):
    paths = [path for path in EXAMPLES if message_of(path) in messages]
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.stem}")


def validator(message):
    return Draft202012Validator(json.loads((FOLDER / f"{message}.schema.json").read_text()))


def holds(whole, part):
    """Whether `whole` has all of `part`, and at most further fields."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_the_files_are_what_the_types_generate():
    committed = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert committed == generated_files(), "run: python -m schemas.generate"


def test_every_message_has_an_example_and_a_topic():
    topics = json.loads((FOLDER / "topics.json").read_text())["topics"]
    carried = {name.partition(".")[0] for topic in topics for name in topic["schemas"]}
    assert {message_of(path) for path in EXAMPLES} == carried == {*INPUTS, *OUTPUTS}


@examples_of({*INPUTS, *OUTPUTS})
def test_examples_fit_their_schema(path):
    schema = validator(message_of(path))
    schema.check_schema(schema.schema)
    schema.validate(json.loads(path.read_text()))


@examples_of(INPUTS)
def test_input_examples_are_processed(path):
    driver = Driver()
    outputs = driver.send(json.loads(path.read_text()))
    fails = message_of(path) == "envelope" and "clean" not in path.name
    assert [output["type"] for output in outputs if output["type"] == "retry_hint"] == ["retry_hint"] * fails


@examples_of(OUTPUTS)
def test_output_examples_decode_with_nothing_lost(path):
    decoded = msgspec.json.decode(path.read_bytes(), type=OUTPUTS[message_of(path)])
    assert holds(json.loads(encode_output(decoded)), json.loads(path.read_text()))


def test_what_the_pipeline_publishes_fits():
    outputs = Driver().send(failure(), failure(), failure(), clean())
    assert {output["type"] for output in outputs} == {"retry_hint", "stuck", "recovered"}
    for output in outputs:
        schema = validator(output["type"])
        schema.validate(output)
        assert not schema.is_valid({name: value for name, value in output.items() if name != "id"})


@pytest.mark.parametrize(
    ("message", "record"),
    [
        ("envelope", failure(line=-1)),
        ("envelope", failure(session_id=7)),
        ("envelope", {"envelope": failure(line=[1])}),
        ("envelope", {"envelope": "text"}),
        ("tool_usage", {"tool": "Edit", "actor": "robot"}),
        ("tool_usage", {"tool": "Bash", "exit_code": "1"}),
        ("tool_usage", {"tool": "x" * 2000}),
    ],
)
def test_the_schema_and_the_product_both_refuse(message, record):
    assert not validator(message).is_valid(record)
    with pytest.raises(BadInputError):
        Driver().send(record)


def test_the_reference_names_every_field_cause_and_header():
    names = {*Cause, dead_letters.CAUSE, dead_letters.DETAIL, dead_letters.PART, dead_letters.TIMESTAMP_MS}
    for message in (*INPUTS, *OUTPUTS):
        schema = validator(message).schema
        for described in (schema, *schema.get("$defs", {}).values()):
            names |= set(described["properties"])
    quoted = " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))
    assert {name for name in names if not re.search(rf"\b{re.escape(name)}\b", quoted)} == set()
