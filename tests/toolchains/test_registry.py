"""Every toolchain's entry is complete, and the rest of the product goes by it."""

import pkgutil
import re
from importlib import import_module

import pytest

from loopwatch import toolchains
from loopwatch.analysis.commands import read_command
from loopwatch.analysis.failures import is_environmental, is_library, read_failures
from tests.analysis.failures.recorded import OUTPUTS, ROOT

MODULES = [module.name for module in pkgutil.iter_modules(toolchains.__path__) if module.name != "toolchain"]
TOOLS_IN_RECORDINGS = {failure.tool for output in OUTPUTS.values() for failure in read_failures(output, ROOT)}


@pytest.fixture(params=MODULES)
def toolchain(request):
    return import_module(f"loopwatch.toolchains.{request.param}").TOOLCHAIN


def test_it_is_registered(toolchain):
    assert toolchain in toolchains.TOOLCHAINS


def test_it_has_commands_and_readers(toolchain):
    assert toolchain.tests or toolchain.checks
    assert toolchain.readers or toolchain.fallback_readers


def test_each_reader_has_a_recorded_output(toolchain):
    assert {reader.name for reader in toolchain.readers} <= TOOLS_IN_RECORDINGS


def test_a_command_splits_into_its_program_and_subcommand(toolchain):
    for command in (*toolchain.tests, *toolchain.checks, *toolchain.launchers, *toolchain.other_commands):
        assert len(list(map(re.compile, command.split()))) in (1, 2)


def test_its_patterns_for_packages_name_one(toolchain):
    for cue, pattern in toolchain.unfetchable.items():
        assert cue == cue.lower()
        assert "package" in re.compile(pattern).groupindex


def test_its_library_folders_are_passed_over(toolchain):
    assert all(is_library(f"app/{folder}/a/b.x") for folder in toolchain.library_folders)
    assert not any(is_library(f"app/my{folder}/b.x") for folder in toolchain.library_folders)


@pytest.mark.parametrize(
    "command", ["bundle exec rspec", "phpunit", "dotnet test", "./gradlew test", "ctest"]
)
def test_a_test_runner_is_also_known_when_it_is_missing(command):
    [check] = read_command(command).checks
    assert check.runs_tests
    assert is_environmental(f"bash: {check.program.split()[0]}: command not found")


@pytest.mark.parametrize(
    ("path", "is_test"),
    [
        ("a/cart_test.go", True),
        ("Shop.Tests/Cart.cs", True),
        ("tests/cart.rs", True),
        ("src/latest.rs", False),
        ("cart.py", False),
    ],
)
def test_test_files(path, is_test):
    assert toolchains.is_test_file(path) == is_test


@pytest.mark.parametrize(
    ("code", "suppresses"),
    [
        ("f.Close() //nolint:errcheck", True),
        ("// @ts-ignore", True),
        ("a\n  skip 'later'", True),
        ("skip = 1", False),
        ("f()", False),
    ],
)
def test_suppressions(code, suppresses):
    assert toolchains.suppresses(code) == suppresses
