"""An agent with a script for a model. Its edits and checks are real; it repairs a small broken program."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from examples.debugger_worker import Json, Session, envelope, open_session
from loopwatch import Client, Output, Stuck

BROKEN = """\
class Cart:
    def __init__(self, prices, discount):
        self.prices = list(prices)

    def add(self, price):
        self.prices.append(price)

    def remove(self, price):
        self.prices.remove(price)

    def subtotal(self):
        return sum(self.prices)

    def total(self):
        return self.subtotal() * (1 - self.discount)


print(Cart([40, 60], discount=0.1).total())
"""
FAILING_LINE = "        return self.subtotal() * (1 - self.discount)\n"
GUESSES = (
    "        return self.subtotal() * (1.0 - self.discount)\n",
    "        return self.subtotal() * (1 - (self.discount or 0))\n",
    "        return self.subtotal() - self.subtotal() * self.discount\n",
)
FIX = "        self.discount = discount\n"
PERSONS_FIX = "        self.discount = min(discount, 1)\n"

Narrator = Callable[[str, Sequence[Output]], None]


class Workbench:
    """Makes changes to cart.py, runs it, and reports both."""

    def __init__(self, file: Path, session: Session, narrate: Narrator) -> None:
        self.file = file
        self._session = session
        self._narrate = narrate

    async def save(self, actor: str, content: str, story: str) -> None:
        before = self.file.read_text()
        self.file.write_text(content)
        edit = {
            "tool": "Edit",
            "actor": actor,
            "file_path": self.file.name,
            "workspace": str(self.file.parent),
        }
        self._narrate(
            story, await self._session.report(edit | {"content_before": before, "content_after": content})
        )

    async def check(self) -> list[Output]:
        run = subprocess.run([sys.executable, self.file], capture_output=True, text=True, timeout=30)
        error = self._error(run.stderr) if run.returncode else None
        advice = await self._session.report(envelope(self.file.read_text(), "python", error))
        self._narrate(
            f"It runs cart.py, which {'fails' if error else f'prints {run.stdout.strip()}'}.", advice
        )
        return advice

    def _error(self, traceback: str) -> Json:
        code, _, message = traceback.splitlines()[-1].partition(": ")
        line = int(re.findall(r'", line (\d+)', traceback)[-1])
        return {"file": self.file.name, "line": line, "code": code, "message": message, "severity": "error"}


async def act(client: Client, folder: Path, narrate: Narrator) -> None:
    file = folder / "cart.py"
    file.write_text(BROKEN)
    async with open_session(client, "demo-shop") as session:
        bench = Workbench(file, session, narrate)
        for guess in GUESSES:
            story = f"The agent rewrites the failing line: {guess.strip()}"
            await bench.save("agent", BROKEN.replace(FAILING_LINE, guess), story)
            advice = await bench.check()

        (stuck,) = [output for output in advice if isinstance(output, Stuck)]
        cause, lines = stuck.related[0], file.read_text().splitlines(keepends=True)
        lines.insert(cause.end_line, FIX)
        await bench.save(
            "agent", "".join(lines), f"The agent reads {cause.name} as advised, and adds: {FIX.strip()}"
        )
        await bench.check()

        agents_version = file.read_text()
        story = "A person changes that line in their editor, and says nothing."
        await bench.save("user", agents_version.replace(FIX, PERSONS_FIX), story)

    async with open_session(client, "demo-shop") as session:
        story = "In a later session, another agent puts the old line back."
        await Workbench(file, session, narrate).save("agent", agents_version, story)
