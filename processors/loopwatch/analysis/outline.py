"""A file's definitions and imports: from its syntax tree where that can be trusted, else from its layout.

A missing brace or colon misleads a parser about all that follows, but leaves the indentation true. So code
that does not parse is also read by how its lines begin and are indented, and the two readings are reconciled.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA
from tree_sitter import Node

from loopwatch.analysis.lines import indent_of, split_lines
from loopwatch.analysis.parsing import parse_or_give_up
from loopwatch.analysis.tokens import code_of, split_tokens
from loopwatch.languages import Language
from loopwatch.languages.language import Definitions, Words

Kind = Literal["function", "class", "value", "import"]
MAX_NAME_CHARS = 80
# A larger file is read by its layout alone, and only as far as these.
_MAX_PARSED_BYTES = 100_000
MAX_READ_CHARS = 1_000_000
_MAX_READ_LINES = 25_000
_MINIFIED_CHARS_PER_LINE = 500
_MAX_BASES = 4
# A file with fewer lines is outlined whole.
_MIN_FOCUSED_LINES = 400
_FOCUS_LINES = 15
_FOCUS_CALL_DEPTH = 2
# An unindented line after a blank one, with its decorators and all up to the next such line.
_TOP_LEVEL = re.compile(
    r"\n\n(?P<all>(?:@.*+\n){0,9}+(?P<head>[A-Za-z_].*+)"
    r"(?:\n++(?:[^A-Za-z_@#\n].*+|end(?!.)))*+)"
)
_IDENTIFIER = re.compile(r"[\w$]+")
_MAX_DEPTH = 100
_NAMING_FIELDS = ("name", "left", "key", "property", "pattern", "declarator")
_NAME = re.compile(r"[#~]?[\w$]+[?!=]?|operator\W{1,3}|`[^`]+`")
_MAX_HEAD_CHARS = 200
_MAX_FLAT_LINES = 200
_BARE_CALL = re.compile(r"(?!(?:if|for|while|switch|return)\b)[\w:~]+ ?\(")


class Definition(NamedTuple):
    """Lines count from 1 and include both ends."""

    kind: Kind
    name: str | None
    start_line: int
    end_line: int
    # The type that it belongs to, by nesting, by a Go receiver or by a C++ qualifier.
    owner: str | None = None

    def holds(self, line: int) -> bool:
        return self.start_line <= line <= self.end_line


class Outline:
    def __init__(self, source: str, language: Language) -> None:
        self.language = language
        self.source = source[:MAX_READ_CHARS].removeprefix("\ufeff")
        # True if it was parsed, and without an error.
        self.is_sound = False
        # In order of their first lines; an outer one comes before those inside it.
        self.definitions = _with_owners(self._read())

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.source)

    @cached_property
    def code_lines(self) -> list[str]:
        """The lines, with comments dropped and strings emptied."""
        lines = split_lines(code_of(self.source, self.language.dialect))
        return lines + [""] * (len(self.lines) - len(lines))

    @cached_property
    def imports(self) -> list[Definition]:
        return [definition for definition in self.definitions if definition.kind == "import"]

    @cached_property
    def imported_words(self) -> set[str]:
        lines = (line for d in self.imports for line in self.lines[d.start_line - 1 : d.end_line])
        return set(re.findall(r"[\w-]+", "\n".join(lines)))

    def bases_of(self, type_definition: Definition) -> list[str]:
        """Return the capitalised names after the type's own in its heading."""
        _, name, start_line, end_line, _ = type_definition
        heading = self.code_of(start_line, min(start_line + 3, end_line))[: 2 * _MAX_HEAD_CHARS]
        after_name = re.split(rf"\b{re.escape(name or '')}\b", heading, maxsplit=1)[-1]
        names = re.findall(r"[\w$]+", re.split(r"[{\n]", after_name, maxsplit=1)[0])
        return [name for name in names if name[0].isupper()][:_MAX_BASES]

    def enclosing(self, line: int) -> list[Definition]:
        """Return the functions and classes around `line`, innermost first."""
        return [d for d in reversed(self.definitions) if d.kind in ("function", "class") and d.holds(line)]

    def code_of(self, start_line: int, end_line: int) -> str:
        return "\n".join(self.code_lines[start_line - 1 : end_line])

    def _read(self) -> list[Definition]:
        if len(self.source) > _MINIFIED_CHARS_PER_LINE * (self.source.count("\n") + 10):
            return []
        parsed: list[tuple[Definition, bool]] = []
        encoded = self.source.encode(errors="replace")
        is_small = len(encoded) <= _MAX_PARSED_BYTES
        if is_small and (root := parse_or_give_up(self.language, encoded, "\n".join(self.code_lines))):
            parsed = list(_from_tree(root, encoded, self.language.definitions))
            if not root.has_error:
                self.is_sound = True
                return [definition for definition, _ in parsed]
        return _reconciled(parsed, _from_layout(self.code_lines[:_MAX_READ_LINES], self.language.definitions))


