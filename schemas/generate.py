"""Writes the JSON Schemas and the topic list from the types that Loopwatch itself uses.

python -m schemas.generate
"""

import json
from pathlib import Path
from typing import get_args

import msgspec

from loopwatch.events.json_codec import Json
from loopwatch.events.outputs import Ack, Correction, Output, Recommendation
from loopwatch.events.wire import EnvelopeRecord, ToolUsageRecord
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.topics import Topics

FOLDER = Path(__file__).parent
_DIALECT = "https://json-schema.org/draft/2020-12/schema"
# Their defaults are placeholders, which the pipeline always replaces.
_ALWAYS_SENT = ("type", "schema_version", "id", "caused_by", "session_id", "project", "timestamp")


def _by_tag(*types: type[msgspec.Struct]) -> dict[str, type[msgspec.Struct]]:
    return {str(message_type.__struct_config__.tag): message_type for message_type in types}


INPUTS: dict[str, type[msgspec.Struct]] = {"envelope": EnvelopeRecord, "tool_usage": ToolUsageRecord}
OUTPUTS = _by_tag(*get_args(Output)) | {"ack": Ack}


def _schema(name: str, message_type: type[msgspec.Struct]) -> Json:
    text = json.dumps(msgspec.json.schema(message_type)["$defs"])
    # The message's own definition becomes the root, so references to it must follow.
    definitions = json.loads(text.replace(f'"#/$defs/{message_type.__name__}"', '"#"'))
    schema: Json = {"$schema": _DIALECT, **definitions.pop(message_type.__name__), "title": name}
    return schema | {"$defs": definitions} if definitions else schema


def _input_schema(name: str) -> Json:
    schema = _schema(name, INPUTS[name])
    if INPUTS[name] is EnvelopeRecord:
        schema["properties"]["envelope"] = {"$ref": "#", "description": "The envelope, if this is a wrapper."}
    return schema


def _output_schema(name: str) -> Json:
    schema = _schema(name, OUTPUTS[name])
    fields = schema["properties"]
    always = [field for field in _ALWAYS_SENT if field in fields]
    for field in always:
        fields[field].pop("default", None)
    if "timestamp" in fields:
        fields["timestamp"]["format"] = "date-time"
    schema["required"] = list(dict.fromkeys([*always, *schema["required"]]))
    return schema


def _topic_list() -> Json:
    prefix = KafkaSettings().topic_prefix
    topics = Topics.under(prefix)
    keys_and_messages: dict[str, tuple[str, list[str]]] = {
        topics.envelopes: ("project", list(INPUTS)),
        topics.tool_usage: ("project", list(INPUTS)),
        topics.repartition: ("the original record's", list(INPUTS)),
        topics.changelog: ("internal", []),
        topics.recommendations: ("session_id", list(_by_tag(*get_args(Recommendation)))),
        topics.corrections: ("session_id", list(_by_tag(Correction))),
        topics.acks: ("session_id", ["ack"]),
        topics.dead_letters: ("the original record's", []),
    }
    listed = []
    for name, kind in topics.kinds.items():
        key, messages = keys_and_messages[name]
        listed.append(
            {
                "name": name,
                "key": key,
                "schemas": [f"{message}.schema.json" for message in messages],
                "co_partitioned": kind.co_partitioned,
                "config": dict(kind.config),
            }
        )
    return {"prefix": prefix, "topics": listed}


def generated_files() -> dict[str, str]:
    """The text of each file, by name."""
    documents = {f"{name}.schema.json": _input_schema(name) for name in INPUTS}
    documents |= {f"{name}.schema.json": _output_schema(name) for name in OUTPUTS}
    documents["topics.json"] = _topic_list()
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


if __name__ == "__main__":
    for file_name, text in generated_files().items():
        (FOLDER / file_name).write_text(text)
        print(f"wrote {FOLDER.name}/{file_name}")
