import pytest

from loopwatch.cli.display.fleet import print_incidents, print_status
from tests.test_fleet import MISSING, loops_of, stuck

SESSIONS = ["cd613e30-d8f1-6adf-91b7-584a2265b1f5", "1e2feb89-414c-343c-1027-c4d1c386bbc4"]


@pytest.mark.parametrize("width", [80, 120, 160])
def test_a_terminal_shows_who_is_stuck_how_long_and_on_what(monkeypatch, capsys, width):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": str(width)}.items():
        monkeypatch.setenv(name, value)
    loops = loops_of(*(stuck(name, 47, project="git.example.com/acme/auth-gateway") for name in SESSIONS))
    print_status("", loops.at(0), as_json=False)
    row = capsys.readouterr().out.splitlines()[-1]
    assert all(part in row for part in ("1e2feb89", "auth-gateway", " 47 ", MISSING))
    print_incidents(loops.incidents(0, 1), 24, as_json=False)
    assert MISSING in capsys.readouterr().out
