import typing

import msgspec
import orjson
import pytest
from msgspec import inspect

from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import DetectorSettings
from loopwatch.detectors.workspace.files import track_file
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.outputs import Correction, Lesson, Output, Overwrite, Stuck, encode_output
from loopwatch.masking import UNMASKED_FIELDS, masked_outputs
from loopwatch.state.retention import RetentionSettings
from loopwatch.state.store import MemoryStore
from loopwatch.state.transaction import State
from tests.analysis.secrets.samples import PASSWORD, TOKENS
from tests.driver import Driver, bash, edit, failure

SOURCE = f'import db\n\nDB_PASSWORD = "{PASSWORD}"\n\n\ndef connect():\n    return db.open(DB_PASSWORD)\n'


def filled(info, text):
    """A value of the type, with `text` in every string that is to be masked."""
    match info:
        case inspect.StructType():
            fields = (field for field in info.fields if field.required or field.default is None)
            return info.cls(
                **{f.name: "id" if f.name in UNMASKED_FIELDS else filled(f.type, text) for f in fields}
            )
        case inspect.UnionType():
            return filled(info.types[0], text)
        case inspect.ListType():
            return [filled(info.item_type, text)]
        case inspect.LiteralType():
            return info.values[0]
        case inspect.StrType():
            return text
    assert isinstance(info, inspect.IntType | inspect.FloatType | inspect.BoolType), "teach masking this type"
    return 1


def after_masking(output, *records):
    """Mask `output` as if a detector had emitted it for the last record."""
    state = State(MemoryStore(), RetentionSettings(), "shop", 0.0)
    for record in records:
        event = decode_event(record, Fallbacks(session_id="s1", event_id="e1", timestamp_s=0.0))
        context = Context(event.header, state, DetectorSettings(), 1, False, track_file(event, state))
    context.outputs.append(output)
    return masked_outputs(event, context)[0]


@pytest.mark.parametrize("output_type", typing.get_args(Output))
def test_every_text_field_of_every_output_is_masked(output_type):
    info = inspect.type_info(output_type)
    assert after_masking(filled(info, f"a {TOKENS['aws']}"), bash("ls")) == filled(info, "a REDACTED")


@pytest.mark.parametrize("output_type", [Correction, Overwrite, Stuck])
@pytest.mark.parametrize(("quoted", "masked"), [(PASSWORD, "REDACTED"), (PASSWORD[:10] + "…", "REDACTED…")])
@pytest.mark.parametrize(
    "record", [edit("user", SOURCE, "x = 1\n"), edit("agent", "", SOURCE), bash(f"deploy --token {PASSWORD}")]
)
def test_a_secret_of_the_event_is_masked_without_its_context(output_type, quoted, masked, record):
    info = inspect.type_info(output_type)
    assert after_masking(filled(info, f"use `{quoted}`"), record) == filled(info, f"use `{masked}`")


def test_a_secret_of_the_failing_file_is_masked_in_advice_on_a_command():
    stuck = msgspec.structs.replace(filled(inspect.type_info(Stuck), f"assert '{PASSWORD}'"), file="db.py")
    masked = after_masking(stuck, edit("agent", "", SOURCE, path="db.py"), bash("pytest"))
    assert masked.file == "db.py"
    assert PASSWORD.encode() not in encode_output(masked)


def test_what_a_detector_emitted_is_not_changed_in_place():
    lesson = filled(inspect.type_info(Lesson), TOKENS["aws"])
    assert after_masking(lesson, bash("ls")).examples[0].before == "REDACTED"
    assert lesson.examples[0].before == TOKENS["aws"]


def test_a_failing_loop_never_repeats_the_password_of_its_source():
    attempt = failure(line=7, message=f"ValueError: invalid literal: '{PASSWORD}'", source=SOURCE)
    outputs = Driver().send(*[attempt] * 4)
    assert outputs[0]["rebanker_previous"]["error_message"] == "ValueError: invalid literal: 'REDACTED'"
    assert PASSWORD.encode() not in orjson.dumps(outputs)


def test_ids_stay_usable_even_if_they_look_like_tokens():
    name = TOKENS["openai"]
    [hint] = Driver().send(failure(session_id=name, project=name, event_id=name))
    assert (hint["session_id"], hint["project"], hint["caused_by"]) == (name, name, name)


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("conf.py", 'import os\nDB_PASSWORD = "@@"\nPORT = 1\n'),
        ("conf.py", 'import os\nAPI_KEY = (\n    "@@"\n)\n'),
        ("db.ts", 'connect({\n  url: "postgres://ann:@@@db/shop",\n});\n'),
        ("db.go", 'package db\nfunc open() {\n\tpassword := "@@"\n}\n'),
        ("app.yml", "db:\n  password: |\n    @@\n"),
        ("run.sh", "set -e\nmysql -u root -p@@ shop\n"),
    ],
)
@pytest.mark.parametrize(
    ("first", "second"), [("quokka-wombat-17", "gecko-lemur-23"), ("quokka7" * 40, "gecko7x")]
)
def test_no_piece_of_a_changed_secret_is_in_a_correction_or_an_overwrite(path, template, first, second):
    wrong, right = (template.replace("@@", secret, 1) for secret in (first, second))
    driver = Driver()
    where = {"path": path, "workspace": "w"}
    driver.send(edit("agent", None, wrong, **where), edit("user", wrong, right, **where))
    driver.send(edit("agent", right, wrong, **where, session_id="later"))
    assert driver.of_type("correction")
    assert driver.of_type("overwrite")
    published = orjson.dumps(driver.outputs).decode()
    assert [word for word in ("quokka", "wombat", "gecko", "lemur") if word in published] == []


def test_a_password_that_a_person_types_is_masked():
    prompt = {"tool": "Prompt", "text": f"No, that's wrong, the password is {PASSWORD}"}
    [correction] = Driver().send(bash("psql"), prompt)
    assert correction["user_content"] == "No, that's wrong, the password is REDACTED"
    assert PASSWORD.encode() not in orjson.dumps(correction)
