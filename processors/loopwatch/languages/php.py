"""PHP."""

from loopwatch.languages.language import (
    LONG_DOUBLE,
    SLASHES,
    Definitions,
    Dialect,
    Errors,
    Idioms,
    Language,
    Nodes,
    words,
)

_HEREDOC = r"<<<[ \t]?['\"]?(?P<tag>\w{1,80}+)(?s:.*?)(?:\n[ \t]*+(?P=tag)\b|\Z)"
# An apostrophe in the HTML around the code opens no string.
_SINGLE = r"'(?<!\w')(?:[^'\\]++|\\(?s:.)?)*+(?:'|\Z)"
_MODIFIERS = r"(?:(?:public|private|protected|static|abstract|final|readonly) )*"
_FUNCTIONS = words("function_definition method_declaration anonymous_function arrow_function")

PHP = Language(
    name="php",
    spellings="php",
    # Unlike the full grammar, this one reads an excerpt without its `<?php` as code.
    grammar_loader="tree_sitter_php:language_php_only",
    family="php",
    dialect=Dialect(
        comment=rf"{SLASHES}|#(?!\[).*",
        string=f"{_HEREDOC}|{LONG_DOUBLE}|{_SINGLE}",
        free_quotes=True,
        interpolation=r"\$|\\[^\\'\"]",
    ),
    constructors="__construct setUp",
    preamble=r"<\?php|declare ?\(|namespace ",
    shares_folder=True,
    definitions=Definitions(
        functions=_FUNCTIONS,
        classes=words("class_declaration interface_declaration trait_declaration enum_declaration"),
        values=words("const_element property_element property_promotion_parameter enum_case"),
        imports=words("namespace_use_declaration"),
        imports_by_line=words("expression_statement"),
        assignments=words("assignment_expression"),
        named_by={"const_element": "name"},
        function_line=rf"{_MODIFIERS}function &?(?P<name>\w+)|(?:(?P<name2>\$\w+) = )?.*\bfunction ?\(.*\{{$",
        class_line=rf"{_MODIFIERS}(?:class|interface|trait|enum) (?P<name>\w+)",
        import_line=r"use (?:function |const )?\w*\\|(?:require|include)(?:_once)?\b",
    ),
    nodes=Nodes(
        blocks=words(
            "program compound_statement declaration_list enum_declaration_list switch_block colon_block"
        ),
        clauses=words("else_clause else_if_clause catch_clause finally_clause"),
        functions=_FUNCTIONS,
        strings=words("string encapsed_string heredoc nowdoc shell_command_expression"),
        numbers=words("integer float"),
        collections=words("array_creation_expression"),
        names=words("name variable_name"),
        types=words("named_type primitive_type optional_type union_type"),
        synonyms={"foreach": "for", "elseif": "elif"},
        binding_keyword="as",
        bindings={
            "left": words("assignment_expression"),
            "": words("list_literal pair const_element"),
            "alias": words("namespace_use_clause"),
            "none": words("""argument member_access_expression member_call_expression scoped_call_expression
                nullsafe_member_access_expression nullsafe_member_call_expression
                scoped_property_access_expression"""),
        },
    ),
    idioms=Idioms(
        nulls="null",
        raises="die",
        handling="?-> ?? isset is_null array_key_exists",
        iteration="array_map array_filter array_sum array_reduce count",
        positional="substr array_slice range",
        regex_calls="preg_match preg_match_all preg_replace preg_split",
        debug_calls="var_dump|var_export|print_r|error_log|dd",
        test_lines=r"(?:public )?function test|#\[Test\]",
    ),
    errors=Errors(
        no_member=r"""[Uu]ndefined (?:method|property:|constant) (?:\w++\\)*TYPE::\$?NAME
            [Pp]roperty (?:\w++\\)*TYPE::\$NAME must not be accessed""",
        undefined=r"""[Uu]ndefined (?:function |constant ")(?:\w++\\)*NAME
            (?:Class|Interface|Trait) "(?:\w++\\)*NAME not found""",
        imports="Failed opening required",
        unset=r" on null\b|null given",
        syntax="Parse error",
    ),
)
