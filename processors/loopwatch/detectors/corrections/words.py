"""The words of a text that say what it is about."""

import re

_WORD = re.compile(r"[\w-]+\.[a-z]{1,4}(?![\w(])|\w+|[<>=!]=+|&&|\|\||[<>]")
_FILLERS = frozenset(
    """
    a about actually again all already also always am an and any anymore are aren as asked at avoid bad be
    because been before but by can could d did didn do does doesn doing don done dont ever everywhere for
    from future going forward had has have here how i if in incorrect instead into is isn it its just keep
    let like ll m make me meant mistake more must my need never no nope not now of oh ok okay on or our
    please prefer quite rather re really remember right s said should shouldn so still stop sure t than thanks
    that the their them then there these they this those time to told too us use used using ve wait want
    wanted was wasn way we were what when which will with won would wrong yes you your
    """.split()  # noqa: SIM905
)


def subject_words(text: str) -> list[str]:
    words = []
    for word in _WORD.findall(text.lower()):
        # `cart.py` may be a file, and `log.info` two names.
        for part in dict.fromkeys([word, *word.split(".")]) if "." in word else (word,):
            if part not in _FILLERS and part not in ("py", "js", "ts"):
                words.append(part.removesuffix("s") if len(part) > 3 and "." not in part else part)
    return words
