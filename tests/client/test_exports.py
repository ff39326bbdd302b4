import subprocess
import sys

import loopwatch


def test_every_export_exists():
    assert [name for name in loopwatch.__all__ if not hasattr(loopwatch, name)] == []


def test_the_package_loads_nothing_and_the_client_no_faust():
    script = """
import sys, loopwatch
assert not {"aiokafka", "msgspec"} & sys.modules.keys()
loopwatch.Client
assert "aiokafka" in sys.modules and "faust" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