# The regions and the causes of one failure, and the steps of one loop, ask about the same few files.
@lru_cache(maxsize=16)
def outline_of(source: str, language: Language) -> Outline:
    return Outline(source, language)


def focused(source: str, language: Language, lines: Sequence[int], names: Iterable[str] = ()) -> str:
    """Blank the top-level functions of a long file that have nothing to do with these lines and names.

    Parsing costs far more than this does. A function stays if it is near one of the lines, if its name or its
    type's is nearly one of `names`, or if such code uses it. Every line keeps its number.
    """
    if source.count("\n") < _MIN_FOCUSED_LINES:
        return source
    code_lines, functions = _top_level_functions(source, language)
    kept = {d for line in lines for d in functions if d.start_line - _FOCUS_LINES <= line <= d.end_line}
    spellings = [d.name or "" for d in functions]
    wanted = {d.owner for d in kept if d.owner}
    wanted.update(names := set(names))
    for name in names.difference(spellings):
        similar = process.extract(name, spellings, scorer=OSA.distance, processor=str.lower, score_cutoff=2)
        wanted.update(each for each, _, _ in similar)
    spans = [(max(line - _FOCUS_LINES, 1), line) for line in lines]
    for _ in range(_FOCUS_CALL_DEPTH):
        kept |= {d for d in functions if d.name in wanted or d.owner in wanted}
        for start_line, end_line in spans + [(d.start_line, d.end_line) for d in kept]:
            wanted.update(_IDENTIFIER.findall("\n".join(code_lines[start_line - 1 : end_line])))
    result = source.split("\n")
    for d in functions:
        if d not in kept and d.name not in wanted:
            result[d.start_line - 1 : d.end_line] = [""] * (d.end_line + 1 - d.start_line)
    return "\n".join(result)


@lru_cache(maxsize=4)
def _top_level_functions(source: str, language: Language) -> tuple[list[str], list[Definition]]:
    """Return the lines of code, and the named functions that can be taken out without harm to the rest."""
    code = code_of(source[:MAX_READ_CHARS].replace("\r\n", "\n"), language.dialect)
    heads: dict[Kind, re.Pattern[str]] = {"function": re.compile(language.definitions.function_line)}
    functions = []
    line, counted = 1, 0
    # The last may have been cut short.
    for match in list(islice(_TOP_LEVEL.finditer(code), _MAX_READ_LINES))[:-1]:
        line, counted = line + code.count("\n", counted, match.start("all")), match.start("all")
        text, head = match["all"].rstrip(), _head(match["head"][:_MAX_HEAD_CHARS].rstrip(), line, heads)
        if head and head.name and text.count("(") == text.count(")") and text.count("{") == text.count("}"):
            functions.append(Definition("function", head.name, line, line + text.count("\n"), head.owner))
    return code.split("\n"), functions


