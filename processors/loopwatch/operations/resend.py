"""Sends dead letters back to the topic they came from.

A topic cannot forget one record. So a consumer group per cause remembers how far its letters were sent,
or every run would send them all once more.
"""

from collections import defaultdict
from collections.abc import AsyncIterable
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import MessageSizeTooLargeError

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.connection import admin_client, connection_options, kafka_errors
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics
from loopwatch.kafka.writer import Record, Writer
from loopwatch.operations.backlog import committed_offsets
from loopwatch.operations.letters import TIMEOUT_S, DeadLetter

_BATCH_LETTERS = 500
_LARGE_BYTES = 64 * 1024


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
