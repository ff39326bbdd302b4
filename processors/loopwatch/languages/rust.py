"""Rust."""

from loopwatch.languages.language import (
    CHARACTER,
    LONG_DOUBLE,
    Definitions,
    Dialect,
    Errors,
    Idioms,
    Language,
    Nodes,
    words,
)

_RAW_STRING = r'r(?P<hashes>#{1,8})"(?s:.*?)(?:"(?P=hashes)|\Z)'

RUST = Language(
    name="rust",
    spellings="rs",
    grammar_loader="tree_sitter_rust:language",
    family="rust",
    dialect=Dialect(string=f"{_RAW_STRING}|{LONG_DOUBLE}|{CHARACTER}"),
    constructors="new default",
    preamble=r"#!\[",
    folder_files="mod lib",
    has_tuples=True,
    returns_last_value=True,
    definitions=Definitions(
        functions=words("function_item function_signature_item closure_expression macro_definition"),
        classes=words("impl_item struct_item enum_item trait_item union_item"),
        values=words("const_item static_item type_item field_declaration enum_variant"),
        imports=words("use_declaration extern_crate_declaration"),
        assignments=words("let_declaration assignment_expression"),
        named_by={"impl_item": "type"},
        function_line=r"(?:(?:pub(?:\([^)]*\))?|async|const|unsafe|extern) +)*fn (?P<name>\w+)"
        r"|(?:let (?:mut )?(?P<name2>\w+) = (?:move )?|.*[(,] ?(?:move )?)\|[^|]*\| ?(?:->[^{]*)?\{$",
        class_line=r"(?:(?:pub(?:\([^)]*\))?|unsafe) )*"
        r"(?:(?:struct|enum|trait|union) |impl(?:<[^{]*?>)? (?:[^{]* for )?(?:\w+::)*)(?P<name>\w+)",
        import_line=r"(?:pub )?use \w|extern crate ",
    ),
    nodes=Nodes(
        blocks=words("source_file block declaration_list field_declaration_list match_block"),
        clauses=words("else_clause"),
        functions=words("function_item"),
        strings=words("string_literal raw_string_literal char_literal"),
        numbers=words("integer_literal float_literal"),
        collections=words("array_expression enum_variant_list field_initializer_list"),
        comments=words("line_comment block_comment"),
        names=words("self"),
        optional_parentheses=words("parenthesized_expression tuple_pattern"),
        tuples=words("tuple_pattern"),
        bindings={
            "": words("parameters closure_parameters"),
            "alias": words("use_as_clause"),
            "none": words(
                "generic_type qualified_type scoped_identifier scoped_type_identifier struct_expression"
            ),
        },
        destructuring=words("mut_pattern tuple_pattern"),
        loosely_ended=words("where_clause match_arm"),
        braced_when_wrapped=words("closure_expression match_arm"),
    ),
    idioms=Idioms(
        raises="panic bail Err",
        checks="ensure",
        error_values="Err is_err",
        handling="unwrap_or unwrap_or_else unwrap_or_default map_err ok_or ok_or_else Result Ok Err",
        unchecked="unwrap expect",
        iteration="for_each iter into_iter collect Vec",
        regex_calls="Regex",
        debug_calls="e?println!?|dbg!",
        test_lines=r"#\[(?:\w+::)?test\]",
    ),
    errors=Errors(
        no_member=r"""(?<![\w$.])TYPE has no field named NAME
            no field NAME on type TYPE
            no (?:method|function or associated item) named NAME found for (?:mutable )?\w+ TYPE
            missing field NAME in initializer of TYPE""",
        undefined="""cannot find (?:value|function|type|macro|trait|struct[a-z, ]*|derive macro) NAME
            (?:undeclared (?:type|crate or module)|unlinked crate) NAME""",
        imports="unresolved import",
        unset="`None` value",
        syntax="closing delimiter",
    ),
)