def _reconciled(
    parsed: list[tuple[Definition, bool]], laid_out: list[tuple[Definition, bool]]
) -> list[Definition]:
    """Where both readings have a definition, the layout says where it ends."""
    by_line = {definition.start_line: (definition, closed) for definition, closed in laid_out}
    kept = []
    for definition, has_error in parsed:
        # Decorators and return types may stand above the line that the layout knows.
        lines = range(definition.start_line, min(definition.start_line + 8, definition.end_line) + 1)
        twins = (by_line[line] for line in (lines if definition.name else lines[:1]) if line in by_line)
        twin, closed = next(((d, c) for d, c in twins if d[:2] == definition[:2]), (None, False))
        if twin:
            del by_line[twin.start_line]
            is_longer = twin.end_line > definition.end_line
            # Where functions may nest, one that has lost its last brace takes in those that follow.
            following = range(twin.end_line + 1, min(twin.end_line + 8, definition.end_line))
            if closed or has_error or is_longer or any(line in by_line for line in following):
                definition = definition._replace(end_line=twin.end_line)
        elif has_error and definition.start_line in by_line:
            continue
        elif definition.name in ("if", "for", "while", "switch", "catch"):
            # Recovery takes a statement that has slipped out of its function for a method.
            continue
        kept.append(definition)
    taken = {d.start_line for d in kept if d.kind != "value"}
    return kept + [definition for line, (definition, _) in by_line.items() if line not in taken]


def _with_owners(definitions: list[Definition]) -> list[Definition]:
    rank = {"class": 0, "function": 1, "value": 2, "import": 3}
    owned: list[Definition] = []
    around: list[Definition] = []
    for definition in sorted(definitions, key=lambda d: (d.start_line, -d.end_line, rank[d.kind])):
        while around and around[-1].end_line < definition.start_line:
            around.pop()
        if around and around[-1].kind == "class" and not definition.owner:
            definition = definition._replace(owner=around[-1].name)
        if definition.kind in ("function", "class"):
            around.append(definition)
        owned.append(definition)
    return owned


def _from_tree(root: Node, source: bytes, syntax: Definitions) -> Iterator[tuple[Definition, bool]]:
    """Yield each definition, and whether it holds a syntax error."""
    types: dict[Kind, Words] = {
        "function": syntax.functions,
        "class": syntax.classes,
        "value": syntax.values,
        "import": syntax.imports,
    }
    kinds = {node_type: kind for kind, node_types in types.items() for node_type in node_types}
    # Parents are carried along, as `Node.parent` searches from the root.
    pending: list[tuple[tuple[Node, ...], int, bool]] = [((root, root, root), 0, False)]
    while pending:
        (_, grandparent, parent), depth, in_function = pending.pop()
        for node in parent.named_children:
            kind = kinds.get(node.type)
            if node.type in syntax.imports_by_line and re.match(syntax.import_line, _text(node, source)):
                kind = "import"
            if kind and not (in_function and kind == "value"):
                definition = _definition(kind, node, parent, grandparent, source, syntax)
                if definition:
                    yield definition, node.has_error
            inside = in_function or kind == "function"
            # Most nodes are parts of one-line statements in functions, and define nothing.
            spans_lines = node.start_point[0] != node.end_point[0]
            if (spans_lines or not inside) and depth < _MAX_DEPTH and node.named_child_count:
                pending.append(((grandparent, parent, node), depth + 1, inside and kind != "class"))


def _definition(
    kind: Kind, node: Node, parent: Node, grandparent: Node, source: bytes, syntax: Definitions
) -> Definition | None:
    start_line = (parent if parent.type in syntax.wrappers else node).start_point[0] + 1
    end_row, end_column = node.end_point
    end_line = max(start_line, end_row + (end_column > 0))
    value = node.child_by_field_name("value") if kind == "value" else None
    if kind == "import" or (value and _text(value, source).startswith(syntax.import_calls)):
        return Definition("import", None, start_line, end_line)
    # `struct point p;` only mentions the type.
    if node.type.endswith("_specifier") and node.child_by_field_name("body") is None:
        return None
    owner, name = _name(node, _fields_naming(node, kind, syntax), source)
    if name is None and kind != "value":
        holder = grandparent if parent.type == "expression_list" else parent
        if holder.type in syntax.assignments:
            name = _name(holder, _NAMING_FIELDS, source)[1]
    if name is None and kind != "function":
        return None
    if receiver := node.child_by_field_name("receiver"):
        owner = next(reversed(re.findall(r"\w+", _text(receiver, source).partition("[")[0])), None)
    return Definition(kind, name, start_line, end_line, owner)


def _fields_naming(node: Node, kind: Kind, syntax: Definitions) -> tuple[str, ...]:
    if node.type in syntax.named_by:
        return (syntax.named_by[node.type],)
    return _NAMING_FIELDS if kind == "value" else ("name", "declarator")


