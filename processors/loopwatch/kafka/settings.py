"""Where Kafka is and how to connect to it."""

from dataclasses import dataclass

from loopwatch.settings import setting


@dataclass(frozen=True)
class KafkaSettings:
    broker: str = setting("127.0.0.1:9092", "Kafka's address as HOST:PORT; commas separate several.")
    topic_prefix: str = setting("loopwatch", "The start of every topic's and consumer group's name.")
