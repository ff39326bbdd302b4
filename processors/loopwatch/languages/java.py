"""Java."""

from loopwatch.languages.language import (
    NOT_A_STATEMENT,
    PARAMETERS,
    Definitions,
    Dialect,
    Errors,
    Idioms,
    Language,
    Nodes,
    words,
)

_METHODS = words("method_declaration constructor_declaration")

JAVA = Language(
    name="java",
    spellings="java",
    grammar_loader="tree_sitter_java:language",
    family="java",
    dialect=Dialect(),
    constructors="{}",
    preamble=r"package ",
    shares_folder=True,
    definitions=Definitions(
        functions=_METHODS | words("compact_constructor_declaration lambda_expression"),
        classes=words(
            """class_declaration interface_declaration enum_declaration
            record_declaration annotation_type_declaration"""
        ),
        values=words("variable_declarator enum_constant"),
        imports=words("import_declaration"),
        assignments=words("variable_declarator assignment_expression"),
        function_line=rf"{NOT_A_STATEMENT}(?:(?:[\w.<>\[\],?@]+ )+|(?=[A-Z]\w*\(.*\{{))(?P<name>\w+) ?"
        rf"{PARAMETERS}|.*-> ?\{{$",
        class_line=r"(?:[a-z-]+ )*(?:class|interface|enum|record) (?P<name>\w+)",
        import_line=r"import \w",
    ),
    nodes=Nodes(
        blocks=words(
            "program block class_body constructor_body enum_body_declarations interface_body switch_block"
        ),
        clauses=words("catch_clause finally_clause"),
        functions=_METHODS,
        strings=words("string_literal character_literal"),
        numbers=words("decimal_integer_literal decimal_floating_point_literal hex_integer_literal"),
        collections=words("array_initializer enum_body"),
        comments=words("line_comment block_comment"),
        names=words("this"),
        bindings={
            "left": words("for_statement"),
            "": words("formal_parameters inferred_parameters"),
            "parameters": words("lambda_expression"),
            "none": words("""annotation marker_annotation method_invocation
                generic_type scoped_identifier scoped_type_identifier"""),
        },
    ),
    idioms=Idioms(
        nulls="null",
        checks="requireNonNull checkNotNull checkArgument",
        handling="throws orElse orElseThrow ofNullable",
        iteration="mapToInt stream toList ArrayList",
        regex_calls="Pattern",
        debug_calls=r"System\.(?:out|err)\.print\w*",
        test_lines=r"@Test\b",
    ),
    errors=Errors(
        no_member=r"""symbol: +\w+ NAME[^\n]{0,200}\s++location: +variable \w+ of type TYPE
            variable NAME (?:might not have been|not) initialized""",
        undefined=r"""symbol: +\w+ NAME
            cannot find symbol:? \(?(?:variable|method|class) NAME
            package NAME does not exist""",
        undefined_unnamed="cannot find symbol",
        imports=r"package [\w.]+ does not exist",
        unset="NullPointer",
        closure="effectively final",
        syntax=r"illegal start of|interface, enum,? or \w+ expected",
    ),
)
