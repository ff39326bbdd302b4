"""`loopwatch notify`: hand-overs and new incidents, to a webhook or a chat."""

import logging
import time
from hashlib import blake2b
from pathlib import Path

import click

from loopwatch.cli.options import FiniteFloat, data_dir_option, settings_options
from loopwatch.errors import LoopwatchError
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.logs import LogSettings, configure_logging

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 1.0


@click.command()
@click.argument("urls", nargs=-1)
@click.option(
    "--notify-url", multiple=True, help="The same as an argument, for an address that holds a token."
)
@click.option(
    "--group-wait-s",
    type=FiniteFloat(0),
    default=30.0,
    show_default=True,
    help="How long a message waits, so that sessions with the same cause go into one.",
)
@settings_options("kafka", KafkaSettings)
@settings_options("logs", LogSettings)
@data_dir_option
def command(
    urls: tuple[str, ...],
    notify_url: tuple[str, ...],
    group_wait_s: float,
    kafka: KafkaSettings,
    logs: LogSettings,
    data_dir: Path,
) -> None:
    """Send hand-overs and new incidents to URLS, once each, until interrupted.

    A web address gets JSON. For a chat or mail, give an Apprise address such as slack://TOKEN/CHANNEL.
    """
    from loopwatch.cli.serving import serve

    if not (addresses := [*urls, *notify_url]):
        raise click.UsageError("Give an address, as an argument or in LOOPWATCH_NOTIFY_URL.")
    configure_logging(logs)
    if logs.log_level != "debug":
        logging.getLogger("aiokafka").setLevel(logging.WARNING)
    serve(_notify(addresses, group_wait_s, kafka, data_dir.expanduser() / "notify"))


async def _notify(addresses: list[str], wait_s: float, kafka: KafkaSettings, folder: Path) -> None:
    from filelock import FileLock, Timeout

    from loopwatch.operations.fleet_watch import watch_fleet
    from loopwatch.operations.notifier import WITHIN_S, Notifier, destinations

    targets = destinations(addresses)
    folder.mkdir(parents=True, exist_ok=True)
    file = (
        folder / f"{blake2b(f'{kafka.broker} {kafka.topic_prefix}'.encode(), digest_size=8).hexdigest()}.json"
    )
    try:
        held = FileLock(file.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise LoopwatchError("`loopwatch notify` runs already. Give that one all the addresses.") from None
    with held:
        notifier = Notifier(targets, file, wait_s)
        async with watch_fleet(kafka, WITHIN_S, follow=True) as watch:
            log.info("Watching %s for %s.", kafka.broker, ", ".join(targets))
            while True:
                await watch.read(_LOOK_EVERY_S)
                await notifier.send_due(watch.loops, time.time())
