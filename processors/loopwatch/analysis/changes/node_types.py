"""What the node types of the grammars mean. The grammars share most names, so one set serves all."""

from loopwatch.analysis.changes.tokens import word_set

# Their named children are statements.
BLOCKS = word_set("""
    module program source_file translation_unit block statement_block compound_statement statement_list
    class_body interface_body enum_body_declarations constructor_body declaration_list match_block
    field_declaration_list switch_body switch_block import_spec_list decorated_definition
    preproc_ifdef preproc_if preproc_else
""")
CLAUSES = word_set("""
    else_clause elif_clause except_clause catch_clause finally_clause case_clause expression_case
    default_case type_case communication_case
""")
FUNCTIONS = word_set("""
    function_definition function_declaration generator_function_declaration method_definition
    method_declaration constructor_declaration function_item arrow_function function_expression
""")
IMPORTS = word_set("""
    import_statement import_from_statement future_import_statement import_declaration import_spec
    use_declaration preproc_include using_declaration
""")
STRINGS = word_set("""
    string template_string string_literal raw_string_literal interpreted_string_literal char_literal
    character_literal rune_literal system_lib_string regex text_block
""")
NUMBERS = word_set("""
    integer float number int_literal float_literal integer_literal number_literal decimal_integer_literal
    decimal_floating_point_literal hex_integer_literal
""")
COMMENTS = word_set("comment line_comment block_comment")
# Leaves that hold several words.
RUNNING_TEXT = word_set("jsx_text preproc_arg")
COLLECTIONS = word_set("""
    dictionary list set tuple object array literal_value array_expression array_initializer
    initializer_list field_initializer_list enum_body enumerator_list enum_variant_list keyword_argument
    jsx_element jsx_attribute
""")
COMPARISONS = word_set("comparison_operator if_clause")
TYPES = word_set("type type_annotation")
# They only group: the tree says the same without them.
TRANSPARENT = word_set("parenthesized_expression concatenated_string union_type")
# With parentheses or without.
TUPLES = word_set("tuple expression_list tuple_pattern pattern_list")
OPTIONAL_PARENTHESES = TUPLES | word_set("parenthesized_expression import_from_statement with_clause")

# A name is bound by a child of these, in one of the fields named; "" is a child in no field.
BINDING_FIELDS = {
    **dict.fromkeys(
        word_set(
            "assignment for_statement for_in_clause for_in_statement short_var_declaration range_clause"
        ),
        ("left",),
    ),
    **dict.fromkeys(
        word_set("""
            parameters formal_parameters lambda_parameters typed_parameter as_pattern_target
            closure_parameters inferred_parameters
        """),
        ("",),
    ),
    **dict.fromkeys(word_set("aliased_import import_specifier use_as_clause"), ("alias",)),
    **dict.fromkeys(
        word_set("keyword_argument method_invocation scoped_identifier qualified_identifier"), ()
    ),
    **dict.fromkeys(word_set("jsx_opening_element jsx_closing_element jsx_self_closing_element"), ()),
    **dict.fromkeys(word_set("annotation marker_annotation struct_expression export_specifier"), ()),
    **dict.fromkeys(word_set("qualified_type generic_type scoped_type_identifier template_function"), ()),
    "lambda_expression": ("parameters",),
    "field_definition": ("property",),
}
USUAL_BINDING_FIELDS = ("name", "pattern", "declarator", "parameter")
# They pass a binding on to the names in them.
PATTERNS = word_set("""
    pattern_list tuple_pattern list_pattern expression_list array_pattern object_pattern rest_pattern
    list_splat_pattern dictionary_splat_pattern mut_pattern reference_declarator
""")
_HEADER_FIELDS = word_set("init initializer condition update increment")


def is_statement(kind: str, field: str) -> bool:
    return kind in CLAUSES or (kind.endswith("_statement") and field not in _HEADER_FIELDS)
