"""`loopwatch run`: one processor."""

from pathlib import Path

import click

from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.logs import LogSettings, configure_logging
from loopwatch.pipeline import Pipeline
from loopwatch.processor.settings import ProcessorSettings


@click.command()
@settings_options("kafka", KafkaSettings)
@settings_options("topics", TopicSettings)
@settings_options("settings", ProcessorSettings)
@settings_options("pipeline", Pipeline)
@settings_options("logs", LogSettings)
@data_dir_option
def command(
    kafka: KafkaSettings,
    topics: TopicSettings,
    settings: ProcessorSettings,
    pipeline: Pipeline,
    logs: LogSettings,
    data_dir: Path,
) -> None:
    """Run one processor until interrupted. Several share the partitions among them."""
    # Reading a config file loads every command, and `replay` must not pay for Faust.
    from loopwatch.cli.serving import serve
    from loopwatch.processor.service import run_processor

    configure_logging(logs)
    serve(run_processor(kafka, topics, pipeline, settings, data_dir))
