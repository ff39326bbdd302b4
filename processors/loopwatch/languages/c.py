"""C and C++."""

from dataclasses import replace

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

_RAW_STRING = r'R"(?P<tag>\w{0,16})\((?s:.*?)(?:\)(?P=tag)"|\Z)'

C = Language(
    name="c",
    spellings="c",
    grammar_loader="tree_sitter_c:language",
    family="c",
    dialect=Dialect(string=f"{_RAW_STRING}|{DOUBLE}|{CHARACTER}"),
    constructors="{} {}_init {}_new {}_create init_{} new_{} create_{} make_{}",
    preamble=r"#pragma once",
    shares_folder=True,
    has_bare_members=True,
    definitions=Definitions(
        functions=words("function_definition lambda_expression preproc_function_def"),
        classes=words("struct_specifier class_specifier union_specifier enum_specifier"),
        values=words(
            "declaration field_declaration type_definition preproc_def enumerator alias_declaration"
        ),
        imports=words("preproc_include"),
        assignments=words("init_declarator type_definition assignment_expression"),
        wrappers=words("template_declaration"),
        function_line=rf"{NOT_A_STATEMENT}(?:(?:[\w:<>,]++[ *&]++)+"
        r"|(?=[\w:~]+\([^;]*\{$|(?P<type>\w+)::~?(?P=type)\())"
        rf"(?:(?P<owner>\w+)(?:<[^<>]*>)?::)*(?P<name>~?\w+) ?{PARAMETERS}"
        r"|(?:auto (?P<name2>\w+) = |.*[(,] ?)\[[^\]]*\] ?\(.*\{$",
        class_line=r"(?:typedef |template ?<.*> )?(?:struct|class|union|enum(?: class)?) (?P<name>\w+)"
        r"(?: final)? ?(?::[^;(]*|\{.*)?$",
        import_line=r"# ?include\b",
        type_above_name=True,
    ),
    nodes=Nodes(
        blocks=words("""translation_unit compound_statement declaration_list field_declaration_list
            preproc_if preproc_ifdef preproc_else"""),
        clauses=words("else_clause catch_clause"),
        functions=words("function_definition"),
        strings=words("string_literal raw_string_literal char_literal system_lib_string"),
        numbers=words("number_literal"),
        collections=words("initializer_list field_initializer_list enumerator_list"),
        imports=words("using_declaration"),
        names=words("this"),
        running_code=words("preproc_arg"),
        transparent=words("parenthesized_expression concatenated_string"),
        bindings={
            "left": words("for_statement"),
            "parameters": words("lambda_expression"),
            "none": words("qualified_identifier template_function"),
        },
        destructuring=words("reference_declarator"),
    ),
    idioms=Idioms(
        nulls="NULL nullptr",
        raises="abort perror",
        error_values="errno",
        iteration="push_back",
        debug_calls="f?printf|puts",
        debug_lines="(?:std::)?c(?:out|err) ?<<",
        debug_imports="#include <(?:stdio|iostream)",
        test_lines=r"TEST(?:_[FP])?\(",
    ),
    errors=Errors(
        no_member=r"""(?<![\w$.])TYPE has no member named NAME
            no member named NAME in TYPE""",
        undefined=r"""(?<![\w$.])NAME (?:undeclared(?! \w)|was not declared|has not been declared)
            (?<![\w$.])NAME (?:is not a member of 'std'|(?:in namespace 'std' )?does not name a)
            (?:[Uu]ndefined reference to|undeclared (?:identifier|function)|unknown type name) NAME
            implicit declaration of function NAME""",
        imports=r"\.h(?:pp)?'?:? (?:No such file|file not found)",
        unset="segmentation fault|null pointer",
        syntax="not allowed here",
    ),
)
# The C++ grammar reads C headers too.
CPP = replace(C, name="cpp", spellings="c++ cc cxx h hh hpp hxx", grammar_loader="tree_sitter_cpp:language")
