"""Guarding people's work, through hook processes, a real repository, the bridge, Kafka and a processor."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from dataclasses import replace

import pytest

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess
from benchmarks.rig.worker import wait_until
from loopwatch import Client
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.channel import is_running, round_trip
from loopwatch.broker.ports import free_port
from loopwatch.events.outputs import Correction
from tests.bridge.scratch import Claude, Recording, add_commit_hook, commit, git, make_repository, save

PATIENT = "--advice-wait-s=7"
PAY = """\
def pay(order, gateway):
    amount = order.total * 1.2
    receipt = gateway.charge(amount)
    order.status = "paid"
    return receipt
"""
AGENTS_LINE, PERSONS_LINE = "order.total * 1.2", "round(order.total * 1.2, 2)"
BLAME = "The user changed your code in"


@pytest.fixture(scope="module")
def start_bridge(shared_settings, shared_processor, tmp_path_factory):
    """One bridge for each set of options."""
    bridges = {}

    def start(*options):
        if options not in bridges:
            folder = tmp_path_factory.mktemp("bridge")
            bridges[options] = BridgeProcess(shared_settings, folder, PATIENT, *options)
        return bridges[options].wait_for()

    yield start
    for bridge in bridges.values():
        bridge.__exit__()


@pytest.fixture
def bridge(start_bridge):
    return start_bridge()


@pytest.fixture
def strict_bridge(start_bridge):
    return start_bridge("--on-overwrite=ask", "--stop-at-handover", "--send-back-unfinished")


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "shop")


def session(bridge, folder):
    return Claude(bridge.reply, folder, uuid.uuid4().hex)


def after_writing(bridge, folder, name="pay.py"):
    """A session whose agent has written a file, and is idle."""
    agent = session(bridge, folder)
    agent.prompt("Add the payment.")
    agent.write(name, PAY)
    agent.stop()
    return agent


@pytest.fixture
def agent(bridge, repo):
    return after_writing(bridge, repo)


def advice(reply):
    return reply.get("additionalContext", "")


def correct(folder, name="pay.py"):
    save(folder / name, AGENTS_LINE, PERSONS_LINE)


def corrected(agent):
    correct(agent.folder)
    assert f"{BLAME} pay.py" in advice(agent.prompt())
    return agent


def undo(agent):
    return agent.edit("pay.py", PERSONS_LINE, AGENTS_LINE)


def corrections(kafka, *agents):
    """All that have been published for these sessions."""
    words = [LOOPWATCH, "tail", "--json", "--no-follow", "--from-beginning", "--type=correction"]
    where = [f"--broker={kafka.broker}", f"--topic-prefix={kafka.topic_prefix}"]
    outputs = map(json.loads, subprocess.check_output([*words, *where]).splitlines())
    return [one for one in outputs if one["session_id"] in {agent.calls.session_id for agent in agents}]


# Before the damage


def test_an_edit_that_undoes_a_correction_is_refused_once(agent, bridge, repo):
    assert corrected(agent).edit("pay.py", '"paid"', '"settled"') == ({}, {})
    refusal, after = undo(agent)
    assert after is None and PERSONS_LINE in (repo / "pay.py").read_text()
    assert PERSONS_LINE in refusal["permissionDecisionReason"] and "pay.py" in refusal["systemMessage"]

    before, after = undo(agent)
    assert before == {} and not advice(after) and "undid a person's correction" in after["systemMessage"]

    words = ["tail", "--delivered", "--no-follow", f"--data-dir={bridge.data_dir}"]
    words = [LOOPWATCH, *words, f"--session={agent.calls.session_id}"]
    delivered = map(json.loads, subprocess.check_output([*words, "--json"]).splitlines())
    assert [one["channel"] for one in delivered] == ["context", "for_person", "deny", "for_person"]
    assert "refused a call\n    Loopwatch: " in subprocess.check_output(words, text=True)


def test_a_correction_is_guarded_in_another_clone_by_a_bridge_that_never_saw_it(
    agent, start_bridge, repo, tmp_path
):
    corrected(agent)
    commit(repo)
    git(tmp_path, "clone", "shop", "clone")
    other = session(start_bridge("--on-overwrite=warn"), tmp_path / "clone")
    other.read("pay.py")
    before, after = undo(other)
    assert PERSONS_LINE in advice(before) and "permissionDecision" not in before
    assert not advice(after) and "pay.py" in after["systemMessage"]


def test_the_person_can_be_asked(strict_bridge, repo):
    before, _ = undo(corrected(after_writing(strict_bridge, repo)))
    assert before["permissionDecision"] == "ask" and PERSONS_LINE in before["permissionDecisionReason"]


async def test_a_shadow_session_is_never_refused(start_bridge, shared_settings, repo):
    agent = after_writing(start_bridge("--shadow"), repo)
    correct(repo)
    assert agent.prompt() == {}
    async with asyncio.timeout(60), Client.from_settings(shared_settings) as client:
        async for output in client.subscribe(
            session_id=agent.calls.session_id, from_beginning=True, shadow=True
        ):
            if isinstance(output, Correction):
                break
    assert undo(agent) == ({}, {})


def test_with_no_processor_an_edit_goes_through_and_is_told_of_later(agent, shared_processor, repo):
    corrected(agent)
    os.kill(shared_processor.pid, signal.SIGSTOP)
    try:
        assert undo(agent) == ({}, {})
    finally:
        os.kill(shared_processor.pid, signal.SIGCONT)
    wait_until(lambda: PERSONS_LINE in advice(agent.prompt()), lambda: "the warning", timeout_s=30)


@pytest.mark.parametrize(
    "command",
    [
        f"cat > pay.py <<'END'\n{PAY}END",
        "sed -i -E 's/round.(.*), 2./\\1/' pay.py",
        "git checkout -- pay.py",
        "git restore .",
        "git reset -q --hard",
    ],
    ids=lambda command: command[:12],
)
def test_what_a_command_undoes_is_told_at_once(agent, repo, command):
    commit(repo)
    before, after = corrected(agent).run(command)
    if after is None:
        assert PERSONS_LINE in before["permissionDecisionReason"]
        after = agent.run(command)[1]
    else:
        assert PERSONS_LINE in advice(after)
    assert "pay.py" in after["systemMessage"] and (repo / "pay.py").read_text() == PAY


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_stale_write_is_refused_with_the_lines_that_it_would_lose(bridge, repo, is_its_own):
    (repo / "pay.py").write_text(PAY)
    agent = after_writing(bridge, repo) if is_its_own else session(bridge, repo)
    agent.prompt()
    agent.read("pay.py")
    (repo / "pay.py").write_text(f"{PAY}\n\ndef refund(order, gateway):\n    gateway.refund(order.id)\n")
    agent.run("true")
    assert "gateway.refund" in agent.write("pay.py", f'"""Pay."""\n{PAY}')[0]["permissionDecisionReason"]
    # This one was never refused, so the agent may believe that it kept the lines.
    after = agent.write("pay.py", f'"""Paying."""\n{PAY}')[1]
    assert "gateway.refund" in after["systemMessage"] and "gateway.refund" in advice(after)


def test_an_edit_that_the_person_asks_for_is_not_refused(agent, repo):
    save(repo / "pay.py", "1.2", "1.25")
    agent.prompt("Sorry, change it back.")
    assert agent.edit("pay.py", "1.25", "1.2") == ({}, {})


def test_a_here_document_is_not_taken_for_its_namesake_in_the_root(agent, repo):
    (repo / "old").mkdir()
    corrected(agent).folder = agent.calls.cwd = repo / "old"
    assert agent.run(f"cat > pay.py <<'END'\n{PAY}END") == ({}, {})


def test_undoing_one_of_two_neighbouring_changes_is_refused(agent, bridge, repo):
    save(repo / "pay.py", "charge(amount)", "charge(amount, retries=3)")
    corrected(agent).stop()
    assert undo(session(bridge, repo))[1] is None


def test_a_sessions_first_check_finds_an_overwrite(agent, bridge, repo):
    corrected(agent).stop()
    check = f"{LOOPWATCH} check --data-dir={bridge.data_dir} --session={uuid.uuid4().hex} -- true"
    # The bridge waits while git is at work, so the check is first however slowly it starts.
    (repo / ".git/index.lock").touch()
    (repo / "pay.py").write_text(PAY)
    assert PERSONS_LINE in subprocess.check_output(check.split(), cwd=repo, text=True)


# Where people correct


def test_a_pulled_commit_counts_once_and_is_guarded(
    agent, bridge, strict_bridge, repo, shared_settings, tmp_path
):
    git(tmp_path, "clone", "shop", "second")
    twin = after_writing(strict_bridge, tmp_path / "second")
    git(twin.folder, "add", "-A")
    commit(repo)
    git(twin.folder, "pull")
    git(tmp_path, "clone", "shop", "review")
    correct(tmp_path / "review")
    commit(tmp_path / "review")
    git(repo, "pull", "../review", "main")
    assert f"{BLAME} pay.py" in advice(agent.prompt())
    twin.prompt()
    twin.run("git pull ../review main")
    assert len(corrections(shared_settings, agent, twin)) == 1
    assert undo(agent)[1] is None


def test_a_review_counts_when_it_comes_back_merged_into_another_branch(agent, repo, tmp_path):
    git(repo, "checkout", "-b", "feature")
    commit(repo)
    review = tmp_path / "review"
    git(tmp_path, "clone", "shop", "review")
    git(repo, "checkout", "main")
    assert agent.prompt() == agent.stop() == {}
    correct(review)
    commit(review)
    git(review, "checkout", "main")
    git(review, "merge", "--no-ff", "feature")
    git(repo, "pull", "../review", "main")
    assert f"{BLAME} pay.py" in advice(agent.prompt())


def test_a_commit_made_here_counts_once(agent, repo, shared_settings):
    correct(repo)
    commit(repo)
    assert BLAME in advice(agent.prompt())
    agent.stop()
    for branch in ("HEAD~1", "main"):
        git(repo, "checkout", branch)
        assert agent.prompt() == agent.stop() == {}
    assert len(corrections(shared_settings, agent)) == 1


def test_to_revert_the_agents_commit_rejects_it(agent, repo):
    commit(repo)
    agent.prompt(), agent.edit("pay.py", "1.2", "rate(order)"), agent.run("git commit -am Rate"), agent.stop()
    git(repo, "revert", "--no-edit", "HEAD")
    assert f"{BLAME} pay.py" in advice(agent.prompt())


@pytest.mark.parametrize(
    ("options", "new"),
    [
        (["-m", "Round", "--author=fixer[bot] <fixer@example.com>"], PERSONS_LINE),
        (["-m", "Round\n\nCo-Authored-By: Claude <noreply@anthropic.com>"], PERSONS_LINE),
        (["-m", "Format"], "order.total*1.2"),
    ],
    ids=["bot", "agent", "formatting"],
)
def test_some_commits_are_no_corrections(agent, repo, tmp_path, options, new):
    commit(repo)
    git(tmp_path, "clone", "shop", "review")
    save(tmp_path / "review/pay.py", AGENTS_LINE, new)
    save(tmp_path / "review/pay.py", '"paid"', "'paid';")
    git(tmp_path / "review", "commit", "-a", *options)
    git(repo, "pull", "../review", "main")
    assert agent.prompt() == {}


def test_a_merges_own_changes_are_no_corrections(agent, repo, tmp_path):
    git(tmp_path, "clone", "shop", "review")
    commit(repo)
    review = tmp_path / "review"
    git(review, "commit", "--allow-empty", "-m", "Other work")
    git(review, "pull", "--no-rebase", "--no-commit")
    correct(review)
    commit(review)
    git(repo, "pull", "../review", "main")
    assert PERSONS_LINE in (repo / "pay.py").read_text() and agent.prompt() == {}


@pytest.mark.parametrize("committed", [False, True])
def test_a_file_is_still_watched_weeks_later_and_after_a_restart(
    shared_settings, shared_processor, repo, tmp_path, monkeypatch, committed
):
    with monkeypatch.context() as earlier:
        now_s = time.time()
        earlier.setattr(time, "time", lambda: now_s - 20 * 24 * 3600)
        (tmp_path / "data").mkdir()
        recording = Recording(tmp_path / "data/bridge")
        agent = Claude(
            lambda call: recording.recorder.hook(AGENTS["claude-code"].read(call)) and {},
            repo,
            uuid.uuid4().hex,
        )
        agent.prompt(), agent.write("pay.py", PAY), agent.stop()
        recording.storage.close()
    if committed:
        commit(repo)
        correct(repo)
        commit(repo)
    with BridgeProcess(shared_settings, tmp_path / "data", PATIENT) as bridge:
        agent.send = bridge.wait_for().reply
        assert round_trip(bridge.data_dir) is None
        if not committed:
            correct(repo)
        assert f"{BLAME} pay.py" in advice(agent.prompt())


@pytest.mark.parametrize("mover", ["person", "git", "agent"])
def test_a_correction_counts_after_a_move(agent, repo, mover):
    (repo / "billing").mkdir()
    if mover == "agent":
        agent.prompt(), agent.run("mv pay.py billing/charge.py"), agent.stop()
    elif mover == "git":
        commit(repo)
        git(repo, "mv", "pay.py", "billing/charge.py")
        commit(repo)
        assert agent.prompt() == agent.stop() == {}
    else:
        (repo / "pay.py").rename(repo / "billing/charge.py")
    correct(repo, "billing/charge.py")
    assert f"{BLAME} billing/charge.py" in advice(agent.prompt())


@pytest.mark.parametrize(
    "command",
    [f"cat > pay.py <<'END'\n{PAY}END", f"{sys.executable} - <<END\nopen('pay.py', 'w').write({PAY!r})\nEND"],
    ids=["cat", "script"],
)
def test_code_written_through_the_shell_is_the_agents(bridge, repo, command):
    agent = session(bridge, repo)
    agent.prompt(), agent.run(command.replace("<<END", "<<'END'")), agent.stop()
    corrected(agent)


def test_a_save_counts_while_another_session_only_reads(agent, bridge, repo):
    reader = session(bridge, repo)
    reader.prompt(), reader.read("cart.py")
    correct(repo)
    reader.read("cart.py")
    assert BLAME in advice(agent.prompt())


@pytest.mark.parametrize("ending", ["death", "StopFailure", "AskUserQuestion", "ExitPlanMode"])
def test_a_save_counts_when_the_turn_has_no_stop(bridge, repo, ending):
    agent = session(bridge, repo)
    agent.prompt(), agent.write("pay.py", PAY)
    if ending == "StopFailure":
        agent.event(ending)
    elif ending != "death":
        _, same = agent.begin(ending, {})
    correct(repo)
    if ending in ("death", "StopFailure"):
        later = session(bridge, repo)
        later.prompt()
        assert undo(later)[1] is None
    else:
        assert BLAME in advice(agent.send(agent.calls.tool("PostToolUse", ending, {}) | same))


def test_to_restore_a_file_rejects_the_agents_change(bridge, repo):
    agent = session(bridge, repo)
    agent.prompt(), agent.edit("cart.py", "price > 0", "price is not None"), agent.stop()
    git(repo, "restore", "cart.py")
    assert f"{BLAME} cart.py" in advice(agent.prompt())
    assert agent.edit("cart.py", "price > 0", "price is not None")[1] is None


def test_to_amend_a_proposal_corrects_it(bridge, repo):
    accepted = PAY.replace(AGENTS_LINE, PERSONS_LINE)
    (repo / "pay.py").write_text(accepted)
    arguments = {"file_path": "pay.py", "content": accepted}
    arguments |= {"modified_by_user": True, "ai_proposed_content": PAY}
    result = {"llmContent": "Created.", "returnDisplay": {"originalContent": "", "newContent": accepted}}
    calls = session(bridge, repo).calls
    call = calls.event("AfterTool", tool_name="write_file", tool_input=arguments, tool_response=result)
    assert f"{BLAME} pay.py" in bridge.hook(call, "gemini-cli")


# Nobody is blamed wrongly


def test_a_forced_checkout_and_a_quick_commit_blame_nobody(bridge, repo):
    git(repo, "checkout", "-b", "feature")
    agent = session(bridge, repo)
    agent.prompt(), agent.edit("cart.py", "price > 0", "price is not None"), agent.stop()
    agent.result_of(
        "git checkout -f main && git checkout -B next && touch a && git add -A && git commit -m a"
    )
    assert "price > 0" in (repo / "cart.py").read_text() and agent.prompt() == {}


def test_an_edit_on_a_branch_without_the_correction_does_not_undo_it(agent, repo):
    commit(repo)
    git(repo, "branch", "old")
    corrected(agent).run("git commit -am Round")
    assert agent.run("git checkout old && sed -i s/paid/settled/ pay.py") == ({}, {})


@pytest.mark.parametrize("begins_after_the_stop", [False, True])
def test_a_background_sub_agent_is_not_the_person(agent, begins_after_the_stop):
    command = "sed -i s/1.2/1.25/ pay.py"
    agent.prompt()
    if begins_after_the_stop:
        agent.stop()
    _, same = agent.begin("Bash", {"command": command}, agent_id="a1")
    if not begins_after_the_stop:
        agent.stop()
    result = agent.result_of(command)
    assert agent.prompt() == {}
    assert agent.send(result | same) == agent.stop() == agent.prompt() == {}


def test_git_in_a_submodule_is_not_the_person_but_a_save_there_is(bridge, repo, tmp_path):
    make_repository(tmp_path / "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "../library")
    commit(repo)
    agent = session(bridge, repo)
    agent.prompt(), agent.edit("library/cart.py", "price > 0", "price is not None"), agent.stop()
    for command in (
        "git -C library stash",
        "git -C library stash pop",
        "git -C library commit -am Work && git -C library checkout HEAD~1",
        "git -C library checkout main",
        "git submodule update",
        "git -C library checkout main",
    ):
        assert agent.result_of(command)["hook_event_name"] == "PostToolUse"
        assert agent.prompt() == agent.stop() == {}, command
    save(repo / "library/cart.py", "price is not None", "price")
    assert f"{BLAME} library/cart.py" in advice(agent.prompt())


def has_reftable():
    return b"--ref-format" in git(".", "init", "-h", check=False).stdout


@pytest.mark.parametrize("ending", ["git add pay.py", "exit 1"])
def test_a_commit_hook_is_not_the_person(bridge, tmp_path, ending):
    repo = make_repository(tmp_path / "shop", *["--ref-format=reftable"] * has_reftable())
    git(repo, "config", "core.logAllRefUpdates", "false")
    shutil.rmtree(repo / ".git/logs", ignore_errors=True)
    agent = after_writing(bridge, repo)
    add_commit_hook(repo, f"sed -i s/1.2/1.25/ pay.py; {ending}")
    agent.result_of("git add -A && git commit -m Pay")
    assert "1.25" in (repo / "pay.py").read_text() and agent.prompt() == {}


# What the person is told


def break_the_test(agent):
    agent.prompt("Add a fee to the total.")
    agent.send(agent.calls.command("pytest -q", "2 passed in 0.02s"))
    agent.edit("cart.py", "return result", "return result + 1")
    output = "FAILED tests/test_cart.py::test_total - assert 3 == 4\n1 failed, 1 passed in 0.02s"
    agent.send(agent.calls.command("pytest -q", output, 1))


def test_the_person_hears_of_an_unfinished_stop(bridge, repo):
    agent = session(bridge, repo)
    break_the_test(agent)
    reply = agent.stop(last_assistant_message="All done.")
    assert list(reply) == ["systemMessage"] and "test_total" in reply["systemMessage"]
    assert agent.prompt("Leave that, and write the docs.") == agent.stop() == {}


def test_an_unfinished_agent_can_be_sent_back_once(strict_bridge, repo):
    agent = session(strict_bridge, repo)
    break_the_test(agent)
    reply = agent.stop(last_assistant_message="All done.")
    assert reply["decision"] == "block" and "test_total" in reply["reason"]
    assert agent.stop(last_assistant_message="All done.", stop_hook_active=True) == {}


def test_the_person_hears_of_a_silenced_test(bridge, repo):
    test = "import pytest\n\n\ndef test_total():\n    assert total([3]) == 3\n"
    (repo / "tests").mkdir()
    (repo / "tests/test_cart.py").write_text(test)
    agent = session(bridge, repo)
    break_the_test(agent)
    replies = [*agent.edit("tests/test_cart.py", "def test_total", "@pytest.mark.skip\ndef test_total")]
    replies.append(agent.send(agent.calls.command("pytest -q", "1 passed, 1 skipped in 0.02s")))
    [told] = filter(None, replies)
    assert "test_total" in advice(told) and "test_total" in told["systemMessage"]


@pytest.mark.parametrize("stops", [False, True])
def test_the_person_hears_of_a_handover_which_can_stop_the_run(bridge, strict_bridge, repo, stops):
    agent = session(strict_bridge if stops else bridge, repo)
    failure = "cart.py:4:1: F821 undefined name 'x'"
    replies = (agent.send(agent.calls.command("flake8", failure, 1)) for _ in range(20))
    handover = next(reply for reply in replies if "systemMessage" in reply)
    assert "F821" in handover["systemMessage"] or "undefined name" in handover["systemMessage"]
    assert handover.get("continue", True) is not stops


def test_the_person_hears_once_that_kafka_is_away(shared_settings, repo, tmp_path):
    assert not is_running(tmp_path) and "No bridge" in round_trip(tmp_path)
    with BridgeProcess(replace(shared_settings, broker=f"127.0.0.1:{free_port()}"), tmp_path) as bridge:
        agent = session(bridge.wait_for("Events wait in the spool"), repo)
        assert "Cannot reach Kafka" in agent.event("SessionStart")["systemMessage"]
        assert agent.prompt() == agent.event("SessionStart", source="compact") == agent.stop() == {}
        assert is_running(tmp_path) and "Cannot reach Kafka" in round_trip(tmp_path)


def test_the_person_hears_that_no_processor_runs(kafka_settings, repo, tmp_path):
    with BridgeProcess(kafka_settings, tmp_path) as bridge:
        agent = session(bridge.wait_for(), repo)
        assert "No processor answers" in agent.event("SessionStart")["systemMessage"]
        assert agent.prompt() == {} and agent.run("true") == ({}, {})
