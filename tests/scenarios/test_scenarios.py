"""Each event file here, through `replay`, against what expected.json says of it.

A rule gives the `count` of outputs that are `like` a pattern. A pattern names only the fields that matter;
a list in it needs each of its items somewhere; `$` keys stand for a test of the value.
"""

import json
from pathlib import Path

import pytest

from tests.cli.commands import json_lines, run

FOLDER = Path(__file__).parent
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))
OPERATORS = {
    "$in": lambda value, choices: value in choices,
    "$has": lambda value, text: isinstance(value, str) and text in value,
    "$anywhere": lambda value, text: text in json.dumps(value),
    "$min": lambda value, least: value is not None and value >= least,
    "$max": lambda value, most: value is not None and value <= most,
}


def fits(value, pattern):
    match pattern:
        case dict():
            return all(fits_key(value, key, wanted) for key, wanted in pattern.items())
        case list():
            return value is not None and all(any(fits(item, wanted) for item in value) for wanted in pattern)
    return value == pattern


def fits_key(value, key, wanted):
    if key in OPERATORS:
        return OPERATORS[key](value, wanted)
    return isinstance(value, dict) and fits(value.get(key), wanted)


def standing(outputs):
    revised = {(out["divergence_id"], out["revision"] - 1) for out in outputs if "revision" in out}
    return [
        out
        for out in outputs
        if not out.get("retracted") and (out.get("divergence_id"), out.get("revision")) not in revised
    ]


@pytest.mark.parametrize("name", sorted({*EXPECTED, *(file.stem for file in FOLDER.glob("*.jsonl"))}))
def test_scenario(name):
    result = run("replay", "--json", FOLDER / f"{name}.jsonl")
    assert result.exit_code == 0, result.stderr
    outputs = standing(json_lines(result))
    for rule in EXPECTED[name]["outputs"]:
        count = sum(fits(output, rule["like"]) for output in outputs)
        assert fits(count, rule["count"]), f"{EXPECTED[name]['about']} Found {count} for {rule}."
