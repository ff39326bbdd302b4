"""How long `status` and `incidents` take over many outputs: `python -m benchmarks.fleet`.

Each command is a new process and reads from a real Kafka. Every output is a loop's advice, the longest kind.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from loopwatch import KafkaSettings, Stuck, TopicSettings
from loopwatch.broker.local import LocalBroker
from loopwatch.kafka.topics import Topics, ensure_topics
from loopwatch.kafka.writer import Record, Writer

TARGET_S = 5.0
TARGET_OUTPUTS = 100_000
STEPS_A_LOOP = 4
CAUSES = 50
EXAMPLE = Path(__file__).parent.parent / "schemas/examples/v1/stuck.json"


async def publish(kafka: KafkaSettings, numbers: range) -> None:
    await ensure_topics(kafka, TopicSettings())
    topic = Topics.under(kafka.topic_prefix).recommendations
    example = msgspec.json.decode(EXAMPLE.read_bytes(), type=Stuck)
    records = []
    for number in numbers:
        loop, step = divmod(number, STEPS_A_LOOP)
        advice = msgspec.structs.replace(
            example,
            id=f"{number:032x}",
            loop_id=f"loop{loop}",
            session_id=f"session{loop}",
            project=f"project{loop % 100}",
            cause=f"No module named package{loop % CAUSES}",
            step=step + 1,
            stuck_count=3 * (step + 1),
        )
        records.append(Record(topic, advice.session_id, None, msgspec.json.encode(advice), []))
    writer = Writer(kafka, timeout_s=120)
    try:
        await writer.write(records)
    finally:
        await writer.close()


def seconds_of(kafka: KafkaSettings, command: str, expected_lines: int) -> float:
    arguments = [sys.executable, "-m", "loopwatch", command, "--json", f"--broker={kafka.broker}"]
    start_s = time.perf_counter()
    printed = subprocess.run(arguments, capture_output=True, check=True).stdout
    assert printed.count(b"\n") == expected_lines, printed[:500]
    return time.perf_counter() - start_s


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder, LocalBroker(Path(folder)) as broker:
        kafka, published, slowest_s = KafkaSettings(broker=broker.address), 0, 0.0
        for outputs in (TARGET_OUTPUTS // 10, TARGET_OUTPUTS):
            asyncio.run(publish(kafka, range(published, outputs)))
            published = outputs
            status_s = seconds_of(kafka, "status", outputs // STEPS_A_LOOP)
            incidents_s = seconds_of(kafka, "incidents", CAUSES)
            slowest_s = max(status_s, incidents_s)
            print(f"{outputs:,} outputs: status {status_s:.1f} s, incidents {incidents_s:.1f} s")
    sys.exit(slowest_s > TARGET_S)


if __name__ == "__main__":
    main()
