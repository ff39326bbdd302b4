"""The client."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, overload

from loopwatch.client.encoding import encode_event
from loopwatch.client.subscription import Selection, Subscription
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.outputs import Ack, Output
from loopwatch.kafka.connection import wait_for_kafka
from loopwatch.kafka.reader import Reader
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics
from loopwatch.kafka.writer import Record, Writer

_GROUP = re.compile(r"[A-Za-z0-9._-]{1,200}")
_TIMEOUT_S = 30.0


class Client:
    """Use it with `async with`. A call that Kafka leaves unanswered for `timeout_s` fails."""

    def __init__(
        self,
        broker: str = KafkaSettings.broker,
        topic_prefix: str = KafkaSettings.topic_prefix,
        *,
        timeout_s: float = _TIMEOUT_S,
    ) -> None:
        self._kafka = KafkaSettings(broker=broker, topic_prefix=topic_prefix)
        self._topic_settings = TopicSettings()
        self._topics = Topics.under(topic_prefix)
        self._timeout_s = timeout_s
        self._writer: Writer | None = None
        self._has_input_topic = False
        self._turn = asyncio.Lock()
        self._subscriptions: set[Subscription[Output | Ack]] = set()
        self._opening: set[asyncio.Task[None]] = set()

    @classmethod
    def from_settings(
        cls, kafka: KafkaSettings, topics: TopicSettings | None = None, *, timeout_s: float = _TIMEOUT_S
    ) -> Self:
        """For TLS and SASL. `topics` says how missing topics are made."""
        client = cls(kafka.broker, kafka.topic_prefix, timeout_s=timeout_s)
        client._kafka = kafka
        client._topic_settings = topics or TopicSettings()
        return client

    async def __aenter__(self) -> Self:
        await wait_for_kafka(self._kafka, timeout_s=0)
        self._writer = self._writer or Writer(self._kafka, self._timeout_s)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        writer, self._writer = self._writer, None
        try:
            await asyncio.gather(*(one.close(error_type is None) for one in self._subscriptions))
        finally:
            if writer:
                await writer.close()

    async def publish(self, event: Mapping[str, Any]) -> str:
        """Send an envelope or a tool usage. Return its `event_id` once Kafka has it."""
        [event_id] = await self.publish_many([event])
        return event_id

    async def publish_many(
        self, events: Iterable[Mapping[str, Any]], *, require_actor: bool = True
    ) -> list[str]:
        """Send events in order, and return their ids. If one is bad, none is sent."""
        if isinstance(events, Mapping):
            raise LoopwatchError("publish_many takes a list of events; for one, use publish.")
        writer = self._connected()
        events, encoded = list(events), []
        for index, event in enumerate(events):
            try:
                encoded.append(encode_event(event, require_actor))
            except BadInputError as error:
                place = f"event {index + 1} of {len(events)}: " if len(events) > 1 else ""
                raise BadInputError(error.cause, place + error.detail) from None
        # Kafka keeps no order between topics, so both kinds of event take this one.
        topic = self._topics.envelopes
        async with self._turn:
            if self._opening:
                await asyncio.wait(self._opening)
            if not self._has_input_topic:
                await require_topics(self._kafka, self._topic_settings, [topic])
                self._has_input_topic = True
        await writer.write([Record(topic, e.project, e.project.encode(), e.value, []) for e in encoded])
        return [event.event_id for event in encoded]

    @overload
    def subscribe(
        self,
        *,
        session_id: str | None = None,
        project: str | None = None,
        from_beginning: bool = False,
        group: str | None = None,
        acks: Literal[False] = False,
        shadow: bool = False,
        follow: bool = True,
    ) -> Subscription[Output]: ...

    @overload
    def subscribe(
        self,
        *,
        session_id: str | None = None,
        project: str | None = None,
        from_beginning: bool = False,
        group: str | None = None,
        acks: bool,
        shadow: bool = False,
        follow: bool = True,
    ) -> Subscription[Output | Ack]: ...

    def subscribe(
        self,
        *,
        session_id: str | None = None,
        project: str | None = None,
        from_beginning: bool = False,
        group: str | None = None,
        acks: bool = False,
        shadow: bool = False,
        follow: bool = True,
    ) -> Subscription[Output | Ack]:
        """Receive recommendations and corrections, each once.

        It misses nothing that this client's later events cause. Members of a `group` share the sessions
        and resume where the group left off. With `follow=False` it stops at the topics' present end.
        """
        self._connected()
        if group is not None and not _GROUP.fullmatch(group):
            raise LoopwatchError(f"A group's name takes 1 to 200 letters, digits, '.', '_' or '-': {group!r}")
        topics = self._topics
        names = [topics.recommendations, topics.corrections, *([topics.acks] if acks else [])]
        reader = Reader(
            self._kafka,
            names,
            from_beginning=from_beginning,
            follow=follow,
            timeout_s=self._timeout_s,
            group=group and f"{self._kafka.topic_prefix}.subscribers.{group}",
        )
        opening = asyncio.create_task(self._open(reader, names))
        self._opening.add(opening)
        opening.add_done_callback(self._opening.discard)
        selection = Selection(session_id, project, shadow, topics.acks)
        subscription = Subscription[Output | Ack](reader, opening, selection, self._subscriptions.discard)
        self._subscriptions.add(subscription)
        return subscription

    async def _open(self, reader: Reader, names: list[str]) -> None:
        await require_topics(self._kafka, self._topic_settings, names)
        await reader.open()

    def _connected(self) -> Writer:
        if self._writer is None:
            raise LoopwatchError("The client is not open: use `async with Client(...) as client`.")
        return self._writer
