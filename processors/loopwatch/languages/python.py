"""Python."""

from loopwatch.languages.language import Definitions, Dialect, Errors, Idioms, Language, Nodes, words

_TUPLES = words("tuple expression_list tuple_pattern pattern_list")

PYTHON = Language(
    name="python",
    spellings="py pyi pyw",
    grammar_loader="tree_sitter_python:language",
    family="python",
    dialect=Dialect(comment=r"#.*", indentation="nesting", free_quotes=True),
    constructors="__init__ __post_init__ __new__ setUp setup_method",
    folder_files="__init__",
    declares_members=False,
    optional_semicolons=True,
    has_tuples=True,
    definitions=Definitions(
        functions=words("function_definition lambda"),
        classes=words("class_definition"),
        values=words("assignment"),
        imports=words("import_statement import_from_statement future_import_statement"),
        assignments=words("assignment pair"),
        wrappers=words("decorated_definition"),
        function_line=r"(?:async )?def (?P<name>\w+)",
        class_line=r"class (?P<name>\w+)",
        import_line=r"import \w|from [\w.]+ import\b",
        closer="",
        continues=r"[)\]}]",
    ),
    nodes=Nodes(
        blocks=words("module block decorated_definition"),
        clauses=words("case_clause elif_clause else_clause except_clause finally_clause"),
        functions=words("function_definition"),
        strings=words("string"),
        numbers=words("integer float"),
        collections=words("dictionary list set tuple keyword_argument"),
        comparisons=words("comparison_operator if_clause"),
        types=words("type"),
        transparent=words("parenthesized_expression concatenated_string union_type"),
        optional_parentheses=_TUPLES | words("parenthesized_expression import_from_statement with_clause"),
        tuples=_TUPLES,
        bindings={
            "left": words("assignment for_in_clause for_statement"),
            "": words("parameters lambda_parameters typed_parameter as_pattern_target"),
            "alias": words("aliased_import"),
            "none": words("keyword_argument generic_type"),
        },
        destructuring=_TUPLES - {"tuple"} | words("list_pattern list_splat_pattern dictionary_splat_pattern"),
    ),
    idioms=Idioms(
        nulls="None",
        raises="raise",
        checks="raise_for_status",
        handling="isinstance hasattr",
        iteration="append any all range enumerate items list",
        positional="range",
        regex_calls="re regex",
        debug_calls=r"""p?print|pprint\.pprint|sys\.std(?:out|err)\.(?:write|flush)
            traceback\.print_\w+|breakpoint|i?pdb\.set_trace""",
        debug_imports=r"import (?:sys|traceback|pprint|i?pdb|logging)$",
        test_lines=r"(?:async )?def test",
    ),
    errors=Errors(
        no_member=r"""(?:type object |module )TYPE has no attribute NAME
            (?<![\w$.])TYPE (?:object )?has no (?:attribute|member) (?!named )NAME
            cannot import name NAME""",
        undefined=r"""(?<![\w$.])NAME is not defined
            [Uu]ndefined (?:name|variable) NAME""",
        undefined_unnamed="NameError",
        imports="ImportError|No module named|cannot import|imported but unused|unused import",
        unset="NoneType",
        closure="""nonlocal|free variable|enclosing scope|UnboundLocal
            referenced before assignment|cannot access local variable""",
        syntax="invalid syntax|Indentation|unexpected indent|never closed",
    ),
)
