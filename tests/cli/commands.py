"""Runs `loopwatch` in this process."""

import json

from click.testing import CliRunner

from loopwatch.cli.main import loopwatch


def run(*arguments, **environment):
    return CliRunner().invoke(loopwatch, list(map(str, arguments)), env=environment, catch_exceptions=False)


def json_lines(result):
    return [json.loads(line) for line in result.stdout_bytes.splitlines()]


def write_events(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
