"""JavaScript, TypeScript and TSX."""

from dataclasses import replace

from loopwatch.languages.language import (
    NOT_A_STATEMENT,
    QUOTED,
    Definitions,
    Dialect,
    Errors,
    Idioms,
    Language,
    Nodes,
    words,
)

_MODIFIERS = r"(?:(?:export|default|declare|abstract|public|private|protected|static|override|async) )*"
_FUNCTIONS = words(
    "function_declaration function_expression generator_function_declaration arrow_function method_definition"
)
_VARIABLES = words("variable_declarator field_definition public_field_definition")

JAVASCRIPT = Language(
    name="javascript",
    spellings="js jsx mjs cjs",
    grammar_loader="tree_sitter_javascript:language",
    family="javascript",
    dialect=Dialect(string=rf"`(?:[^`\\]++|\\(?s:.)?)*+(?:`|\Z)|{QUOTED}", free_quotes=True),
    constructors="constructor",
    folder_files="index",
    declares_members=False,
    optional_semicolons=True,
    has_bare_keys=True,
    definitions=Definitions(
        functions=_FUNCTIONS
        | words("generator_function method_signature abstract_method_signature function_signature"),
        classes=words(
            "class_declaration class abstract_class_declaration interface_declaration enum_declaration"
        ),
        values=_VARIABLES | words("type_alias_declaration property_signature"),
        imports=words("import_statement"),
        assignments=_VARIABLES | words("assignment_expression pair"),
        import_calls=("require(",),
        function_line=rf"{_MODIFIERS}(?:function\b[ *]*(?P<name>[\w$]+)?"
        r"|(?:const |let |var )?(?:[\w$]+\.)*(?P<name2>#?[\w$]+)(?:: [^=]+)? ?[=:] ?(?:async ?)?"
        r"(?:function\b|(?:\(.*\)(?::[^=]+)?|[\w$]+) ?=>|\(\{?$)"
        rf"|(?:get |set |\*)?{NOT_A_STATEMENT}(?P<name3>#?[\w$]+)(?:<[^(]*>)? ?"
        r"\((?:(?!=>|function\b)[^(;])*(?:[\w)>\]] ?\{.*|\): [^;]+)$"
        r"|(?:(?<=async )|(?<=private )|(?<=public )|(?<=static )|(?=constructor\b))(?P<name4>[\w$]+) ?\()"
        r"|.*(?:=>|\bfunction ?\([^()]*\)) ?\{$",
        class_line=rf"{_MODIFIERS}(?:class|interface|enum) (?P<name>[\w$]+)",
        import_line=r"import\b(?![(.])|(?:const|let|var) .*= ?require\(",
    ),
    nodes=Nodes(
        blocks=words("program statement_block class_body interface_body module switch_body"),
        clauses=words("else_clause catch_clause finally_clause"),
        functions=_FUNCTIONS,
        strings=words("string template_string regex"),
        numbers=words("number"),
        collections=words("array object enum_body jsx_attribute jsx_element"),
        names=words("this"),
        running_text=words("jsx_text"),
        types=words("type type_annotation"),
        transparent=words("parenthesized_expression union_type"),
        bindings={
            "left": words("for_in_statement for_statement"),
            "": words("formal_parameters"),
            "alias": words("import_specifier"),
            "property": words("field_definition"),
            "none": words(
                """export_specifier generic_type
                jsx_closing_element jsx_opening_element jsx_self_closing_element"""
            ),
        },
        destructuring=words("array_pattern object_pattern rest_pattern"),
        loosely_separated=words("interface_body object_type"),
    ),
    idioms=Idioms(
        nulls="null undefined",
        handling="?. ?? typeof instanceof",
        iteration="push forEach some every",
        positional="slice substring substr splice",
        regex_calls="RegExp",
        debug_calls=r"console\.\w+",
        debug_lines=r"debugger\b",
        test_lines=r"(?:it|test)(?:\.each)?\(",
    ),
    errors=Errors(
        no_member=r"""[Pp]roperty NAME does not exist on type (?:'typeof )?TYPE
            [Pp]roperty NAME (?:has no initializer|is used before)
            \.NAME is not a function
            (?:has no exported member(?: named)?|does not provide an export named) NAME""",
        undefined=r"[Cc]annot find name(?:space)? NAME",
        undefined_unnamed="ReferenceError",
        imports="cannot find (?:module|package)|no exported member|export named",
        unset=r"\.\w+ is not iterable|of (?:undefined|null)|is (?:possibly '?)?(?:undefined|null)",
        closure="before initialization",
        syntax="statement expected",
    ),
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="typescript",
    spellings="ts mts cts",
    grammar_loader="tree_sitter_typescript:language_typescript",
)
TSX = replace(
    JAVASCRIPT,
    name="tsx",
    spellings="tsx",
    grammar_loader="tree_sitter_typescript:language_tsx",
    styled_as="typescript",
)
