"""Dependencies point one way, and the core is pure."""

import ast
from pathlib import Path

import pytest

import loopwatch

PACKAGE = Path(loopwatch.__file__).parent
CORE = ("events", "state", "analysis", "detectors", "pipeline")
EDGES = ("bridge", "broker", "client", "kafka", "processor", "readers", "cli")
IMPURE = {"aiokafka", "asyncio", "faust", "os", "prometheus_client", "random", "socket", "subprocess", "time"}


def imports_of(part):
    for path in [*(PACKAGE / part).rglob("*.py"), *PACKAGE.glob(f"{part}.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parts_used_by(part):
    return {name.split(".")[1] for name in imports_of(part) if name.startswith("loopwatch.")}


@pytest.mark.parametrize("part", CORE)
def test_the_core_does_no_io_and_imports_nothing_above_it(part):
    assert {name.split(".")[0] for name in imports_of(part)} & IMPURE == set()
    assert parts_used_by(part) & {*CORE[CORE.index(part) + 1 :], *EDGES} == set()


@pytest.mark.parametrize("part", [part for part in EDGES if part != "cli"])
def test_no_edge_imports_the_cli(part):
    assert "cli" not in parts_used_by(part)


def test_only_the_processor_imports_faust():
    parts = {path.stem for path in PACKAGE.iterdir()}
    assert {part for part in parts if any(n.startswith("faust") for n in imports_of(part))} == {"processor"}
