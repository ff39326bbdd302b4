"""Advice as the text that an agent reads."""

import re

from loopwatch.bridge.inbox import Advice
from loopwatch.bridge.privacy import shortened
from loopwatch.events.outputs import Correction, Lesson, Overwrite, Stuck

# Claude Code replaces more than 10,000 UTF-16 units by a preview.
MAX_UNITS = 9500
_MAX_CHARS_EACH = 3000
_PREFIX = "Loopwatch: "
_URGENCY = (Stuck, Overwrite, Correction, Lesson)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def compose(ready: list[Advice]) -> tuple[str, list[Advice]]:
    """Return the text, and the advice that found room in it."""
    text, included = "", []
    for advice in sorted(ready, key=lambda advice: _URGENCY.index(type(advice))):
        paragraph = _PREFIX + shortened(_CONTROL.sub("", _message(advice)), _MAX_CHARS_EACH)
        longer = f"{text}\n\n{paragraph}" if text else paragraph
        if len(longer.encode("utf-16-le")) // 2 <= MAX_UNITS:
            text = longer
            included.append(advice)
    return text, included


def _message(advice: Advice) -> str:
    if isinstance(advice, Correction):
        lesson = advice.correction_candidate.correction_text
        return f"The user changed your code in {advice.file_path} by hand. {lesson}"
    return advice.message.removeprefix(_PREFIX)
