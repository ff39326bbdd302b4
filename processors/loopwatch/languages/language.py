"""What a language's module fills in, and the pieces that many languages share.

Lists of words and node types are separated by white space. Lists of patterns have one on each line.
Every pattern must take linear time on any text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Literal, NamedTuple

import tree_sitter

# An unclosed block runs to the end of the text, so that it is scanned only once.
SLASH_BLOCK = r"/\*(?s:.*?)(?:\*/|\Z)"
SLASHES = rf"//.*|{SLASH_BLOCK}"
SPACED_HASH = r"#(?<!\S#).*"
# An escaped quote opens no string. If it did, each one would scan an unclosed string again.
DOUBLE = r'"(?<!\\")(?:[^"\\\n]++|\\(?s:.))*+"'
SINGLE = r"'(?<!\\')(?:[^'\\\n]++|\\(?s:.))*+'"
QUOTED = f"{DOUBLE}|{SINGLE}"
TRIPLE = "|".join(rf"{q * 3}(?:[^{q}\\]++|\\(?s:.)?|{q}(?!{q * 2}))*+(?:{q * 3}|\Z)" for q in "\"'")
LONG_DOUBLE = r'"(?:[^"\\]++|\\(?s:.)?)*+(?:"|\Z)'
CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"

NOT_A_STATEMENT = r"(?!(?:if|else|for|while|do|switch|case|catch|try|return|new|throw|await|delete|super)\b)"
# After the opening bracket of a definition's parameters, the line does not end as a statement does.
PARAMETERS = r"\((?:.*\{\s*|[^;]*|[^;]*\{.*\}\s*)$"

Words = frozenset[str]


def words(text: str) -> Words:
    return frozenset(text.split())


def patterns(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


@dataclass(frozen=True)
class Dialect:
    """Lexical rules: comments, strings, and where white space has meaning."""

    kind: Literal["code", "data", "prose"] = "code"
    comment: str = SLASHES
    string: str = f"{TRIPLE}|{QUOTED}"
    indentation: Literal["free", "nesting", "tab"] = "free"
    # A line end closes a command or an entry, and a space parts words.
    line_based: bool = False
    optional_commas: bool = True
    # 'a' and "a" are the same value.
    free_quotes: bool = False
    # Unless the string holds this, which only one kind of quotes gives a meaning.
    interpolation: str = ""
    # `a .b` and `a.b` select different elements.
    has_selectors: bool = False

    @cached_property
    def comments_and_strings(self) -> re.Pattern[str]:
        # If every alternative starts with a literal, the scan passes over other text ten times as fast.
        return re.compile(f"{self.comment}|{self.string}")

    def is_comment(self, comment_or_string: re.Match[str]) -> bool:
        return self._comments.match(comment_or_string.string, comment_or_string.start()) is not None

    @cached_property
    def _comments(self) -> re.Pattern[str]:
        return re.compile(self.comment)


class Definitions(NamedTuple):
    """How a file is outlined: by node types where it parses, and else by how its lines begin."""

    functions: Words
    classes: Words
    # Constants, variables, fields and aliases.
    values: Words
    imports: Words
    # A group whose name begins with `name` holds the name, and `owner` the type of a method.
    function_line: str
    class_line: str
    import_line: str
    # An anonymous function or type is named after what these nodes give it to.
    assignments: Words = frozenset()
    # They begin above a definition, and are part of it.
    wrappers: Words = frozenset()
    # The field or the type of the child that holds the name, where that is not the field `name`.
    named_by: Mapping[str, str] = {}
    # These nodes import if `import_line` matches them, and so does a value that begins like these calls.
    imports_by_line: Words = frozenset()
    import_calls: tuple[str, ...] = ()
    # What closes a block; nothing where indentation does.
    closer: str = "}"
    # Lines that belong to a block although they are not indented under it.
    continues: str = r"[)\]{>#:]|\}.*[{(]$|where\b|throws\b|\w+(?: slots)?:$(?<!else:)(?<!try:)"
    # A function's type may stand on the line above its name.
    type_above_name: bool = False


class Nodes(NamedTuple):
    """What the grammar's node types mean when two versions of a file are compared."""

    # Their named children are statements. So is every node whose type ends in `_statement`.
    blocks: Words
    # Such as `else` and `catch`.
    clauses: Words
    # Those that advice may name.
    functions: Words
    strings: Words
    numbers: Words
    # Literal lists and maps.
    collections: Words
    comments: Words = words("comment")
    # Blocks that are part of the statement around them while they stand on one line.
    lambda_bodies: Words = frozenset()
    # Children of a block that are no statements.
    headers: Words = frozenset()
    # Statements that end with their condition: `return if done`.
    trailing_conditions: Words = frozenset()
    # Keywords, each with the one that most languages have for it.
    synonyms: Mapping[str, str] = {}
    # Statements that import, besides those of the outline.
    imports: Words = frozenset()
    # Names, besides those with `identifier` in their type.
    names: Words = frozenset()
    # Leaves that hold several words, of prose or of code.
    running_text: Words = frozenset()
    running_code: Words = frozenset()
    comparisons: Words = frozenset()
    types: Words = frozenset()
    # They only group: the tree says the same without them.
    transparent: Words = words("parenthesized_expression")
    optional_parentheses: Words = words("parenthesized_expression")
    # With parentheses or without.
    tuples: Words = frozenset()
    # By field, the node types whose child in it declares a name. "" is no field, and "none" no child.
    # In all others, the fields `name`, `pattern`, `declarator` and `parameter` do.
    bindings: Mapping[str, Words] = {}
    # The name after this keyword is declared, where no field shows it.
    binding_keyword: str = ""
    # They pass a declaration on to the names in them.
    destructuring: Words = frozenset()
    # A formatter may add or drop the commas and semicolons of these, and the last comma of those.
    loosely_separated: Words = frozenset()
    loosely_ended: Words = frozenset()
    # A formatter puts braces around their one expression when it wraps them.
    braced_when_wrapped: Words = frozenset()


