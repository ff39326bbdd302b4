"""Reads dead letters: each once, and whole."""

from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace

from aiokafka import ConsumerRecord

from loopwatch.kafka import dead_letters
from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.reader import Reader
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics

TIMEOUT_S = 30.0
UNKNOWN_CAUSE = "unknown"


@dataclass(frozen=True)
class Origin:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int


@dataclass(frozen=True)
class DeadLetter:
    # Its place in the dead-letter topic; of a split one, its last part's.
    partition: int
    offset: int
    cause: str
    detail: str
    # None for a record that the processor did not write.
    origin: Origin | None
    key: bytes | None
    value: bytes | None
    headers: Headers
    # False when parts of the value have expired or are still to come.
    is_whole: bool = True

    @property
    def id(self) -> str:
        return f"{self.partition}:{self.offset}"


class Assembler:
    """Joins split values. The processor delivers at least once, so any record may come again."""

    def __init__(self) -> None:
        self._finished: set[Origin] = set()
        self._begun: dict[Origin, tuple[DeadLetter, dict[int, bytes]]] = {}

    def add(self, record: ConsumerRecord) -> DeadLetter | None:
        stated = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        letter = _letter(record, stated)
        origin = letter.origin
        if origin is None:
            return letter
        if origin in self._finished:
            return None
        number, total = _number(stated.get(dead_letters.PART)), _number(stated.get(dead_letters.PARTS))
        if number and total:
            _, parts = self._begun.pop(origin, (letter, {}))
            parts[number] = letter.value or b""
            if len(parts) < total:
                self._begun[origin] = letter, parts
                return None
            letter = _joined(letter, parts)
        self._finished.add(origin)
        return letter

    def incomplete(self) -> Iterator[DeadLetter]:
        return (replace(_joined(*begun), is_whole=False) for begun in self._begun.values())


async def read_dead_letters(kafka: KafkaSettings) -> AsyncGenerator[DeadLetter, None]:
    """Yield all that the topic holds now."""
    names = [Topics.under(kafka.topic_prefix).dead_letters]
    await require_topics(kafka, TopicSettings(create_topics=False), names)
    reader = Reader(kafka, names, from_beginning=True, follow=False, timeout_s=TIMEOUT_S)
    assembler = Assembler()
    try:
        await reader.open()
        while record := await reader.next():
            if letter := assembler.add(record):
                yield letter
    finally:
        await reader.close()
    for letter in assembler.incomplete():
        yield letter


def _letter(record: ConsumerRecord, stated: dict[str, str]) -> DeadLetter:
    names = (dead_letters.PARTITION, dead_letters.OFFSET, dead_letters.TIMESTAMP_MS)
    numbers = [number for name in names if (number := _number(stated.get(name))) is not None]
    has_origin = dead_letters.TOPIC in stated and len(numbers) == len(names)
    return DeadLetter(
        partition=record.partition,
        offset=record.offset,
        cause=stated.get(dead_letters.CAUSE) or UNKNOWN_CAUSE,
        detail=stated.get(dead_letters.DETAIL, ""),
        origin=Origin(stated[dead_letters.TOPIC], *numbers) if has_origin else None,
        key=record.key,
        value=record.value,
        headers=dead_letters.publishers_headers(record.headers),
    )


def _joined(last: DeadLetter, parts: dict[int, bytes]) -> DeadLetter:
    return replace(last, value=b"".join(parts[number] for number in sorted(parts)))


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 20 else None
