from loopwatch.cli.display.terminal import Terminal


def test_a_quotation_that_wraps_stays_quoted(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "40")
    lines = Terminal()._indented("> " + "word " * 20)
    assert len(lines) > 2 and all(line.startswith("    > word") for line in lines)
