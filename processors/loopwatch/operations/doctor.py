"""Checks an installation, and says how to mend what is wrong. It changes nothing."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Literal

from aiokafka.admin import AIOKafkaAdminClient

from loopwatch.broker.java import HOW_TO_INSTALL, OLDEST_JAVA, find_java
from loopwatch.errors import LoopwatchError
from loopwatch.kafka.connection import admin_client, wait_for_kafka
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.topics import Topics, partition_counts, setting_problems, unequal_partitions
from loopwatch.operations.backlog import committed_offsets, member_count, spans

HIGH_LAG = 10_000

Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Diagnosis:
    check: str
    status: Status
    message: str


async def examine(kafka: KafkaSettings, patience_s: float) -> AsyncIterator[Diagnosis]:
    """A check that needs an earlier one is left out when that one failed."""
    yield _java()
    topics = Topics.under(kafka.topic_prefix)
    check = "connection"
    try:
        await wait_for_kafka(kafka, timeout_s=0)
        async with admin_client(kafka) as admin:
            yield Diagnosis(check, "ok", f"Kafka answers at {kafka.broker}{_security(kafka)}.")
            check = "topics"
            counts = await partition_counts(admin, topics)
            for diagnosis in await _topics(admin, topics, counts):
                yield diagnosis
            if shared := [counts[name] for name in topics.co_partitioned if name in counts]:
                yield _partitions(topics, counts, shared[0])
            if all(name in counts for name in topics.sources):
                check = "processors"
                members = await member_count(admin, topics.processor_group)
                yield _processors(members, counts[topics.envelopes])
                check = "lag"
                yield await _lag(kafka, admin, counts, members, patience_s)
            if topics.dead_letters in counts:
                check = "dead letters"
                yield await _dead_letters(kafka, topics.dead_letters, counts[topics.dead_letters])
    except LoopwatchError as error:
        yield Diagnosis(check, "failed", str(error))


async def processor_count(kafka: KafkaSettings) -> int:
    async with admin_client(kafka) as admin:
        return await member_count(admin, Topics.under(kafka.topic_prefix).processor_group)


def _java() -> Diagnosis:
    if java := find_java():
        return Diagnosis("java", "ok", f"Java {java.version} at {java.path}.")
    fact = f"No Java {OLDEST_JAVA} or later. Only `up` and `broker` need it, and they try to fetch one."
    return Diagnosis("java", "warning", f"{fact} {HOW_TO_INSTALL}")


def _security(kafka: KafkaSettings) -> str:
    login = (
        f", as {kafka.sasl_username or 'its AWS role'} ({kafka.sasl_mechanism})"
        if kafka.sasl_mechanism
        else ""
    )
    return (", over TLS" if kafka.uses_tls else "") + login


async def _topics(admin: AIOKafkaAdminClient, topics: Topics, counts: Mapping[str, int]) -> list[Diagnosis]:
    diagnoses = [
        Diagnosis("topics", "failed" if problem.fatal else "warning", problem.message)
        for problem in await setting_problems(admin, topics, counts)
    ]
    if missing := ", ".join(name for name in topics.kinds if name not in counts):
        mend = "Check --topic-prefix. `loopwatch run` creates them; docs/kafka.md shows how to by hand."
        diagnoses.append(
            Diagnosis("topics", "failed", f"Missing, or hidden from this user: {missing}. {mend}")
        )
    return diagnoses or [Diagnosis("topics", "ok", f"All {len(counts)} exist, with settings that work.")]


def _partitions(topics: Topics, counts: Mapping[str, int], count: int) -> Diagnosis:
    if problem := next(unequal_partitions(topics, counts), None):
        return Diagnosis("partitions", "failed", problem.message)
    return Diagnosis("partitions", "ok", f"The inputs and the changelog have {count} each.")


def _processors(members: int, partitions: int) -> Diagnosis:
    if not members:
        return Diagnosis("processors", "failed", "None is running. Start one with `loopwatch run`.")
    if members > partitions:
        idle = f"{members} are running, but only {partitions} can get a partition. The others only stand by."
        return Diagnosis("processors", "warning", idle)
    return Diagnosis("processors", "ok", f"{members} running.")


async def _lag(
    kafka: KafkaSettings,
    admin: AIOKafkaAdminClient,
    counts: Mapping[str, int],
    members: int,
    patience_s: float,
) -> Diagnosis:
    topics = Topics.under(kafka.topic_prefix)
    extents = await spans(kafka, {name: counts[name] for name in topics.sources})

    async def lags() -> list[int]:
        committed = await committed_offsets(admin, topics.processor_group)
        by_number = [0] * max(counts.values())
        for partition, span in extents.items():
            by_number[partition.partition] += span.left_after(committed.get(partition, 0))
        return by_number

    first = latest = await lags()
    if any(first) and not members:
        return Diagnosis("lag", "warning", f"Records waiting: {sum(first):,}. A processor will take them up.")
    deadline_s = time.monotonic() + patience_s
    while stalled := [number for number, lag in enumerate(latest) if 0 < lag >= first[number]]:
        if time.monotonic() > deadline_s:
            fact = f"Records waiting: {sum(latest):,}; partitions {stalled} did not move in {patience_s:g} s."
            return Diagnosis(
                "lag", "failed", f"{fact} See the processors' /healthz and logs, or restart them."
            )
        await asyncio.sleep(0.2)
        latest = await lags()
    if sum(latest) > HIGH_LAG:
        mend = f"If that lasts, run more processors: up to {counts[topics.envelopes]} share the work."
        return Diagnosis("lag", "warning", f"Records waiting: {sum(latest):,}. {mend}")
    return Diagnosis("lag", "ok", f"Records waiting: {sum(latest):,}.")


async def _dead_letters(kafka: KafkaSettings, topic: str, partitions: int) -> Diagnosis:
    if count := sum(span.left_after(0) for span in (await spans(kafka, {topic: partitions})).values()):
        return Diagnosis("dead letters", "warning", f"About {count:,}. `loopwatch dead-letters` shows why.")
    return Diagnosis("dead letters", "ok", "None.")