def _name(node: Node, fields: tuple[str, ...], source: bytes) -> tuple[str | None, str | None]:
    """Return the qualifier and the bare name."""
    named = next(filter(None, map(node.child_by_field_name, fields)), None)
    if named is None and len(fields) == 1:
        named = next((child for child in node.children if child.type == fields[0]), None)
    # C wraps a name in declarators: `*(*name)(int)`.
    while named and named.type.endswith("declarator"):
        if named.type.startswith("abstract"):
            return None, None
        named = named.child_by_field_name("declarator") or next(iter(named.named_children), None)
    if named is None:
        return None, None
    *qualifiers, name = re.sub(r"<[^<>]*>", "", _text(named, source)).strip("'\"&").split("::")
    name = name.rpartition(".")[2]
    if not _NAME.fullmatch(name):
        return None, None
    return qualifiers[-1] if qualifiers else None, name.strip("`")[:MAX_NAME_CHARS]


def _text(node: Node, source: bytes) -> str:
    return source[node.start_byte : min(node.end_byte, node.start_byte + 200)].decode(errors="replace")


def _from_layout(code_lines: list[str], syntax: Definitions) -> list[tuple[Definition, bool]]:
    """Return each definition, and whether a closer at its own indentation ends it."""
    has_braces = syntax.closer == "}"
    continues = re.compile(syntax.continues)
    found: list[tuple[Definition, bool]] = []
    opened: list[tuple[int, Definition]] = []
    heads: dict[Kind, re.Pattern[str]] = {
        "import": re.compile(syntax.import_line),
        "class": re.compile(syntax.class_line),
        "function": re.compile(syntax.function_line),
    }
    last = 0
    for number, indent, text in _lines(code_lines):
        if opened and indent <= opened[-1][0] and not continues.match(text):
            while opened and indent <= opened[-1][0]:
                own_indent, definition = opened.pop()
                closes = indent == own_indent and split_tokens(text)[0][:3] == syntax.closer
                found.append((definition._replace(end_line=number if closes else last), closes))
        # In C a function's type may stand on the line above its name.
        typed = f"int {text}" if syntax.type_above_name and not indent and _BARE_CALL.match(text) else text
        if head := _head(typed, number, heads):
            if head.kind == "function" and text.endswith("}") and text.count("{") == text.count("}"):
                found.append((head, False))
            else:
                opened.append((indent, head))
        last = number
    found += [(definition._replace(end_line=last), False) for _, definition in opened]
    found.sort(key=lambda pair: pair[0].start_line)
    if not has_braces:
        return found
    limits = [definition.start_line - 1 for definition, _ in found[1:]] + [last]
    return [
        (_by_braces(definition, code_lines, limit), closes)
        for (definition, closes), limit in zip(found, limits, strict=False)
    ]


def _lines(code_lines: list[str]) -> Iterator[tuple[int, int, str]]:
    for number, line in enumerate(code_lines, 1):
        if text := line.strip():
            margin = line[: indent_of(line)]
            yield number, len(margin.expandtabs(4)), " ".join(text[:_MAX_HEAD_CHARS].split())


def _head(text: str, number: int, heads: dict[Kind, re.Pattern[str]]) -> Definition | None:
    for kind, pattern in heads.items():
        if match := pattern.match(text):
            groups = match.groupdict()
            names = [text for group, text in groups.items() if text and group.startswith("name")]
            name = names[0][:MAX_NAME_CHARS] if names else None
            return Definition(kind, name, number, number, groups.get("owner"))
    return None


def _by_braces(definition: Definition, code_lines: list[str], limit: int) -> Definition:
    """Where a body is not indented, count braces, at most up to the next definition."""
    start, end = definition.start_line, definition.end_line
    if end > start + 1 or definition.kind == "import":
        return definition
    depth = 0
    for number in range(start, min(limit, start + _MAX_FLAT_LINES) + 1):
        line = code_lines[number - 1]
        depth += line.count("{") - line.count("}")
        if number >= end and line.strip():
            end = number
            if depth <= 0:
                break
    return definition._replace(end_line=end)
