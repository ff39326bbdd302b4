"""Applies a model's reply. It is lenient, since a small model cannot write a diff.

Each function or method of the reply's code replaces the one of that name, in whichever file has it. Imports,
and functions that no file has, are added to the file that the model was shown.
"""

import re
import textwrap

from benchmarks.trial.tasks import Files, Task
from loopwatch.analysis.outline import Definition, Outline
from loopwatch.languages import language_of

_CODE_BLOCK = re.compile(r"```\w*\n(.*?)(?:```|\Z)", re.DOTALL)
_BARE_METHOD = re.compile(r"^(?:private |public )?(?!if\b|for\b|while\b)\w+\(.*\{$", re.MULTILINE)


def patched(task: Task, reply: str, failing_file: str) -> Files:
    """The check is never changed, so a reply that only rewrites it repairs nothing."""
    files = dict(task.files)
    sources = [name for name in files if name != task.check_file]
    code = textwrap.dedent("\n".join(_CODE_BLOCK.findall(reply)))
    if task.language == "typescript" and _BARE_METHOD.search(code):
        code = f"class Reply {{\n{textwrap.indent(code, '  ')}\n}}"
    written = _outline(code, task.check_file)
    target = failing_file if failing_file in sources else None
    for function in _functions(written):
        text = _text_of(written, function)
        found = (
            (name, old)
            for name in sources
            for old in _functions(_outline(files[name], name))
            if old.name == function.name
        )
        if place := next(found, None):
            name, old = place
            files[name] = _replaced(files[name], old, text)
            target = target or name
        elif target and not function.owner:
            files[target] += f"\n\n{text}\n"
    if target:
        imports = [_text_of(written, one) for one in written.imports]
        own = re.compile(rf"\b(?:from|import) [\"'./]*{target.partition('.')[0]}\b")
        new = [line for line in imports if line not in files[target] and not own.search(line)]
        files[target] = "".join(f"{line}\n" for line in new) + files[target]
    return files


def _outline(code: str, path: str) -> Outline:
    language = language_of(path)
    assert language
    return Outline(code, language)


def _functions(outline: Outline) -> list[Definition]:
    """The outermost ones. A closure goes with the function that holds it."""
    functions = [one for one in outline.definitions if one.kind == "function" and one.name]
    return [
        one
        for one in functions
        if not any(other.start_line < one.start_line <= other.end_line for other in functions)
    ]


def _text_of(outline: Outline, definition: Definition) -> str:
    return textwrap.dedent("\n".join(outline.lines[definition.start_line - 1 : definition.end_line]))


def _replaced(source: str, old: Definition, text: str) -> str:
    lines = source.split("\n")
    heading = lines[old.start_line - 1]
    if heading.startswith("export ") and not text.startswith("export "):
        text = f"export {text}"
    elif old.owner:
        text = text.removeprefix("export ").removeprefix("function ")
    indent = heading[: len(heading) - len(heading.lstrip())]
    return "\n".join([*lines[: old.start_line - 1], textwrap.indent(text, indent), *lines[old.end_line :]])
