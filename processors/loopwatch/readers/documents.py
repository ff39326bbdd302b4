"""A log that is one JSON document."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import Json
from loopwatch.readers.json_records import Numbered


def read_document(lines: Iterable[str], translate: Callable[[Any], Iterator[Json]]) -> Iterator[Numbered]:
    try:
        document = json.loads("".join(lines), strict=False)
    except json.JSONDecodeError as error:
        yield error.lineno, BadInputError(Cause.NOT_JSON, f"the trajectory is cut or damaged: {error.msg}")
    else:
        yield from ((1, record) for record in translate(document))
