import pytest

from tests.cli.commands import run, write_events
from tests.driver import failure


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "run.jsonl", failure())


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "loopwatch.toml").write_bytes(text.encode(encoding))
        return tmp_path / "loopwatch.toml"

    return write


def is_json(result):
    assert result.exit_code == 0, result.output
    return result.stdout.startswith("{")


def test_the_file_is_named_before_the_command_after_it_or_in_the_environment(config, events):
    path = config("json = true")
    assert not is_json(run("replay", events))
    assert is_json(run("--config", path, "replay", events))
    assert is_json(run("replay", "--config", path, events))
    assert is_json(run("replay", events, LOOPWATCH_CONFIG=str(path)))


def test_a_flag_overrides_the_environment_which_overrides_the_file(config, events, tmp_path):
    path = config('html = "file.html"')

    def page_written(*flags, **environment):
        run("replay", "--config", path, *flags, events, **environment)
        (page,) = tmp_path.glob("*.html")
        page.unlink()
        return page.name

    variable = {"LOOPWATCH_HTML": str(tmp_path / "variable.html")}
    assert page_written() == "file.html"
    assert page_written(**variable) == "variable.html"
    assert page_written("--html", tmp_path / "flag.html", **variable) == "flag.html"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_one_file_serves_every_command_however_it_was_saved(config, events, encoding):
    path = config('broker = "kafka:9092"\r\ndata-dir = "data"\r\njson = true\r\n', encoding)
    assert is_json(run("replay", "--config", path, events))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("brokr = 'x'", "unknown setting `brokr`; did you mean `broker`?"),
        ("LOOPWATCH_BROKER = 'x'", "did you mean `broker`?"),
        ("zzz = 1", "unknown setting `zzz`"),
        ("[kafka]\nbroker = 'x'", "`[kafka]` is a table"),
        ("json = 'yes'", "`json`: must be true or false"),
        ("port = 9092.5", "`port`: must be a whole number"),
        ("port = true", "`port`: must be a whole number"),
        ("port = 99999", "`port`: 99999 is not in the range"),
        ("broker = 9092", "`broker`: must be text in quotes"),
        ("sasl_mechanism = 'GSSAPI'", "`sasl_mechanism`: 'GSSAPI' is not one of"),
        ("data_dir = 'a'\ndata-dir = 'b'", "`data-dir` and `data_dir` are the same setting"),
        ("broker = kafka", "is not valid TOML"),
    ],
)
def test_a_wrong_setting_is_refused_by_name_before_any_work(config, events, text, complaint):
    result = run("replay", "--config", config(text), events)
    assert (result.exit_code, result.stdout) == (1, "")
    assert complaint in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_missing_file_is_refused(events, tmp_path):
    result = run("replay", "--config", tmp_path / "none.toml", events)
    assert result.exit_code == 1
    assert "none.toml: No such file" in result.stderr


def test_a_refused_password_is_not_repeated(config, events):
    result = run("replay", "--config", config("sasl_password = 20250101"), events)
    assert "sasl_password" in result.stderr
    assert "20250101" not in result.stderr


def test_a_wrong_variable_is_named(events):
    result = run("replay", events, LOOPWATCH_JSON="perhaps")
    assert result.exit_code == 2
    assert "LOOPWATCH_JSON" in result.stderr


@pytest.mark.parametrize(
    ("given", "meant"),
    [("STUCK_AFTR", "STUCK_AFTER"), ("SESSION_TTL", "SESSION_TTL_S"), ("stuck_after", "STUCK_AFTER")],
)
def test_a_misspelt_variable_is_named_with_the_setting_it_resembles(events, given, meant):
    result = run("replay", "--json", events, **{f"LOOPWATCH_{given}": "9"})
    assert is_json(result)
    assert result.stderr == f"Warning: LOOPWATCH_{given} is not a setting; did you mean LOOPWATCH_{meant}?\n"


@pytest.mark.parametrize("name", ["STUCK_AFTER", "HTTP_PORT", "SERVICE_HOST", "PORT_6066_TCP"])
def test_settings_of_any_command_and_other_programs_variables_give_no_warning(events, name):
    result = run("replay", "--json", events, **{f"LOOPWATCH_{name}": "9"})
    assert (result.exit_code, result.stderr) == (0, "")


def test_a_misspelt_variable_of_a_command_within_another_is_named():
    result = run("hook", "install", "claude-code", "--print", LOOPWATCH_DATA_DIRR="elsewhere")
    assert result.stderr.count("LOOPWATCH_DATA_DIRR is not a setting; did you mean LOOPWATCH_DATA_DIR?") == 1
