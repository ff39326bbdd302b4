"""The topics that Loopwatch uses: their names, creating those that are missing, and checking the rest."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from loopwatch.errors import LoopwatchError
from loopwatch.kafka import topic_kinds
from loopwatch.kafka.connection import admin_client
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topic_kinds import CAP, SMALLEST_CAP_BYTES, Problem, TopicKind

log = logging.getLogger(__name__)

_APPEAR_TIMEOUT_S = 30
_BROKERS_DEFAULT = -1
_REFUSED_CONFIG = (
    errors.InvalidConfigurationError.errno,
    errors.PolicyViolationError.errno,
    errors.InvalidRequestError.errno,
)


@dataclass(frozen=True)
class Topics:
    """Names under one prefix."""

    envelopes: str
    tool_usage: str
    recommendations: str
    corrections: str
    acks: str
    dead_letters: str
    # Records that arrived on another partition than their project's.
    repartition: str
    changelog: str
    processor_group: str

    @classmethod
    def under(cls, prefix: str) -> "Topics":
        return cls(
            envelopes=f"{prefix}.envelopes",
            tool_usage=f"{prefix}.tool-usage",
            recommendations=f"{prefix}.recommendations",
            corrections=f"{prefix}.corrections",
            acks=f"{prefix}.acks",
            dead_letters=f"{prefix}.dead-letters",
            repartition=f"{prefix}.repartition",
            changelog=f"{prefix}.state-changelog",
            processor_group=f"{prefix}.processor",
        )

    @property
    def sources(self) -> tuple[str, str, str]:
        """What the processor consumes. These and the changelog have one partition count."""
        return self.envelopes, self.tool_usage, self.repartition

    @property
    def kinds(self) -> dict[str, TopicKind]:
        """Every topic, by name."""
        return {
            self.envelopes: topic_kinds.INPUT,
            self.tool_usage: topic_kinds.INPUT,
            self.repartition: topic_kinds.REPARTITION,
            self.changelog: topic_kinds.CHANGELOG,
            self.recommendations: topic_kinds.OUTPUT,
            self.corrections: topic_kinds.OUTPUT,
            self.acks: topic_kinds.ACKS,
            self.dead_letters: topic_kinds.DEAD_LETTERS,
        }

    @property
    def co_partitioned(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.co_partitioned]


async def ensure_topics(kafka: KafkaSettings, settings: TopicSettings) -> int:
    """Create and check every topic. Return the partition count of the inputs and the changelog."""
    topics = Topics.under(kafka.topic_prefix)
    async with admin_client(kafka) as admin:
        counts = await partition_counts(admin, topics)
        if settings.create_topics and not any(unequal_partitions(topics, counts)):
            counts = await _create_missing(admin, topics, settings, counts)
        problems = list(unequal_partitions(topics, counts))
        if missing := [name for name in topics.kinds if name not in counts]:
            problems.append(Problem(_missing(missing)))
        problems += await setting_problems(admin, topics, counts)
    if fatal := [problem.message for problem in problems if problem.fatal]:
        raise LoopwatchError(" ".join(fatal))
    for problem in problems:
        log.warning(problem.message)
    return counts[topics.envelopes]


async def require_topics(kafka: KafkaSettings, settings: TopicSettings, names: Collection[str]) -> None:
    """For a client, which may have rights to these topics alone: look no further if they exist."""
    topics = Topics.under(kafka.topic_prefix)
    async with admin_client(kafka) as admin:
        counts = await partition_counts(admin, topics)
        if missing := [name for name in names if name not in counts]:
            if not settings.create_topics:
                raise LoopwatchError(_missing(missing))
            await _create_missing(admin, topics, settings, counts)


async def size_caps(kafka: KafkaSettings, names: Collection[str]) -> dict[str, int]:
    """Each topic's `max.message.bytes`, or the smallest that works if this user may not read it."""
    async with admin_client(kafka) as admin:
        configs = await _configs(admin, names)
    return {name: int(configs.get(name, {}).get(CAP, SMALLEST_CAP_BYTES)) for name in names}


async def partition_counts(admin: AIOKafkaAdminClient, topics: Topics) -> dict[str, int]:
    """Of those that exist and that this user may see."""
    # Asking by name would make a broker with automatic creation make them, with the wrong settings.
    visible = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    return {name: visible[name] for name in topics.kinds if visible.get(name)}


