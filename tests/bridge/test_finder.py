"""The cause finder on scratch checkouts, with its real child process."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing

import pytest

import loopwatch
from benchmarks.rig.bridge import LOOPWATCH, ClaudeCalls
from loopwatch.analysis.causes import Clue
from loopwatch.bridge import finder as finder_module
from loopwatch.bridge.finder import CauseFinder
from loopwatch.bridge.finder.child import Searcher
from loopwatch.bridge.finder.messages import Request
from loopwatch.bridge.privacy import Masker
from loopwatch.bridge.workspace import locate
from tests.bridge.scratch import commit, git, make_repository, save

SHOP = {
    "shop/cart.py": (
        "from shop.prices import net, tax\n\n\ndef total(price):\n    return net(price) + tax(price)\n"
    ),
    "shop/prices.py": "def net(price):\n    return price - 1\n\n\ndef tax(price):\n    return price / 5\n",
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_sum():\n    assert total(10) == 12\n",
}
FAILED = """\
=================================== FAILURES ===================================
___________________________________ test_sum ___________________________________

    def test_sum():
>       assert total(10) == 12
E       assert 11.0 == 12

tests/test_cart.py:5: AssertionError
=========================== short test summary info ============================
FAILED tests/test_cart.py::test_sum - assert 11.0 == 12
"""
PATIENT_S = 60


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    with closing(CauseFinder(tmp_path_factory.mktemp("data"))) as finder:
        yield finder


@pytest.fixture
def shop(tmp_path):
    folder = write(tmp_path / "shop", SHOP)
    git(folder, "init", "-b", "main", "--template=")
    commit(folder)
    return folder


def names(places):
    return [place["name"] for place in places]


def files(places):
    return {place["file"] for place in places}


def run(finder, folder, output=FAILED, command="pytest", wait_s=PATIENT_S):
    record = {"tool": "Bash", "command": command, "output": output, "exit_code": int("FAILED" in output)}
    return finder.observe(locate(folder, folder.parent / "empty.git"), record, folder, Masker(), wait_s)


def test_the_code_under_test_is_named_and_the_test_is_not(finder, shop):
    places = finder.find(FAILED, shop)
    assert set(names(places)) == {"total", "net", "tax"}
    assert all(place["why"] for place in places)
    assert "return net(price) + tax(price)" in places[0]["excerpt"]


@pytest.mark.parametrize(
    ("output", "named"),
    [
        ("shop/cart.py:5:89: E501 Line too long (95 > 88)\nFound 1 error.\n", ["total"]),
        ("tests/test_cart.py:5:89: E501 Line too long (95 > 88)\nFound 1 error.\n", ["test_sum"]),
        ("total price: 3 passed, 0 failed\n", []),
    ],
)
def test_where_no_code_went_wrong_none_that_it_calls_is_named(finder, shop, output, named):
    assert names(finder.find(output, shop)) == named


def test_a_folder_outside_git_is_searched_and_its_gitignore_holds(finder, tmp_path):
    folder = write(tmp_path / "loose", SHOP | {".gitignore": "prices.py\n"})
    assert files(finder.find(FAILED, folder)) == {"shop/cart.py"}


def test_a_file_is_dropped_once_it_is_ignored_and_no_link_leads_to_it(finder, shop):
    git(shop, "rm", "--cached", "shop/prices.py")
    assert "shop/prices.py" in files(finder.find(FAILED, shop))
    (shop / ".gitignore").write_text("prices.py\n")
    (shop / "shop/linked.py").symlink_to("prices.py")
    assert files(finder.find(FAILED, shop)) == {"shop/cart.py"}


def test_a_value_from_an_env_file_is_masked(finder, shop):
    (shop / ".env").write_text("SHOP_PASSWORD=tangerine-Walrus-8841\n")
    save(shop / "shop/cart.py", "    return", "    connect('tangerine-Walrus-8841')\n    return")
    printed = json.dumps(finder.find(FAILED, shop))
    assert "connect(" in printed and "Walrus" not in printed


def test_each_package_of_a_monorepo_gets_its_own_places(finder, tmp_path):
    root = make_repository(tmp_path / "mono")
    for package in ("api", "web"):
        write(root / "packages" / package, SHOP)
    for package in ("api", "web"):
        own = {f"packages/{package}/shop/{name}.py" for name in ("cart", "prices")}
        assert files(finder.find(FAILED, root / "packages" / package)[:3]) == own
        assert files(run(finder, root, command=f"cd packages/{package} && pytest")[:3]) == own


def test_the_right_one_of_hundreds_of_namesakes_is_found(finder, shop):
    kind = (
        "class {}:\n    def __init__(self):\n        self.size = 1\n\n    def run(self):\n        return {}\n"
    )
    many = "".join(kind.format(f"Kind{n}", n) for n in range(150))
    write(shop, {"a.py": many, "shop/job.py": kind.format("Job", "self.rate"), "z.py": many})
    error = {"message": "'Job' object has no attribute 'rate'", "file": "shop/job.py", "line": 6}
    assert finder.find(error, shop)[0]["why"] == "it sets up `Job` and does not set `rate`"
    write(shop, {"main.py": "from shop.job import Job\n\n\ndef main():\n    return 1 / Job().run()\n"})
    places = finder.find({"message": "division by zero", "file": "main.py", "line": 5}, shop)
    assert next(place["file"] for place in places if place["name"] == "run") == "shop/job.py"


def test_submodules_are_searched_but_not_a_worktree_inside_the_checkout(finder, shop, tmp_path):
    root = make_repository(tmp_path / "outer")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", shop, "store")
    git(root, "clone", shop, "copy")
    assert files(finder.find(FAILED, root)) - {"cart.py"} == {"store/shop/cart.py", "store/shop/prices.py"}


@pytest.mark.parametrize(("name", "old", "new"), [("net", "- 1", "- 2"), ("tax", "/ 5", "/ 4")])
def test_what_changed_since_the_last_pass_leads_and_later_attempts_do_not(finder, shop, name, old, new):
    finder.find(FAILED, shop)
    assert run(finder, shop, "1 passed in 0.01s") == []
    time.sleep(0.02)  # File times are coarser than the clock.
    save(shop / "shop/prices.py", old, new)
    commit(shop)
    first = run(finder, shop)[0]
    assert (first["name"], first["why"]) == (name, "it has changed since this check last passed")
    save(shop / "shop/cart.py", "return net", "return 0 + net")
    assert run(finder, shop)[0] == first


def test_with_no_known_pass_git_tells_what_changed(finder, shop):
    save(shop / "shop/prices.py", "/ 5", "/ 4")
    assert "not committed" in {p["name"]: p["why"] for p in finder.find(FAILED, shop)}["tax"]
    commit(shop)
    places = finder.find(FAILED, shop)
    assert "last few commits" in {p["name"]: p["why"] for p in places}["tax"]
    assert names(places).index("tax") < names(places).index("net")


def test_a_failure_gets_no_places_until_the_index_is_whole(shop, tmp_path):
    write(shop, {f"more/m{n}.py": f"def f{n}():\n    pass\n" for n in range(150)})
    request = Request(root=os.fsencode(shop), git_options=[], clues=[Clue("", [("tests/test_cart.py", 5)])])
    with (tmp_path / "marker").open("wb") as marker:
        searcher = Searcher(tmp_path / "index", marker.fileno())
        assert searcher.handle(request) == []
        while searcher.has_work:
            searcher.work()
        assert "total" in [place.name for place in searcher.handle(request)]


def test_a_large_checkout_gives_current_lines_without_being_listed_again(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("loopwatch.bridge.finder.child._MAX_LISTED_AT_ONCE", 0)
    request = Request(root=os.fsencode(shop), git_options=[], clues=[Clue("", [("tests/test_cart.py", 5)])])
    with (tmp_path / "marker").open("wb") as marker:
        searcher = Searcher(tmp_path / "index", marker.fileno())
        while not searcher.handle(request):
            searcher.work()
        save(shop / "shop/cart.py", "def total", "\ndef total")
        assert {place.name: place.start_line for place in searcher.handle(request)}["total"] == 5
        git(shop, "rm", "--cached", "shop/prices.py")
        (shop / ".gitignore").write_text("prices.py\n")
        assert searcher.handle(request) == []


def test_a_child_that_hangs_or_is_killed_costs_only_its_places(shop, tmp_path):
    with closing(CauseFinder(tmp_path)) as finder:
        assert finder.find(FAILED, shop)
        child = finder._child.process
        child.send_signal(signal.SIGSTOP)
        assert run(finder, shop, wait_s=0.05) == []
        child.kill()
        child.wait()
        assert names(run(finder, shop))[0] == "total"


def test_a_file_that_ends_the_parser_is_skipped(shop, tmp_path, monkeypatch, caplog):
    fatal = (
        "import os, runpy, signal, loopwatch.bridge.finder.index as index\n"
        "read = index.read_file\n"
        "index.read_file = lambda path, outline: (\n"
        "    os.kill(os.getpid(), signal.SIGSEGV) if 'prices' in path else read(path, outline))\n"
        "runpy.run_module('loopwatch.bridge.finder.child', run_name='__main__')"
    )
    monkeypatch.setattr(finder_module, "_CHILD", ("-c", fatal))
    with closing(CauseFinder(tmp_path)) as finder:
        assert files(finder.find(FAILED, shop)) == {"shop/cart.py"}
    assert "'shop/prices.py' ended the process" in caplog.text


def test_places_travel_with_a_failed_command_only(finder, shop, recording):
    recording.recorder._finder, claude = finder, ClaudeCalls(shop)
    finder.find(FAILED, shop)
    events = recording.call(claude.command("pytest", FAILED, 1), claude.command("pytest", "1 passed"))
    failed, passed = [event for event in events if event["tool"] == "Bash"]
    assert "total" in names(failed["places"]) and "places" not in passed


def test_a_publisher_gets_places_for_an_envelopes_error(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWATCH_DATA_DIR", str(tmp_path))
    save(shop / "shop/prices.py", "return price / 5", "price / 5")
    message = "unsupported operand type(s) for +: 'int' and 'NoneType'"
    place = loopwatch.find_causes(
        {"message": message, "file": shop.as_posix() + "/shop/cart.py", "line": 5}, shop
    )[0]
    assert (place["name"], place["start_line"]) == ("tax", 5)
    assert "no `return`" in place["why"]
    with pytest.raises(loopwatch.LoopwatchError, match="message"):
        loopwatch.find_causes({"file": "a.py"}, shop)
    with pytest.raises(loopwatch.LoopwatchError, match="not a folder"):
        loopwatch.find_causes(FAILED, shop / "missing")


def test_the_command_reads_what_powershell_saves_and_refuses_no_input(shop, tmp_path):
    def causes(data):
        command = [LOOPWATCH, "causes", "--json", f"--data-dir={tmp_path}"]
        return subprocess.run(command, cwd=shop, input=data, capture_output=True)

    lines = causes(FAILED.replace("\n", "\r\n").encode("utf-16")).stdout.splitlines()
    assert set(names(map(json.loads, lines))) == {"total", "net", "tax"}
    assert b"no output to read" in causes(b"\n").stderr


def test_the_command_quotes_the_first_causes_code(shop, tmp_path):
    command = [LOOPWATCH, "causes", f"--data-dir={tmp_path}"]
    lines = subprocess.run(
        command, cwd=shop, input=FAILED, capture_output=True, text=True
    ).stdout.splitlines()
    assert lines[0].startswith("1. ") and lines[2].startswith("   > def ")
