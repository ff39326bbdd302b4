"""Ruby."""

from loopwatch.languages.language import QUOTED, Definitions, Dialect, Errors, Idioms, Language, Nodes, words

_HEREDOC = r"<<(?:[~-]['\"]?|['\"]?(?=[A-Z]))(?P<tag>\w{1,80}+)(?s:.*?)(?:\n[ \t]*+(?P=tag)\b|\Z)"
_METHODS = words("method singleton_method")

RUBY = Language(
    name="ruby",
    spellings="rb rake gemspec ru",
    grammar_loader="tree_sitter_ruby:language",
    family="ruby",
    dialect=Dialect(
        comment=r"#(?![{$]).*",
        string=f"{_HEREDOC}|{QUOTED}",
        free_quotes=True,
        interpolation=r"#[{$@]|\\[^\\'\"]",
    ),
    # The grammar overruns a buffer when the open strings and heredocs take a kilobyte to describe.
    fatal=r"""<<[~-]?['"`]?(?:[\w\x80-\xff]{60}|(?<=['"`])[^\n'"`]{60})
        (?:<<(?:[^\n<]|(?<=\\)\n|<(?!<))*+){9}
        #\{[^}#]*+(?:#\{[^}#]*+){19}
        #\{[^}#<]*+<<[~-]?['"A-Z]""",
    constructors="initialize setup",
    preamble=r"#!|# frozen_string_literal",
    # Frameworks load a file when its constant is used.
    shares_folder=True,
    declares_members=False,
    optional_semicolons=True,
    returns_last_value=True,
    loops_by_blocks=True,
    definitions=Definitions(
        functions=_METHODS | words("lambda do_block"),
        classes=words("class module"),
        values=words("assignment"),
        imports=frozenset(),
        imports_by_line=words("call"),
        assignments=words("assignment pair"),
        function_line=r"(?:private |protected )?def (?:\w+\.)?(?P<name>\w+(?:[?!]|=(?=\())?)?"
        r"|.* do(?: \|[^|]*\|)?$",
        class_line=r"(?:class|module) (?:\w+::)*(?P<name>[A-Z]\w*)",
        import_line=r"require(?:_relative)?[ (]",
        closer="end",
        continues=r"[)\]}]|(?:rescue|ensure|else)\b",
    ),
    nodes=Nodes(
        blocks=words("program body_statement block_body then do begin else ensure"),
        lambda_bodies=words("block_body"),
        clauses=words("begin rescue ensure elsif else when in_clause"),
        trailing_conditions=words("if_modifier unless_modifier"),
        functions=_METHODS,
        strings=words(
            "string regex heredoc_body subshell delimited_symbol bare_string bare_symbol character"
        ),
        numbers=words("integer float"),
        collections=words("array hash string_array symbol_array"),
        names=words(
            "constant instance_variable class_variable global_variable self simple_symbol hash_key_symbol"
        ),
        transparent=words("parenthesized_statements"),
        optional_parentheses=words("parenthesized_statements argument_list method_parameters"),
        synonyms={"begin": "try", "ensure": "finally", "next": "continue"},
        bindings={
            "left": words("assignment"),
            "": words("method_parameters block_parameters lambda_parameters exception_variable"),
            "none": words("when scope_resolution"),
        },
        destructuring=words("left_assignment_list destructured_parameter"),
    ),
    idioms=Idioms(
        nulls="nil",
        raises="raise abort",
        handling="&. nil? respond_to? is_a? rescue",
        iteration="each each_with_index each_with_object select reject inject <<",
        regex_calls="Regexp",
        debug_calls="puts|pp",
        debug_lines=r"""puts [\w"'@]|pp? ["@]|binding\.(?:pry|irb|break)\b|byebug\b""",
        debug_imports=r"""require ["'](?:pry|debug|byebug|pp)["']""",
        test_lines=r"""(?:it|test|specify) ["']""",
    ),
    errors=Errors(
        no_member=r"""undefined method NAME(?:[?!=]')? for (?:an instance of |class |module |#<|(?=[A-Z]))TYPE
            undefined method NAME(?:[?!=]')? for (?!main\b)""",
        undefined="""undefined (?:local variable or )?method NAME
            uninitialized constant NAME""",
        imports="cannot load such file",
        unset=r"for nil\b|nil can't be coerced|conversion of nil",
        syntax="expecting `?end|Unmatched keyword",
    ),
)
