"""Reads dead letters, each once and whole, and sends them back to the topic they came from.

A topic cannot forget one record. So a consumer group per cause remembers how far its letters were sent,
or every run would send them all once more.
"""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from dataclasses import dataclass, field, replace

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import MessageSizeTooLargeError

from loopwatch.errors import LoopwatchError
from loopwatch.kafka import dead_letters
from loopwatch.kafka.connection import admin_client, connection_options, kafka_errors
from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.reader import Reader
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics
from loopwatch.kafka.writer import Record, Writer
from loopwatch.operations.backlog import committed_offsets

TIMEOUT_S = 30.0
UNKNOWN_CAUSE = "unknown"
_BATCH_LETTERS = 500
_LARGE_BYTES = 64 * 1024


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


@dataclass
class Outcome:
    sent: int = 0
    sent_before: int = 0
    problems: list[str] = field(default_factory=list)


async def resend(kafka: KafkaSettings, letters: AsyncIterable[DeadLetter], *, remember: bool) -> Outcome:
    """With `remember`, skip those that such a run has sent; `letters` must then hold whole causes."""
    run = _Run(kafka, remember)
    try:
        async for letter in letters:
            await run.add(letter)
        await run.flush()
    finally:
        await run.close()
    return run.outcome


class _Run:
    def __init__(self, kafka: KafkaSettings, remember: bool) -> None:
        self._kafka = kafka
        self._topics = Topics.under(kafka.topic_prefix)
        self._remember = remember
        # A value above the topic's limit can only have come in compressed.
        self._writer = Writer(kafka, TIMEOUT_S, compression="zstd")
        self._existing_topics: set[str] = set()
        self._batch: list[DeadLetter] = []
        self._old_marks: dict[str, dict[int, int]] = {}
        self._new_marks: defaultdict[str, dict[TopicPartition, int]] = defaultdict(dict)
        self.outcome = Outcome()

    async def add(self, letter: DeadLetter) -> None:
        if not letter.is_whole:
            self.outcome.problems.append(f"{letter.id} was not sent: parts of its value are missing.")
        elif self._remember and letter.offset < (await self._marks(letter.cause)).get(letter.partition, 0):
            self.outcome.sent_before += 1
        elif len(letter.value or b"") > _LARGE_BYTES:
            await self.flush()
            await self._send_alone(letter)
        else:
            self._batch.append(letter)
            if len(self._batch) == _BATCH_LETTERS:
                await self.flush()

    async def flush(self) -> None:
        batch, self._batch = self._batch, []
        await self._send(batch)

    async def close(self) -> None:
        await self._writer.close()
        for cause, marks in self._new_marks.items():
            options = connection_options(self._kafka)
            consumer = AIOKafkaConsumer(group_id=self._group(cause), enable_auto_commit=False, **options)
            with kafka_errors(self._kafka):
                async with consumer:
                    consumer.assign(list(marks))
                    await consumer.commit(marks)

    async def _send_alone(self, letter: DeadLetter) -> None:
        try:
            await self._send([letter])
        except LoopwatchError as error:
            if not isinstance(error.__cause__, MessageSizeTooLargeError):
                raise
            self.outcome.problems.append(f"{letter.id} was not sent: it is above the topic's size limit.")

    async def _send(self, letters: list[DeadLetter]) -> None:
        records = [self._record(letter) for letter in letters]
        if unchecked := {record.topic for record in records} - self._existing_topics:
            await require_topics(self._kafka, TopicSettings(create_topics=False), sorted(unchecked))
            self._existing_topics |= unchecked
        await self._writer.write(records)
        self.outcome.sent += len(letters)
        if self._remember:
            for letter in letters:
                place = TopicPartition(self._topics.dead_letters, letter.partition)
                self._new_marks[letter.cause][place] = letter.offset + 1

    def _record(self, letter: DeadLetter) -> Record:
        origin, topics = letter.origin, self._topics
        # Headers are data: they choose between the two inputs, and name no other topic.
        topic = topics.tool_usage if origin and origin.topic == topics.tool_usage else topics.envelopes
        return Record(topic, origin.partition if origin else 0, letter.key, letter.value, letter.headers)

    async def _marks(self, cause: str) -> dict[int, int]:
        if cause not in self._old_marks:
            async with admin_client(self._kafka) as admin:
                committed = await committed_offsets(admin, self._group(cause))
            self._old_marks[cause] = {place.partition: mark for place, mark in committed.items()}
        return self._old_marks[cause]

    def _group(self, cause: str) -> str:
        return f"{self._kafka.topic_prefix}.resent.{cause:.64}"
