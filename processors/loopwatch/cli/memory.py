"""`loopwatch memory`: what a project has learned, and a person's say in it."""

import re
from pathlib import Path

import click
import msgspec
import orjson

from loopwatch.cli.deciding import decide, own_project_option, own_workspace
from loopwatch.cli.display.markdown import memory_markdown
from loopwatch.cli.display.screen import json_option, print_json_line
from loopwatch.cli.display.text import one_line
from loopwatch.cli.options import settings_options
from loopwatch.errors import LoopwatchError
from loopwatch.events.outputs import MemoryItem
from loopwatch.events.wire import Decision
from loopwatch.kafka.settings import KafkaSettings

_BEGIN = b"<!-- loopwatch:begin. `loopwatch memory export` rewrites this block. -->"
_END = b"<!-- loopwatch:end -->"
_BEGIN_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?(<!-- loopwatch:begin)", re.MULTILINE)
_END_LINE = re.compile(rb"^<!-- loopwatch:end -->", re.MULTILINE)
_HEADINGS = {"known_fix": "Known fixes", "lesson": "Lessons", "correction": "Protected corrections"}


@click.group("memory")
def command() -> None:
    """Show what a project has learned, and forget, pin or export it."""


@command.command("list")
@own_project_option
@json_option
@settings_options("kafka", KafkaSettings)
def list_items(project: str | None, as_json: bool, kafka: KafkaSettings) -> None:
    """List known fixes, lessons and protected corrections, with how often each was told and heeded."""
    memory = decide(Decision(action="list"), project, kafka)
    if as_json:
        for item in memory.items:
            print_json_line(orjson.dumps(msgspec.to_builtins(item)))
        return
    if not memory.items:
        click.echo(f"Project {one_line(memory.project)} has learned nothing yet.")
    for kind, heading in _HEADINGS.items():
        if items := [item for item in memory.items if item.kind == kind]:
            click.secho(heading, bold=True, underline=True)
            for item in items:
                _show(item)
    for mute in memory.mutes:
        click.echo(one_line(f"Muted: {mute.kind}" + (f", in session {mute.session}" if mute.session else "")))


@command.command()
@click.argument("item")
@own_project_option
@settings_options("kafka", KafkaSettings)
def forget(item: str, project: str | None, kafka: KafkaSettings) -> None:
    """Remove ITEM for good. It is an id from `memory list`, or the start of one."""
    memory = decide(Decision(action="forget", item=item), project, kafka)
    click.echo(f"Forgotten: {one_line(memory.items[0].text)}")


@command.command()
@click.argument("item")
@click.argument("text", required=False)
@own_project_option
@settings_options("kafka", KafkaSettings)
def pin(item: str, text: str | None, project: str | None, kafka: KafkaSettings) -> None:
    """Keep ITEM whatever later sessions do. With TEXT, tell it in those words."""
    memory = decide(Decision(action="pin", item=item, text=text), project, kafka)
    click.echo(f"Pinned: {one_line(memory.items[0].text)}")


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@own_project_option
@settings_options("kafka", KafkaSettings)
def export(file: Path | None, project: str | None, kafka: KafkaSettings) -> None:
    """Keep the known fixes and lessons in a marked block of FILE. The rest of it stays as it is.

    FILE is AGENTS.md in the repository's root, or CLAUDE.md where only that exists.
    """
    if file is None:
        root = own_workspace().root
        file = next(filter(Path.exists, (root / "AGENTS.md", root / "CLAUDE.md")), root / "AGENTS.md")
    memory = decide(Decision(action="list"), project, kafka)
    items = [item for item in memory.items if item.kind != "correction"]
    old = file.read_bytes() if file.exists() else b""
    if (new := with_block(old, memory_markdown(items) if items else "", file)) == old:
        click.echo(f"{file} is up to date.")
    else:
        file.write_bytes(new)
        click.echo(f"Wrote {len(items)} item{'s' * (len(items) != 1)} to {file}.")


def with_block(content: bytes, markdown: str, file: Path) -> bytes:
    """It works on bytes, so that nothing outside the block changes."""
    if b"\0" in content:
        raise LoopwatchError(
            f"{file} was left as it is: it is not UTF-8. Save it as UTF-8, as agents expect."
        )
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    block = newline.join([_BEGIN, *markdown.encode().split(b"\n"), _END])
    begins, ends = list(_BEGIN_LINE.finditer(content)), list(_END_LINE.finditer(content))
    if not (begins or ends):
        gap = newline * (2 - content.endswith(b"\n") - content.endswith(2 * newline)) if content else b""
        return content + gap + block + newline if markdown else content
    if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
        raise LoopwatchError(
            f"{file} was left as it is: it must have one loopwatch:begin, then one loopwatch:end."
        )
    return content[: begins[0].start(1)] + block + content[ends[0].end() :]


def _show(item: MemoryItem) -> None:
    facts = [*(["pinned"] * item.pinned), f"told {item.told:,}", f"heeded {item.heeded:,}", *item.evidence]
    click.echo(f"{click.style(one_line(item.id[:12]), fg='cyan')}  {one_line(item.text)}")
    for line in [*item.example.expandtabs(4).splitlines(), "; ".join(facts)]:
        click.secho(f"{'':14}{one_line(line)}", dim=True)
