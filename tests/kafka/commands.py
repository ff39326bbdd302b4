"""Runs a command of the CLI in this process, beside a test's event loop."""

import asyncio

from click.testing import CliRunner

from loopwatch.cli.main import loopwatch


def flags(fields):
    """For the fields of a settings dataclass."""
    given = {name.replace("_", "-"): value for name, value in fields.items() if value not in (None, False)}
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]


async def run(kafka, *arguments):
    command = [*map(str, arguments), *flags(vars(kafka))]
    return await asyncio.to_thread(CliRunner().invoke, loopwatch, command, catch_exceptions=False)
