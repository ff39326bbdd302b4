"""Kotlin."""

from loopwatch.languages.language import (
    CHARACTER,
    DOUBLE,
    Definitions,
    Dialect,
    Errors,
    Idioms,
    Language,
    Nodes,
    words,
)

_MODIFIERS = r"(?:@?[\w:]++ )*?"

KOTLIN = Language(
    name="kotlin",
    spellings="kt kts",
    grammar_loader="tree_sitter_kotlin:language",
    family="kotlin",
    dialect=Dialect(string=rf'"""(?s:.*?)(?:"{{3,5}}|\Z)|{DOUBLE}|{CHARACTER}'),
    constructors="init constructor",
    preamble=r"package ",
    shares_folder=True,
    # An import names a package and a member, whichever file that is in.
    folder_files="*",
    optional_semicolons=True,
    loops_by_blocks=True,
    definitions=Definitions(
        functions=words("""function_declaration secondary_constructor anonymous_initializer
            anonymous_function lambda_literal"""),
        classes=words("class_declaration object_declaration"),
        values=words("variable_declaration class_parameter enum_entry type_alias"),
        imports=words("import"),
        named_by={
            "anonymous_initializer": "init",
            "secondary_constructor": "constructor",
            **dict.fromkeys(
                words("variable_declaration class_parameter enum_entry type_alias"), "identifier"
            ),
        },
        function_line=rf"{_MODIFIERS}(?:fun (?!interface )(?:<[^(]*?> )?"
        r"(?:[^(`]*\.)?(?:`(?P<name3>[^`]+)|(?P<name>\w*))"
        r"|(?P<name2>init(?= ?\{)|constructor(?=\()))",
        class_line=rf"{_MODIFIERS}(?:class|interface|object) (?P<name>\w+)",
        import_line=r"import \w",
    ),
    nodes=Nodes(
        blocks=words("source_file block class_body enum_class_body lambda_literal"),
        lambda_bodies=words("lambda_literal"),
        headers=words("lambda_parameters"),
        clauses=words("catch_block finally_block when_entry"),
        functions=words("function_declaration"),
        strings=words("string_literal multiline_string_literal character_literal"),
        numbers=words("number_literal float_literal"),
        collections=words("collection_literal"),
        comments=words("line_comment block_comment"),
        names=words("this"),
        types=words("user_type nullable_type function_type"),
        bindings={"": words("variable_declaration parameter class_parameter catch_block")},
    ),
    idioms=Idioms(
        nulls="null",
        checks="requireNotNull checkNotNull",
        handling="?. ?: runCatching getOrNull getOrElse getOrDefault",
        unchecked="!!",
        iteration="forEach sumOf mutableListOf indices it",
        regex_calls="Regex",
        debug_calls=r"println|Log\.[dv]",
        test_lines=r"@Test\b",
    ),
    errors=Errors(
        no_member="lateinit property NAME has not been initialized",
        undefined="[Uu]nresolved reference:? NAME",
        unset=r"Only safe \(\?\.\)",
        syntax="Expecting (?:'|an? )|Missing '",
    ),
)
