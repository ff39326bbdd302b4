"""What differs between the languages. A new language is one entry in `SYNTAX`."""

from dataclasses import dataclass

from loopwatch.analysis.languages import Language


@dataclass(frozen=True)
class Syntax:
    """Node types are separated by spaces. Patterns are compiled when first used."""

    functions: str
    classes: str
    # Constants, variables, fields and aliases; those inside functions are left out.
    values: str
    imports: str
    # For code that does not parse: how a line begins. The group `name` is the name.
    function_line: str
    class_line: str
    import_line: str
    # Comments and strings.
    not_code: str
    # Names of the functions that set up a type, whose name is put for {}.
    constructors: str
    # What must stay above the imports.
    preamble: str = r"#!"
    # A folder's files see each other without imports.
    shares_folder: bool = False
    # Languages of one family can use each other's definitions.
    family: str = ""


_DOUBLE = r'"(?:[^"\\\n]|\\.)*+"?'
_SINGLE = r"'(?:[^'\\\n]|\\.)*+'?"
_CHARACTER = r"'(?:[^'\\\n]|\\.\w{0,8})'"
_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_NOT_A_STATEMENT = r"(?!(?:if|else|for|while|do|switch|case|catch|try|return|new|throw|await|delete|super)\b)"
# After the opening bracket of a definition's parameters, the line does not end as a statement does.
_PARAMETERS = r"\((?:.*\{\s*|[^;]*|[^;]*\{.*\}\s*)$"
_JS_MODIFIERS = r"(?:(?:export|default|declare|abstract|public|private|protected|static|override|async) )*"

