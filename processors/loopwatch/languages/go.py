"""Go."""

from loopwatch.languages.language import QUOTED, Definitions, Dialect, Errors, Idioms, Language, Nodes, words

GO = Language(
    name="go",
    spellings="golang",
    grammar_loader="tree_sitter_go:language",
    family="go",
    dialect=Dialect(string=rf"`[^`]*+(?:`|\Z)|{QUOTED}"),
    constructors="New{} new{} Make{} make{} New",
    preamble=r"package ",
    shares_folder=True,
    folder_files="*",
    definitions=Definitions(
        functions=words("function_declaration method_declaration func_literal method_elem"),
        classes=words("type_spec"),
        values=words("const_spec var_spec field_declaration type_alias"),
        imports=words("import_declaration"),
        assignments=words("var_spec short_var_declaration"),
        function_line=r"func (?:\((?:\w+ )?\*?(?P<owner>\w++)[^)]*+\) ?)?(?P<name>\w+)"
        r"|(?:(?P<name2>\w+) :?= |.*\b)func\(.*\{$",
        class_line=r"type (?P<name>\w+)(?:\[.*\])? (?:struct|interface)\b",
        import_line=r"import\b",
    ),
    nodes=Nodes(
        blocks=words("source_file block statement_list field_declaration_list import_spec_list"),
        clauses=words("expression_case default_case type_case communication_case"),
        functions=words("function_declaration method_declaration"),
        strings=words("interpreted_string_literal raw_string_literal rune_literal"),
        numbers=words("int_literal float_literal"),
        collections=words("literal_value"),
        imports=words("import_spec"),
        optional_parentheses=words("parenthesized_expression expression_list"),
        tuples=words("expression_list"),
        bindings={
            "left": words("for_statement range_clause short_var_declaration"),
            "none": words("generic_type qualified_type"),
        },
        destructuring=words("expression_list"),
    ),
    idioms=Idioms(
        nulls="nil",
        raises="panic Fatal Fatalf",
        error_values="err",
        handling="err",
        regex_calls="regexp",
        debug_calls=r"fmt\.F?[Pp]rint\w*|log\.Print\w*|t\.Logf?",
        debug_imports=r'"fmt"$',
        test_lines="func Test",
    ),
    errors=Errors(
        no_member="""type TYPE has no field or method NAME
            unknown field NAME in struct literal(?: of type TYPE)?""",
        undefined="undefined: NAME",
        imports="imported and not used|is not in std|no required module",
        unset="nil pointer|nil map",
        syntax="expected declaration",
    ),
)