class Idioms(NamedTuple):
    # Words: for no value; that fail; that check; that hold an error; that handle one; that ignore one.
    nulls: str = ""
    raises: str = ""
    checks: str = ""
    error_values: str = ""
    handling: str = ""
    unchecked: str = ""
    # Words: that come and go with the form of a loop; that take positions; that take a regular expression.
    iteration: str = ""
    positional: str = ""
    regex_calls: str = ""
    # Patterns: a debugging function's name; another debugging line; an import for one; a test's first line.
    debug_calls: str = ""
    debug_lines: str = ""
    debug_imports: str = ""
    test_lines: str = ""


class Errors(NamedTuple):
    """Patterns for how tools word an error. NAME and TYPE stand for a name, perhaps quoted and qualified."""

    no_member: str = ""
    undefined: str = ""
    # These name nothing. All but the first ignore case.
    undefined_unnamed: str = ""
    imports: str = ""
    unset: str = ""
    closure: str = ""
    syntax: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Language:
    name: str
    # File extensions, and other names that publishers give in `language`.
    spellings: str
    # The function that returns the tree-sitter grammar, as `module:function`.
    grammar_loader: str
    # Languages of one family can use each other's definitions.
    family: str
    dialect: Dialect = field(repr=False)
    definitions: Definitions = field(repr=False)
    nodes: Nodes = field(repr=False)
    idioms: Idioms = field(repr=False)
    errors: Errors = field(repr=False)
    # Names of the functions that set up a type, whose name is put for {}.
    constructors: str
    # Patterns for bytes that would crash the grammar's native code. It is never parsed.
    fatal: str = ""
    # What must stay above the imports.
    preamble: str = r"#!"
    # A folder's files see each other without imports.
    shares_folder: bool = False
    # The stems of files that are imported by their folder's name; "*" for all.
    folder_files: str = ""
    # A member is declared in its type, and not only set in a constructor.
    declares_members: bool = True
    # A method may name a member of a class that is declared in another file, without `this`.
    has_bare_members: bool = False
    optional_semicolons: bool = False
    # An anonymous function in a method mostly stands for a loop, and so is no scope of its own.
    loops_by_blocks: bool = False
    # The comma of `(a,)` has meaning.
    has_tuples: bool = False
    # A function's last expression is its value.
    returns_last_value: bool = False
    # `{a: 1}` is `{"a": 1}`, and `x => y` is `(x) => y`.
    has_bare_keys: bool = False
    # The language whose conventions of style it shares, if another.
    styled_as: str = ""

    @cached_property
    def grammar(self) -> tree_sitter.Language:
        return tree_sitter.Language(resolve_name(self.grammar_loader)())

    def import_names(self, path: str) -> list[str]:
        """Return the names by which another file would import this one."""
        *folders, file_name = path.split("/")
        stem = file_name.partition(".")[0]
        return folders[-1:] if {stem, "*"} & words(self.folder_files) else [stem]
