"""`loopwatch broker`."""

import contextlib
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import click

from loopwatch.broker.jars import KAFKA_VERSION
from loopwatch.broker.local import BrokerSettings, LocalBroker
from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.cli.serving import stop_signals
from loopwatch.errors import LoopwatchError


@click.command("broker")
@settings_options("settings", BrokerSettings)
@data_dir_option
def command(settings: BrokerSettings, data_dir: Path) -> None:
    """Run a local Apache Kafka until interrupted."""
    with until_interrupted(), running_broker(settings, data_dir) as broker:
        while True:
            require_running(broker)
            time.sleep(0.2)


@contextlib.contextmanager
def until_interrupted() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all end the block quietly, running its clean-up."""
    for number in stop_signals():
        signal.signal(number, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield


@contextlib.contextmanager
def running_broker(settings: BrokerSettings, data_dir: Path) -> Iterator[LocalBroker]:
    click.echo(f"Starting Apache Kafka {KAFKA_VERSION}...", err=True)
    with LocalBroker(data_dir, settings.port, maven_repository=settings.maven_repository) as broker:
        click.echo(f"Kafka is ready at {broker.address}, with its data in {broker.folder}")
        yield broker


def require_running(broker: LocalBroker) -> None:
    if broker.pid is None:
        raise LoopwatchError(f"Kafka stopped unexpectedly (see {broker.log_file})")
