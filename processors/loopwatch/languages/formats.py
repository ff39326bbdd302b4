"""Lexical rules for files that have no grammar here, and the words that belong to no one language."""

import re
from dataclasses import replace

from loopwatch.languages.javascript import JAVASCRIPT
from loopwatch.languages.language import (
    DOUBLE,
    QUOTED,
    SLASH_BLOCK,
    SPACED_HASH,
    Dialect,
    Errors,
    Idioms,
    words,
)
from loopwatch.languages.python import PYTHON

_MARKUP = r"<!--(?s:.*?)(?:-->|\Z)"
_SHELL = Dialect(comment=SPACED_HASH, string=QUOTED, line_based=True, optional_commas=False)
_CONFIG = replace(_SHELL, kind="data", free_quotes=True)
_STYLESHEET = Dialect("data", SLASH_BLOCK, QUOTED, free_quotes=True, has_selectors=True)
_UNKNOWN = Dialect("data", rf"{SPACED_HASH}|//(?<!\S//).*", QUOTED)
_SPELLINGS = {
    "swift scala dart groovy gradle zig proto sol m mm": Dialect(),
    "vue svelte astro": JAVASCRIPT.dialect,
    "ex exs pl r jl nix tf hcl cmake ps1": Dialect(comment=SPACED_HASH),
    "ipynb pyx bzl star gd nim coffee": PYTHON.dialect,
    "hs elm fs": Dialect(comment=r"--.*", string=DOUBLE, indentation="nesting", optional_commas=False),
    "sql lua": Dialect(comment=rf"--.*|{SLASH_BLOCK}", optional_commas=False),
    "sh bash zsh fish dockerfile containerfile": _SHELL,
    "makefile gnumakefile mk": replace(_SHELL, indentation="tab"),
    "yaml yml": replace(_CONFIG, indentation="nesting"),
    "env gitignore dockerignore csv tsv": _CONFIG,
    "toml ini cfg conf properties": Dialect("data", SPACED_HASH, free_quotes=True),
    "json jsonl": Dialect("data", r"(?!)", DOUBLE, optional_commas=False),
    "jsonc json5": Dialect("data"),
    "css": _STYLESHEET,
    "scss less": replace(_STYLESHEET, comment=rf"//(?<!://).*|{SLASH_BLOCK}"),
    "html htm xml svg": Dialect(
        "data", _MARKUP, QUOTED, optional_commas=False, free_quotes=True, has_selectors=True
    ),
    "md mdx markdown rst txt adoc tex": Dialect(
        "prose", _MARKUP, r"```(?<!.```)(?s:.*?)(?:\n```|\Z)", optional_commas=False
    ),
}
BY_SPELLING = {word: dialect for spellings, dialect in _SPELLINGS.items() for word in spellings.split()}
# No check reads these. A `.txt` file may be a list of requirements.
DOCUMENTS = (".md", ".rst", ".adoc")

BOOLEANS = words("True False true false")
OWN_OBJECT = words("self this $this")
MEMBER_ACCESS = words(". :: -> ?. ?-> &.")
LOOPS = words("for while loop do")
BRANCHES = words("if elif elsif unless")
CATCHES = words("except catch rescue")
HANDLERS = CATCHES | words("try finally")
JUMPS = words("return continue break goto")
MUTABILITY = words("var val let const final mut")
VISIBILITY = words("public private protected pub export readonly static")
DATA_PREFIXES = words("const let var static final export pub self")
OUTPUT_WORD = re.compile(
    r"(?i)print|^(?:log|logger|logging|console|dump|dbg|puts|echo|cout|cerr)$|output|warn"
)

# For code that is read without a grammar.
DECLARING = words("def fn func fun function class struct let var val const local for as mut")
CONDITIONAL = BRANCHES | words("while until")
KEYWORDS = DECLARING | CONDITIONAL | HANDLERS
KEYWORDS |= words("and or not in is else raise throw return break continue await async new with yield assert")
KEYWORDS |= words("import from then do")
IMPORT_LINE = re.compile(r"\s*(?:import\s|from\s+\S+\s+import\s|#include\b|using\s+[\w.]+;|use\s|require\s)")
FUNCTION_LINE = re.compile(r"\b(?:def|fn|fun|function|func(?: \([^()]{0,80}\))?)\s+(\w+)|^(\w+)\(\)\s*\{")
# A line that goes on with the statement above it, at the same indentation.
GOES_ON = r"(?:else|elif|elsif|elseif|except|finally|catch|rescue|ensure|where|end)\b|when (?!\(|\{)"
CLAUSE_LINE = re.compile(r"[\s}]*+(?:catch|except|rescue|finally|else|elif)\b")

IDIOMS = Idioms(
    raises="throw exit",
    checks="assert require",
    handling="catch",
    iteration="add map filter reduce sum len length size new get 0 + < _",
    debug_calls=r"(?:self\.)?_?(?:log|logger|logging|LOG|LOGGER)\.(?:debug|trace|info|warning)",
)
ERRORS = Errors(
    unset=r"uninitiali[sz]ed(?! constant)",
    closure=r"closure|captur",
    syntax=r"""syntax ?error|unexpected (?:token|end|EOF)|unclosed|unmatched|end of (?:file|input)
        expected ['`][^\w\s]|[^\w\s]' expected""",
)


def dialect_of(path: str, text: str) -> Dialect:
    parts = path.rpartition("/")[2].lower().split(".")
    if known := BY_SPELLING.get(parts[-1]) or BY_SPELLING.get(parts[0]):
        return known
    if text.startswith("#!"):
        program = text[:100].partition("\n")[0]
        return PYTHON.dialect if "python" in program else JAVASCRIPT.dialect if "node" in program else _SHELL
    return _UNKNOWN
