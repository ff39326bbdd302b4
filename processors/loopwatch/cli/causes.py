"""`loopwatch causes`."""

import json
import textwrap
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import click
import msgspec

from loopwatch.bridge.finder import CauseFinder
from loopwatch.cli.display.screen import json_option, print_json_line
from loopwatch.cli.display.text import visible
from loopwatch.cli.options import data_dir_option

_MAX_OUTPUT_BYTES = 64 * 2**20


@click.command("causes")
@click.argument("file", type=click.File("rb"), default="-")
@json_option
@data_dir_option
def command(file: BinaryIO, as_json: bool, data_dir: Path) -> None:
    """Rank the places of this checkout that are likely to cause a failure.

    FILE holds a failed command's output. Without it, standard input does: pytest 2>&1 | loopwatch causes
    """
    data = b"" if file.isatty() else file.read(_MAX_OUTPUT_BYTES + 1)
    if len(data) > _MAX_OUTPUT_BYTES:
        raise click.ClickException(f"The output is longer than {_MAX_OUTPUT_BYTES // 2**20} MiB.")
    output = data.decode(json.detect_encoding(data), errors="replace")
    if not output.strip():
        raise click.UsageError("There is no output to read. Try: pytest 2>&1 | loopwatch causes")
    with closing(CauseFinder(data_dir)) as finder:
        places = finder.find(output, Path.cwd())
    if not places:
        click.echo("Nothing in this checkout stands out as the cause.", err=True)
    for rank, place in enumerate(places, start=1):
        if as_json:
            print_json_line(msgspec.json.encode(place))
            continue
        click.secho(visible("{}. {file}:{start_line}-{end_line} {name}".format(rank, **place)), bold=True)
        code = place["excerpt"].split("\n") if rank == 1 and place.get("excerpt") else []
        lines = [place["why"], *(f"> {line}" for line in code)]
        click.echo(textwrap.indent("\n".join(visible(line.expandtabs(4)) for line in lines), "   "))
