"""Stops a consumer, also while Kafka is away.

aiokafka's `stop` then waits for the group's coordinator without end, or raises the CancelledError of one of
its own tasks, which would pass for the caller's. Either way it leaves tasks and sockets behind, and only
its private parts can end those.
"""

import asyncio
from collections.abc import Awaitable

from aiokafka import AIOKafkaConsumer

_STEP_TIMEOUT_S = 3.0


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    if await succeeds_in_time(consumer.stop()):
        return
    if hasattr(consumer._coordinator, "_stop_heartbeat_task"):
        await succeeds_in_time(consumer._coordinator._stop_heartbeat_task())
        await succeeds_in_time(consumer._coordinator._stop_commit_offsets_refresh_task())
    if consumer._fetcher:
        await succeeds_in_time(consumer._fetcher.close())
    await succeeds_in_time(consumer._client.close())


async def succeeds_in_time(step: Awaitable[None]) -> bool:
    task = asyncio.ensure_future(step)
    try:
        await asyncio.wait([task], timeout=_STEP_TIMEOUT_S)
        return task.done() and not task.cancelled() and task.exception() is None
    finally:
        task.cancel()
