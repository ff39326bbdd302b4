"""A stream of outputs."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, cast

from aiokafka import ConsumerRecord

from loopwatch.client.decoding import decode_ack, decode_output
from loopwatch.events.outputs import Ack, Output
from loopwatch.kafka.reader import Reader

log = logging.getLogger(__name__)

T_co = TypeVar("T_co", bound=Output | Ack, covariant=True)

REMEMBERED_IDS = 200_000


class SeenIds(OrderedDict[str, None]):
    def is_new(self, output_id: str) -> bool:
        """It is remembered from now on, in place of the oldest."""
        if output_id in self:
            return False
        self[output_id] = None
        if len(self) > REMEMBERED_IDS:
            self.popitem(last=False)
        return True


@dataclass(frozen=True)
class Selection:
    session_id: str | None
    project: str | None
    shadow: bool
    acks_topic: str

    def take(self, record: ConsumerRecord) -> Output | Ack | None:
        try:
            decode = decode_ack if record.topic == self.acks_topic else decode_output
            message = decode(record.value or b"")
        except (ValueError, RecursionError) as error:
            place = f"{record.topic}[{record.partition}] at {record.offset}"
            log.warning("Skipped a record of %s that is no output: %.200r", place, str(error))
            return None
        if message is None or self.session_id not in (None, message.session_id):
            return None
        if isinstance(message, Ack):
            return message
        wanted = self.project in (None, message.project) and (self.shadow or not message.shadow)
        return message if wanted else None


class Subscription(Generic[T_co]):
    """An async iterator. `async with` or `await` gives it back once its start is fixed."""

    def __init__(
        self, reader: Reader, opening: Awaitable[None], selection: Selection, on_close: Callable[[Any], None]
    ) -> None:
        self._reader = reader
        self._opening = asyncio.ensure_future(opening)
        self._selection = selection
        self._on_close = on_close
        self._seen = SeenIds()
        self._is_closed = False

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        try:
            await asyncio.shield(self._opening)
        except Exception:
            await self.close()
            raise
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.close(last_was_handled=error_type is None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T_co:
        if not self._is_closed:
            await self
        while not self._is_closed and (record := await self._reader.next()):
            message = self._selection.take(record)
            if message is not None and (isinstance(message, Ack) or self._seen.is_new(message.id)):
                return cast(T_co, message)
        await self.close()
        raise StopAsyncIteration

    async def close(self, last_was_handled: bool = True) -> None:
        """End the iteration. Unless the last output was handled, a group gets it again."""
        if not self._is_closed:
            self._is_closed = True
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
            await self._reader.close(last_was_handled)
            self._on_close(self)
