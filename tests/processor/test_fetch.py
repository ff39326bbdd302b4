import asyncio
import itertools
from types import SimpleNamespace

from aiokafka import TopicPartition

from loopwatch.processor.engine import partition as engine
from loopwatch.processor.engine.partition import Batch, Fetch

# From Kafka's answer to the last send until the next is on its socket.
TURNS_OF_A_SEND = 11


class RecordingPartition:
    def __init__(self, seen):
        self.is_open = True
        self.seen = seen

    async def process(self, topic, records, next_offset, shared_slice):
        await shared_slice.renew_if_over()
        self.seen.append((topic, next_offset))


def batches(seen, *topics):
    return [
        Batch(RecordingPartition(seen), TopicPartition(topic, n), [], n) for n, topic in enumerate(topics)
    ]


def test_each_topic_gets_one_fetch_with_all_its_batches():
    seen = []

    async def process():
        fetches = Fetch.by_topic(batches(seen, "envelopes", "tool-usage", "envelopes"))
        for fetch in fetches:
            await fetch.process()
            await fetch.wait_until_processed()
        return len(fetches)

    assert asyncio.run(process()) == 2
    assert seen == [("envelopes", 0), ("envelopes", 2), ("tool-usage", 1)]


def test_a_dropped_fetch_is_awaited_until_its_last_partition_closes():
    async def is_waiting_after_each_close():
        fetch = Fetch(batches([], "envelopes", "envelopes"))
        waiting, answers = asyncio.create_task(fetch.wait_until_processed()), []
        for batch, patience_s in zip(fetch.batches, (0.25, 30), strict=True):
            batch.partition.is_open = False
            await asyncio.wait([waiting], timeout=patience_s)
            answers.append(not waiting.done())
        return answers

    assert asyncio.run(is_waiting_after_each_close()) == [True, False]


def order_of_work(monkeypatch, step_s, sent_after):
    clock, seen = itertools.count(1, step_s), []
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=lambda: next(clock)))

    async def send_after(count):
        while len(seen) < count:
            await asyncio.sleep(0)
        for _ in range(TURNS_OF_A_SEND):
            await asyncio.sleep(0)
        seen.append("sent")

    async def process():
        sending = asyncio.create_task(send_after(sent_after))
        await Fetch(batches(seen, "envelopes", "envelopes")).process()
        await sending

    asyncio.run(process())
    return seen


def test_a_send_of_the_round_before_goes_first(monkeypatch):
    assert order_of_work(monkeypatch, 0.001, sent_after=0) == ["sent", ("envelopes", 0), ("envelopes", 1)]


def test_a_short_fetch_is_processed_without_a_break(monkeypatch):
    assert order_of_work(monkeypatch, 0.001, sent_after=1) == [("envelopes", 0), ("envelopes", 1), "sent"]


def test_a_long_fetch_lets_a_send_finish_between_its_partitions(monkeypatch):
    assert order_of_work(monkeypatch, 0.03, sent_after=1) == [("envelopes", 0), "sent", ("envelopes", 1)]