_PYTHON = Syntax(
    functions="function_definition lambda",
    classes="class_definition",
    values="assignment",
    imports="import_statement import_from_statement future_import_statement",
    function_line=r"(?:async )?def (?P<name>\w+)",
    class_line=r"class (?P<name>\w+)",
    import_line=r"import \w|from [\w.]+ import\b",
    not_code=rf"#[^\n]*|\"\"\".*?\"\"\"|'''.*?'''|{_DOUBLE}|{_SINGLE}",
    constructors="__init__ __post_init__ __new__ setUp setup_method",
    family="python",
)
_JAVASCRIPT = Syntax(
    functions="function_declaration function_expression generator_function_declaration generator_function"
    " arrow_function method_definition method_signature abstract_method_signature function_signature",
    classes="class_declaration class abstract_class_declaration interface_declaration enum_declaration",
    values="variable_declarator field_definition public_field_definition type_alias_declaration"
    " property_signature",
    imports="import_statement",
    function_line=rf"{_JS_MODIFIERS}(?:function\b[ *]*(?P<name>[\w$]+)?"
    r"|(?:const |let |var )?(?:[\w$]+\.)*(?P<name2>#?[\w$]+)(?:: [^=]+)? ?[=:] ?(?:async ?)?"
    r"(?:function\b|(?:\(.*\)(?::[^=]+)?|[\w$]+) ?=>|\(\{?$)"
    rf"|(?:get |set |\*)?{_NOT_A_STATEMENT}(?P<name3>#?[\w$]+)(?:<[^(]*>)? ?"
    r"\((?:(?!=>|function\b)[^(;])*(?:[\w)>\]] ?\{.*|\): [^;]+)$"
    r"|(?:(?<=async )|(?<=private )|(?<=public )|(?<=static )|(?=constructor\b))(?P<name4>[\w$]+) ?\()"
    r"|.*(?:=>|\bfunction ?\([^()]*\)) ?\{$",
    class_line=rf"{_JS_MODIFIERS}(?:class|interface|enum) (?P<name>[\w$]+)",
    import_line=r"import\b(?![(.])|(?:const|let|var) .*= ?require\(",
    not_code=rf"{_COMMENTS}|(?<!\\)`(?:[^`\\]|\\.){{0,20000}}+`|{_DOUBLE}|(?<!\w){_SINGLE}",
    constructors="constructor",
    family="javascript",
)
_GO = Syntax(
    functions="function_declaration method_declaration func_literal method_elem",
    classes="type_spec",
    values="const_spec var_spec field_declaration type_alias",
    imports="import_declaration",
    function_line=r"func (?:\((?:\w+ )?\*?(?P<owner>\w+)[^)]*\) ?)?(?P<name>\w+)"
    r"|(?:(?P<name2>\w+) :?= |.*\b)func\(.*\{$",
    class_line=r"type (?P<name>\w+)(?:\[.*\])? (?:struct|interface)\b",
    import_line=r"import\b",
    not_code=rf"{_COMMENTS}|`[^`]*+`|{_DOUBLE}|{_CHARACTER}",
    constructors="New{} new{} Make{} make{} New",
    preamble=r"package ",
    shares_folder=True,
    family="go",
)
_RUST = Syntax(
    functions="function_item function_signature_item closure_expression macro_definition",
    classes="impl_item struct_item enum_item trait_item union_item",
    values="const_item static_item type_item field_declaration enum_variant",
    imports="use_declaration extern_crate_declaration",
    function_line=r"(?:(?:pub(?:\([^)]*\))?|async|const|unsafe|extern) +)*fn (?P<name>\w+)"
    r"|(?:let (?:mut )?(?P<name2>\w+) = (?:move )?|.*[(,] ?(?:move )?)\|[^|]*\| ?(?:->[^{]*)?\{$",
    class_line=r"(?:(?:pub(?:\([^)]*\))?|unsafe) )*"
    r"(?:(?:struct|enum|trait|union) |impl(?:<[^{]*?>)? (?:[^{]* for )?(?:\w+::)*)(?P<name>\w+)",
    import_line=r"(?:pub )?use \w|extern crate ",
    not_code=rf'{_COMMENTS}|{_CHARACTER}|(?<!\\)"(?:[^"\\]|\\.){{0,2000}}+"',
    constructors="new default",
    preamble=r"#!\[",
    family="rust",
)
_JAVA = Syntax(
    functions="method_declaration constructor_declaration compact_constructor_declaration lambda_expression",
    classes="class_declaration interface_declaration enum_declaration record_declaration"
    " annotation_type_declaration",
    values="variable_declarator enum_constant",
    imports="import_declaration",
    function_line=rf"{_NOT_A_STATEMENT}(?:(?:[\w.<>\[\],?@]+ )+|(?=[A-Z]\w*\(.*\{{))(?P<name>\w+) ?"
    rf"{_PARAMETERS}|.*-> ?\{{$",
    class_line=r"(?:[a-z-]+ )*(?:class|interface|enum|record) (?P<name>\w+)",
    import_line=r"import \w",
    not_code=rf'{_COMMENTS}|""".*?"""|{_DOUBLE}|{_CHARACTER}',
    constructors="{}",
    preamble=r"package ",
    shares_folder=True,
    family="java",
)
_C = Syntax(
    functions="function_definition lambda_expression preproc_function_def",
    classes="struct_specifier class_specifier union_specifier enum_specifier",
    values="declaration field_declaration type_definition preproc_def enumerator alias_declaration",
    imports="preproc_include",
    function_line=rf"{_NOT_A_STATEMENT}(?:(?:[\w:<>,]++[ *&]++)+"
    r"|(?=[\w:~]+\([^;]*\{$|(?P<type>\w+)::~?(?P=type)\())"
    rf"(?:(?P<owner>\w+)(?:<[^<>]*>)?::)*(?P<name>~?\w+) ?{_PARAMETERS}"
    r"|(?:auto (?P<name2>\w+) = |.*[(,] ?)\[[^\]]*\] ?\(.*\{$",
    class_line=r"(?:typedef |template ?<.*> )?(?:struct|class|union|enum(?: class)?) (?P<name>\w+)"
    r"(?: final)? ?(?::[^;(]*|\{.*)?$",
    import_line=r"# ?include\b",
    not_code=rf"{_COMMENTS}|{_DOUBLE}|{_CHARACTER}",
    constructors="{} {}_init {}_new {}_create init_{} new_{} create_{} make_{}",
    preamble=r"#pragma once",
    shares_folder=True,
    family="c",
)

SYNTAX: dict[Language, Syntax] = {
    "python": _PYTHON,
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": _GO,
    "rust": _RUST,
    "java": _JAVA,
    "c": _C,
    "cpp": _C,
}
