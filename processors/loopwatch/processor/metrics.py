"""The worker's Prometheus metrics. Every label takes its values from a fixed set, never from an event."""

import threading
import time
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from loopwatch.events.bad_input import Cause
from loopwatch.events.inputs import Envelope, Event
from loopwatch.events.outputs import (
    Correction,
    KnownFix,
    Memory,
    Notice,
    NoticeKind,
    Output,
    Pattern,
    Recovered,
    Stuck,
    StuckKind,
)
from loopwatch.fleet import MAX_LOOPS, OpenLoops, ReportedLoop

_MODES = ("advised", "shadow")
_DECISIONS = {"pin": "kept", "forget": "forgotten"}
_PROCESSING_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_ATTEMPT_BUCKETS = (3, 4, 5, 6, 8, 12, 20)


class _EventTallies(Collector):
    """What every event adds to. Plain numbers, since the library's own would take 3% of a worker's time."""

    def __init__(self) -> None:
        self.events = dict.fromkeys(("envelope", "tool_usage", "skipped"), 0)
        self.outputs = dict.fromkeys(get_args(Output), 0)
        self.by_duration = [0] * (len(_PROCESSING_BUCKETS_S) + 1)
        self.total_s = 0.0

    def collect(self) -> Iterator[Metric]:
        events = CounterMetricFamily("loopwatch_events", "Events processed.", labels=["kind"])
        for kind, count in self.events.items():
            events.add_metric([kind], count)
        outputs = CounterMetricFamily("loopwatch_outputs", "Outputs published.", labels=["type"])
        for output, count in self.outputs.items():
            outputs.add_metric([output.__struct_config__.tag], count)
        limits = [*map(str, _PROCESSING_BUCKETS_S), "+Inf"]
        processing = HistogramMetricFamily(
            "loopwatch_processing_seconds",
            "Time that one event took in the detectors.",
            buckets=list(zip(limits, accumulate(self.by_duration), strict=True)),
            sum_value=self.total_s,
        )
        yield from (events, outputs, processing)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        for namespace in ("", "loopwatch"):
            ProcessCollector(namespace=namespace, registry=self.registry)
        self._tallies = _EventTallies()
        self.registry.register(self._tallies)
        self._declare_agent_metrics()
        self._declare_worker_metrics()

    def _declare_agent_metrics(self) -> None:
        kinds = get_args(StuckKind)
        self._loops = self._counter("loops", "Loops that began.", kind=kinds, mode=_MODES)
        self._handovers = self._counter("handovers", "Loops handed to a person.", kind=kinds, mode=_MODES)
        self._handed_over: OrderedDict[str, None] = OrderedDict()
        self._corrections = self._counter(
            "corrections", "Corrections, each once.", source=("silent", "verbal"), pattern=get_args(Pattern)
        )
        self._notices = self._counter("notices", "Facts for agents.", kind=get_args(NoticeKind), mode=_MODES)
        moments = get_args(KnownFix.__annotations__["when"])
        self._known_fixes = self._counter(
            "known_fixes", "Fixes from earlier sessions, for agents.", when=moments, mode=_MODES
        )
        self._decisions = self._counter(
            "memory_decisions", "Learned items that people pinned or forgot.", decision=[*_DECISIONS.values()]
        )
        self.stuck_sessions = self._gauge("stuck_sessions", "Sessions in an open loop.")
        self._open_loops = OpenLoops()
        # The HTTP thread reads the loops.
        self._open_loops_lock = threading.Lock()
        self._recovery_attempts = Histogram(
            "loopwatch_recovery_attempts",
            "Attempts that a reported loop took until it passed.",
            ["mode"],
            buckets=_ATTEMPT_BUCKETS,
            registry=self.registry,
        )
        for mode in _MODES:
            self._recovery_attempts.labels(mode)

    def _declare_worker_metrics(self) -> None:
        self.dead_letters = self._counter("dead_letters", "Bad records.", cause=list(Cause))
        self.moved_records = self._counter("moved_records", "Records moved to their project's partition.")
        self.missed_offsets = self._counter(
            "missed_offsets", "Offsets that Kafka deleted before they were read."
        )
        self.checkpoints = self._counter("checkpoints", "Commits of a partition's state and offsets.")
        self.kafka_faults = self._counter(
            "kafka_faults", "Failures of Kafka that were tried again.", during=("send", "checkpoint")
        )
        self.lag = self._gauge("consumer_lag_records", "Records not yet processed.", "topic", "partition")
        self.state_keys = self._gauge("state_keys", "Values in this worker's state.")
        self.state_bytes = self._gauge("state_bytes", "Size of those keys and values, uncompressed.")
        self.partitions = self._gauge("partitions", "Partitions that this worker is processing.")
        self.healthy = self._gauge("healthy", "1 while /healthz answers 200.")

    def count_skipped(self) -> None:
        self._tallies.events["skipped"] += 1

    def count_event(self, event: Event, outputs: list[Output], took_s: float) -> None:
        tallies = self._tallies
        tallies.events["envelope" if isinstance(event, Envelope) else "tool_usage"] += 1
        tallies.by_duration[bisect_left(_PROCESSING_BUCKETS_S, took_s)] += 1
        tallies.total_s += took_s
        for output in outputs:
            tallies.outputs[type(output)] += 1
            with self._open_loops_lock:
                self._open_loops.add(output, time.time())
            mode = _MODES[output.shadow]
            if isinstance(output, Stuck):
                if output.step == 1:
                    self._loops.labels(output.kind, mode).inc()
                if output.strategy == "human_review" and self._is_first_hand_over(output.loop_id):
                    self._handovers.labels(output.kind, mode).inc()
            elif isinstance(output, Recovered):
                self._recovery_attempts.labels(mode).observe(output.attempts)
            elif isinstance(output, Correction) and output.revision == 1:
                self._corrections.labels(output.source, output.pattern).inc()
            elif isinstance(output, Notice):
                self._notices.labels(output.kind, mode).inc()
            elif isinstance(output, KnownFix):
                self._known_fixes.labels(output.when, mode).inc()
            elif isinstance(output, Memory) and output.action in _DECISIONS and not output.error:
                self._decisions.labels(_DECISIONS[output.action]).inc()

    def _is_first_hand_over(self, loop_id: str) -> bool:
        """A loop that goes on afterwards gives reminders with the same strategy."""
        if loop_id in self._handed_over:
            return False
        self._handed_over[loop_id] = None
        if len(self._handed_over) > MAX_LOOPS:
            self._handed_over.popitem(last=False)
        return True

    def open_loops(self) -> list[ReportedLoop]:
        """One for each stuck session that this worker has reported."""
        with self._open_loops_lock:
            return self._open_loops.at(time.time())

    def _counter(self, name: str, description: str, **labels: Sequence[str]) -> Counter:
        counter = Counter(f"loopwatch_{name}", description, list(labels), registry=self.registry)
        if labels:
            # A series that starts at 0 lets `rate` see its first increase.
            for values in product(*labels.values()):
                counter.labels(*values)
        return counter

    def _gauge(self, name: str, description: str, *labels: str) -> Gauge:
        return Gauge(f"loopwatch_{name}", description, labels, registry=self.registry)
