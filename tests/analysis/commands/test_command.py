import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopwatch.analysis.commands import Check, read_command


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        (
            "cd /app && CI=1 timeout 60 uv run python -m pytest -q --tb short 2>&1 | tail -20",
            [("pytest", ())],
        ),
        ("conda run -n env ./tests/runtests.py --verbosity 2 asgi;", [("runtests.py", ("asgi",))]),
        ("loopwatch check -- npm run test", [("npm test", ())]),
        ("bash -lc 'go test ./...'", [("go test", ())]),
        ("python fix.py && pytest tests/ -k 'a or b'", [("pytest", ("tests", "-k", "a or b"))]),
        ("mise run test:ci", [("mise test:ci", ())]),
        ("php artisan test", [("artisan test", ())]),
        ("./gradlew :app:test", [("gradlew :app:test", ())]),
        ("echo 3 | ./prog", [("prog", ())]),
        ("cat > a.py <<'EOF'\npytest\nEOF\npython3 a.py", [("a.py", ())]),
        ("echo 'pytest; make' # cargo test", []),
        ("git diff | grep -c x; test -f a", []),
    ],
)
def test_checks(text, checks):
    assert [check[:2] for check in read_command(text).checks] == checks


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("sed -i.bak 's/a/b/' src/a.py", "repair"),
        ("perl -pi -e 's/a/b/' a.c", "repair"),
        ("cat <<EOF > src/debug.py\nprint(1)\nEOF", "repair"),
        ("git apply fix.patch", "repair"),
        ("python - <<EOF\nopen('a.py', 'w').write(s)\nprint('done')\nEOF", "repair"),
        ("sed -i '3i\\    print(x)' a.py", "probe"),
        ("cat > debug_cart.py <<EOF\nx\nEOF", "repair"),
        ("git checkout -- a.py", "probe"),
        ("sed -n 1,5p a.py > /dev/null", None),
        ("pytest > run.log", None),
    ],
)
def test_effects(text, effect):
    command = read_command(text)
    assert (command.repairs, command.probes) == (effect == "repair", effect == "probe")


@given(
    st.lists(
        st.sampled_from(
            [*"'\"\\\n<>|&;(){}$# ", "<<", "EOF", "sed", "-i", "cd", "bash", "-c", "python", "cp"]
        )
    )
)
def test_any_text_is_read(parts):
    assert len(read_command(" ".join(parts)).checks) <= 4
    assert len(read_command("".join(parts)).checks) <= 4


@pytest.mark.parametrize(
    "text", ["bash -o pipefail -ec 'pytest -q'", "sh <<EOF\npytest\nEOF", "sh -c \"bash -c 'pytest'\""]
)
def test_a_script_given_to_a_shell_is_read(text):
    assert read_command(text).checks == read_command("pytest").checks


def test_the_text_of_a_check_stays_as_stored_identities_have_it():
    assert (
        repr(read_command("cd a && pytest b").checks)
        == "[Check(program='pytest', targets=('b',), folder='a')]"
    )


@pytest.mark.parametrize(
    ("text", "formats"),
    [
        ("uv run ruff format .", True),
        ("npx eslint --fix .", True),
        ("black --check .", False),
        ("ruff check", False),
    ],
)
def test_formatters(text, formats):
    assert read_command(text).formats == formats


def test_flags_of_the_interpreter_do_not_hide_its_module():
    assert read_command("python3 -bb -W error -m pytest a.py").checks == [Check("pytest", ("a.py",))]
    assert read_command("python -u run.py -m fast").checks[0].program == "run.py"


def test_what_find_runs_is_part_of_its_search():
    assert read_command(r"find . -exec grep -l total {} \;").checks == []
