"""Every entry is complete, and agrees with its grammar."""

import pkgutil
import re
from importlib import import_module

import pytest

from loopwatch import languages
from loopwatch.languages import LANGUAGES, Language, dialect_of, formats, language_of, patterns
from loopwatch.languages.language import Nodes

each_language = pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)


def node_types(language):
    grammars = [each.grammar for each in LANGUAGES.values() if each.family == language.family]
    return {grammar.node_kind_for_id(at) for grammar in grammars for at in range(grammar.node_kind_count)}


@each_language
def test_its_files_lead_to_it(language):
    for spelling in language.spellings.split():
        assert language_of(f"src/a.{spelling}") is language_of(None, spelling.upper()) is language
        assert dialect_of(f"a.{spelling}", "") is language.dialect
        assert formats.dialect_of(f"a.{spelling}", "") is formats.dialect_of("a.unknown", "")


@each_language
def test_no_required_part_is_empty(language):
    for part in (language.definitions, language.nodes):
        assert [
            name
            for name in part._fields
            if name not in part._field_defaults and not getattr(part, name) and name != "imports"
        ] == []
    assert language.definitions.imports or language.definitions.imports_by_line
    assert language.constructors and language.idioms.debug_calls and language.idioms.test_lines
    assert language.errors.no_member and language.errors.undefined and language.errors.syntax


@each_language
def test_every_node_type_is_in_the_grammar(language):
    named = set(language.definitions.named_by).union(*language.nodes.bindings.values())
    for part in (language.definitions, language.nodes):
        for name, value in part._asdict().items():
            if isinstance(value, frozenset) and value != Nodes._field_defaults.get(name):
                named |= value
    assert named - node_types(language) == set()


@each_language
def test_every_pattern_compiles_and_needs_text_to_match(language):
    idioms, definitions = language.idioms, language.definitions
    lists = [
        *language.errors,
        idioms.debug_calls,
        idioms.debug_lines,
        idioms.debug_imports,
        idioms.test_lines,
    ]
    heads = [definitions.function_line, definitions.class_line, definitions.import_line, language.preamble]
    assert [each for each in patterns("\n".join(lists + heads)) if re.match(each, "")] == []
    assert all(
        "NAME" in each for each in patterns(f"{language.errors.no_member}\n{language.errors.undefined}")
    )


def test_every_module_is_registered():
    modules = [
        import_module(f"{languages.__name__}.{each.name}")
        for each in pkgutil.iter_modules(languages.__path__)
    ]
    defined = {value for module in modules for value in vars(module).values() if isinstance(value, Language)}
    assert defined == set(LANGUAGES.values())
