"""Writes the page that alerts link to.

After editing docs/runbook.md, run `python -m deploy.prometheus.render_runbook`.
"""

import re
from pathlib import Path

from markdown_it import MarkdownIt

SOURCE = Path(__file__).parents[2] / "docs" / "runbook.md"
PAGE = Path(__file__).with_name("pages") / "runbook.html"
_HEAD = """<!doctype html>
<!-- Generated from docs/runbook.md by render_runbook.py. -->
<html lang="en"><meta charset="utf-8"><title>Loopwatch runbook</title>
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } td, th { border: 1px solid #8886; padding: .3rem .6rem; text-align: left }
pre { overflow-x: auto }
</style>
"""


def rendered() -> str:
    # The other pages are not served, so links to them become their paths.
    text = re.sub(r"\[([^]]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (docs/\2)", SOURCE.read_text())
    body = MarkdownIt().enable("table").render(text)
    return _HEAD + re.sub(
        r"<h([23])>(.+)</h",
        lambda found: f'<h{found[1]} id="{found[2].lower().replace(" ", "-")}">{found[2]}</h',
        body,
    )


if __name__ == "__main__":
    PAGE.write_text(rendered())