async def setting_problems(
    admin: AIOKafkaAdminClient, topics: Topics, counts: Mapping[str, int]
) -> list[Problem]:
    problems = []
    configs = await _configs(admin, counts)
    if unreadable := ", ".join(name for name in counts if name not in configs):
        problems.append(Problem(f"Cannot check the settings of {unreadable}: grant DescribeConfigs.", False))
    for name, config in configs.items():
        problems.extend(topic_kinds.config_problems(name, topics.kinds[name], config))
    return problems


def _missing(names: list[str]) -> str:
    return (
        f"Missing, or hidden from this user: {', '.join(names)}. docs/kafka.md lists the topics and rights."
    )


def unequal_partitions(topics: Topics, counts: Mapping[str, int]) -> Iterator[Problem]:
    shared = {name: counts[name] for name in topics.co_partitioned if name in counts}
    if len(set(shared.values())) > 1:
        listing = ", ".join(f"{name} has {count}" for name, count in shared.items())
        yield Problem(
            f"Partition counts must be equal, but {listing}. Recreate them, or take a new --topic-prefix."
        )


async def _configs(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    return {
        name: {key: value for key, value, *_ in entries if value is not None}
        for response in await admin.describe_configs(resources)
        for error_code, _, _, name, entries in response.resources
        if not error_code
    }


async def _create_missing(
    admin: AIOKafkaAdminClient, topics: Topics, settings: TopicSettings, counts: dict[str, int]
) -> dict[str, int]:
    shared = topics.co_partitioned
    if not any(name in counts for name in shared):
        # One goes first, so that racing creators with different settings all follow the winner's count.
        counts = await _create(admin, topics, shared[:1], settings.partitions, settings)
    partitions = next(counts[name] for name in shared if name in counts)
    missing = [name for name in topics.kinds if name not in counts]
    return await _create(admin, topics, missing, partitions, settings) if missing else counts


async def _create(
    admin: AIOKafkaAdminClient,
    topics: Topics,
    names: list[str],
    partitions: int,
    settings: TopicSettings,
) -> dict[str, int]:
    copies = settings.replication_factor or _BROKERS_DEFAULT
    # aiokafka lets the default through only beside a list of assignments, which may be empty.
    assignments: dict[int, list[int]] | None = {} if copies == _BROKERS_DEFAULT else None

    async def refusal(name: str, config: Mapping[str, str], validate_only: bool = True) -> str | None:
        """Return why the cluster does not take this configuration, and raise for any other failure."""
        topic = NewTopic(name, partitions, copies, assignments, config)
        [(_, code, message)] = (await admin.create_topics([topic], validate_only=validate_only)).topic_errors
        if code in (0, errors.TopicAlreadyExistsError.errno):
            return None
        if code == errors.TopicAuthorizationFailedError.errno:
            raise LoopwatchError(f"This user may not create topics. {_missing(names)}")
        reason = str(message or errors.for_code(code).__name__)
        if code not in _REFUSED_CONFIG:
            raise LoopwatchError(f"Cannot create the topic {name}: {reason}")
        return reason

    async def create(name: str, kind: TopicKind) -> None:
        if not (reason := await refusal(name, kind.config, validate_only=False)):
            return
        # Managed clusters word their refusals as they like, so each option is tried by itself.
        config = kind.essential_config
        for key, values in kind.options():
            for value in values:
                if not await refusal(name, config | {key: value}):
                    config[key] = value
                    break
        if last_reason := await refusal(name, config, validate_only=False):
            raise LoopwatchError(f"Cannot create the topic {name}: {last_reason}")
        refused = ", ".join(
            f"{key}={value}" for key, value in kind.config.items() if config.get(key) != value
        )
        log.warning("Created %s without %s, which the cluster refuses: %s", name, refused, reason)

    for result in await asyncio.gather(*(create(n, topics.kinds[n]) for n in names), return_exceptions=True):
        if result:
            raise result
    deadline = time.monotonic() + _APPEAR_TIMEOUT_S
    while True:
        counts = await partition_counts(admin, topics)
        if not (absent := [name for name in names if name not in counts]):
            return counts
        if time.monotonic() > deadline:
            raise LoopwatchError(_missing(absent))
        await asyncio.sleep(0.05)
