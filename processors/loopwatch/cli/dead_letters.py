"""`loopwatch dead-letters`."""

import asyncio
import base64
import sys
from collections import Counter, defaultdict
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import asdict

import click
import orjson

from loopwatch.analysis.secrets import mask_secrets
from loopwatch.cli.display.screen import json_option, print_json_line
from loopwatch.cli.display.text import counted, one_line
from loopwatch.cli.options import settings_options
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import Cause
from loopwatch.events.timestamps import to_datetime
from loopwatch.kafka.connection import wait_for_kafka
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.operations.dead_letters import UNKNOWN_CAUSE, DeadLetter, Outcome, read_dead_letters, resend

_PREVIEW_CHARS = 100
# Far more than is shown, so that a secret is seen whole and masked before the cut.
_MASKED_BYTES = 8192


@click.command("dead-letters")
@click.option(
    "--cause",
    "causes",
    multiple=True,
    type=click.Choice([*(cause.value for cause in Cause), UNKNOWN_CAUSE]),
    help="Only those with this cause. May be repeated.",
)
@click.option("--id", "ids", multiple=True, help="Only this one, by the id in the list. May be repeated.")
@click.option(
    "--per-cause",
    type=click.IntRange(0),
    default=5,
    show_default=True,
    help="How many to show of each cause.",
)
@click.option(
    "--resend", "send", is_flag=True, help="Send them again. Without --id, only those not yet sent again."
)
@json_option
@settings_options("kafka", KafkaSettings)
def command(
    causes: tuple[str, ...],
    ids: tuple[str, ...],
    per_cause: int,
    send: bool,
    as_json: bool,
    kafka: KafkaSettings,
) -> None:
    """List the records that could not be processed, by cause, or send them again.

    --json prints every one, with its original bytes unmasked.
    """
    letters = _selected(kafka, causes, ids)
    if send:
        _report(asyncio.run(resend(kafka, letters, remember=not ids)), as_json)
    elif as_json:
        asyncio.run(_print_json(letters))
    else:
        asyncio.run(_print_by_cause(letters, max(per_cause, len(ids))))


async def _selected(
    kafka: KafkaSettings, causes: tuple[str, ...], ids: tuple[str, ...]
) -> AsyncIterator[DeadLetter]:
    await wait_for_kafka(kafka, timeout_s=0)
    named: dict[str, DeadLetter] = {}
    async for letter in read_dead_letters(kafka):
        if causes and letter.cause not in causes:
            continue
        if not ids:
            yield letter
        elif letter.id in ids:
            named[letter.id] = letter
    if missing := [id for id in ids if id not in named]:
        raise LoopwatchError(f"No dead letter {'of that cause ' if causes else ''}has the id {missing[0]}.")
    for letter in named.values():
        yield letter


def _report(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json_line(orjson.dumps(outcome))
    else:
        earlier = f" Skipped {outcome.sent_before:,} sent again before." if outcome.sent_before else ""
        click.echo(f"Sent {counted(outcome.sent, 'dead letter')} again.{earlier}")
        for problem in outcome.problems:
            click.secho(problem, fg="red", err=True)
    sys.exit(1 if outcome.problems else 0)


async def _print_json(letters: AsyncIterable[DeadLetter]) -> None:
    async for letter in letters:
        fields = {
            "id": letter.id,
            "cause": letter.cause,
            "detail": letter.detail,
            "origin": letter.origin and asdict(letter.origin),
            "whole": letter.is_whole,
            **_bytes_field("key", letter.key),
            "headers": [{"name": name, **_bytes_field("value", value)} for name, value in letter.headers],
            **_bytes_field("value", letter.value),
        }
        print_json_line(orjson.dumps(fields))


def _bytes_field(name: str, data: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeDecodeError as error:
        return {f"{name}_base64": base64.b64encode(error.object).decode()}


async def _print_by_cause(letters: AsyncIterable[DeadLetter], per_cause: int) -> None:
    counts: Counter[str] = Counter()
    newest: defaultdict[str, list[tuple[tuple[int, int], str]]] = defaultdict(list)
    async for letter in letters:
        counts[letter.cause] += 1
        age = (letter.origin.timestamp_ms if letter.origin else 0, letter.offset)
        newest[letter.cause] = sorted([*newest[letter.cause], (age, _described(letter))], reverse=True)[
            :per_cause
        ]
    for cause, count in counts.most_common():
        click.echo(f"{click.style(one_line(cause), fg='red', bold=True)}  {count:,}")
        for _, description in newest[cause]:
            click.echo(description)
        if 0 < per_cause < count:
            click.secho(f"  and {count - per_cause:,} older", dim=True)
    click.echo(f"{counted(counts.total(), 'dead letter')}." if counts else "No dead letters.")


def _described(letter: DeadLetter) -> str:
    value, origin = letter.value or b"", letter.origin
    facts = [counted(len(value), "byte") + ("" if letter.is_whole else ", parts missing")]
    if origin:
        when = f"{to_datetime(origin.timestamp_ms / 1000):%Y-%m-%d %H:%M:%S} UTC"
        facts[:0] = [when, f"{one_line(origin.topic)}[{origin.partition}] at {origin.offset}"]
    text = mask_secrets(value[:_MASKED_BYTES].decode(errors="backslashreplace"))
    preview = one_line(text[:_PREVIEW_CHARS]) + ("..." if len(text) > _PREVIEW_CHARS else "")
    lines = [
        f"  {click.style(letter.id, bold=True)}  {'  '.join(facts)}",
        f"      {one_line(mask_secrets(letter.detail))}",
        f"      {click.style(preview, dim=True)}" if preview else "",
    ]
    return "\n".join(line for line in lines if line.strip())
