"""`loopwatch bridge`."""

from pathlib import Path

import click

from loopwatch.bridge.settings import BridgeSettings
from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.logs import LogSettings, configure_logging


@click.command("bridge")
@settings_options("kafka", KafkaSettings)
@settings_options("settings", BridgeSettings)
@settings_options("logs", LogSettings)
@data_dir_option
def command(kafka: KafkaSettings, settings: BridgeSettings, logs: LogSettings, data_dir: Path) -> None:
    """Connect this machine's agents to Kafka until interrupted.

    Hooks and checks find the bridge through its data directory.
    """
    from loopwatch.bridge.service import run_bridge
    from loopwatch.cli.serving import serve

    configure_logging(logs)
    serve(run_bridge(kafka, settings, data_dir))
