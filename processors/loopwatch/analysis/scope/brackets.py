"""The rule for syntax errors, which tools report where they gave up and not where the slip is."""

import re
from collections.abc import Iterator
from itertools import accumulate

from loopwatch.analysis.scope.site import Lead, Site, cause_at

_ESCAPE = re.compile(r"\\.")


def unbalanced(site: Site) -> Iterator[Lead]:
    """Lead to the smallest definition, from above the line, whose brackets do not pair up."""
    lines = [_ESCAPE.sub("", code) if "\\" in code else code for code in site.outline.code_lines]
    blocks = [d for d in site.outline.definitions if d.kind != "value"]
    blocks = [d for d in blocks if d.start_line <= (site.line or len(lines)) and d.end_line <= len(lines)]
    for opening, closing in ("()", "[]", "{}"):
        depths = [0, *accumulate(code.count(opening) - code.count(closing) for code in lines)]
        # If the file as a whole is in balance, a definition out of balance was misread.
        faulty = [d for d in blocks if (depths[d.end_line] - depths[d.start_line - 1]) * depths[-1] > 0]
        if faulty:
            block = min(faulty, key=lambda d: d.end_line - d.start_line)
            reason = (
                f"has a `{opening}` that is never closed" if depths[-1] > 0 else f"has a spare `{closing}`"
            )
            named = block._replace(name="imports") if block.kind == "import" else block
            yield 90, cause_at(site.files[0], named, reason)
