"""C#."""

from loopwatch.languages.language import (
    CHARACTER,
    DOUBLE,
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

_RAW_STRING = r'"(?P<quotes>"{2,7}+)(?s:.*?)(?:"(?P=quotes)|\Z)'
_VERBATIM_STRING = r'"(?:(?<=@")|(?<=@\$"))(?:[^"]++|"")*+(?:"|\Z)'
_MODIFIERS = r"(?:(?:public|private|protected|internal|static|abstract|sealed|partial|readonly|ref|file) )*"
_METHODS = words("method_declaration constructor_declaration local_function_statement")

CSHARP = Language(
    name="csharp",
    spellings="cs csx c#",
    grammar_loader="tree_sitter_c_sharp:language",
    family="csharp",
    dialect=Dialect(string=f"{_VERBATIM_STRING}|{_RAW_STRING}|{DOUBLE}|{CHARACTER}"),
    constructors="{}",
    shares_folder=True,
    # `using` names a namespace, which is usually called as the folder is.
    folder_files="*",
    definitions=Definitions(
        functions=_METHODS | words("destructor_declaration operator_declaration lambda_expression"),
        classes=words(
            """class_declaration struct_declaration interface_declaration
            enum_declaration record_declaration"""
        ),
        values=words("variable_declarator property_declaration enum_member_declaration delegate_declaration"),
        imports=words("using_directive"),
        assignments=words("variable_declarator assignment_expression"),
        function_line=rf"{NOT_A_STATEMENT}(?!using\b|yield\b)(?:[\w.<>\[\],?]++ )+(?P<name>\w+)"
        rf"(?:<[\w, ]*>)? ?(?:{PARAMETERS}|\(.*\) ?=>)",
        class_line=rf"{_MODIFIERS}(?:class|struct|interface|enum|record(?: class| struct)?) (?P<name>\w+)",
        import_line=r"(?:global )?using (?!var )(?:static |\w+ = )?[\w.]+;",
    ),
    nodes=Nodes(
        blocks=words("""compilation_unit block declaration_list accessor_list switch_body
            file_scoped_namespace_declaration"""),
        clauses=words("catch_clause finally_clause"),
        functions=_METHODS,
        strings=words("""string_literal verbatim_string_literal raw_string_literal character_literal
            interpolated_string_expression"""),
        numbers=words("integer_literal real_literal"),
        collections=words("initializer_expression collection_expression enum_member_declaration_list"),
        names=words("this implicit_parameter"),
        comments=words("comment documentation_comment"),
        # The grammar does not parse the other branches of an `#if`.
        running_code=words("preproc_arg preproc_else"),
        synonyms={"foreach": "for"},
        bindings={
            "left": words("foreach_statement"),
            "parameters": words("lambda_expression"),
            "none": words(
                "member_access_expression member_binding_expression qualified_name argument attribute"
            ),
        },
    ),
    idioms=Idioms(
        nulls="null",
        checks="ThrowIfNull ThrowIfNullOrEmpty ThrowIfNullOrWhiteSpace",
        handling="?? TryParse TryGetValue",
        iteration="Add Select Where Sum Any All Count Length ToList ToArray List ForEach",
        positional="Substring Range Skip Take",
        regex_calls="Regex",
        debug_calls=r"(?:System\.)?(?:Console(?:\.Error)?|Debug|Trace)\.Write\w*|Debugger\.Break",
        debug_imports=r"using System\.Diagnostics;",
        test_lines=r"\[(?:Fact|Theory|Test|TestCase|TestMethod)\b",
    ),
    errors=Errors(
        no_member=r"""(?<![\w$.])TYPE does not contain a definition for NAME""",
        undefined="""The name NAME does not exist in the current context
            The type or namespace name NAME (?:could not be found|does not exist)""",
        imports="missing a using directive",
        unset="NullReferenceException|Object reference not set|possibly null reference|unassigned local",
        syntax=r"(?<!\S)[;(){}\]] expected(?!:)|Invalid (?:expression term|token)",
    ),
)
