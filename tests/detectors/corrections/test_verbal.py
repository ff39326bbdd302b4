import pytest

from tests.detectors.corrections.events import CART, FIXED, prompt, read, standing, write
from tests.driver import bash, edit

CORRECTIONS = {
    "behavior": """
        No, don't use a loop there, use sum().
        no use the helper
        Nope. The cache belongs in the service layer.
        That's not what I asked for.
        That\u2019s wrong, the index starts at 1.
        Wrong file, it goes in utils.py
        Don't touch the migrations.
        Please don't add comments to every line
        Stop adding docstrings to private helpers.
        Undo that, it broke the build.
        You forgot the null check.
        You edited the wrong function.
        You shouldn't have deleted the fixture.
        I didn't ask for a refactor.
        Hmm, wait, no, put it back
        Looks good, but don't catch bare exceptions.
        Could you stop reformatting my files?
        Can you please not use global state?
        Actually, I meant the other endpoint.
        The return type is wrong.
        This isn't right, totals must be in cents.
        Not like that. Keep the old signature.
        Actually, I wanted a list.
        Not a class, a function.
        That's too complicated. Simplify it.
        No! Why did you delete the tests?
        You just overwrote my changes!
        That isn't going to work, the list can be empty.
        Stop. That's the wrong directory.
        Go back to the previous version.
        There's no need for a try/except here.
        Leave the tests alone.
        Let's not add a new dependency for this.
        I don't think we need to loop through all items, the names should match?
    """,
    "rule": """
        Always use type hints.
        never commit to main
        From now on, write tests first.
        We always use pathlib here.
        We don't use lodash in this repo.
        In this project we use tabs.
        Remember: never log tokens.
        Make sure to always close the file.
        You should always validate the input.
        Thanks. Next time run the linter first.
        Avoid nested ternaries.
        Tests should always go in tests/unit.
        No classes please.
        I keep telling you to use pnpm.
        Why didn't you use the helper like I asked?
        I already told you to use pnpm.
        As I said, the API must stay the same.
        Again, no default exports.
        How many times do I have to say it? Use snake_case.
        You're still importing from utils.
    """,
    "preference": """
        I prefer early returns.
        I'd rather you kept it in one file.
        Use log.info instead of print.
        use tabs, not spaces
        Actually, use a dataclass instead.
        Can you use httpx instead of requests?
        Call it subtotal, not acc.
        I don't like these abbreviations.
        It should be 404, not 400.
        Why did you use a loop? Use sum() instead.
        I'd like you to use tabs instead of spaces
        I want snake_case, not camelCase.
        Rather than a loop, use a comprehension.
        It's better to use a context manager here.
        Instead of a dict, use an enum.
        Actually, use a set.
        Why are you using a class here? Just use a function.
        Raise an error instead of returning None.
        I wouldn't use a regex for this.
    """,
}
OTHERS = """
    Please add a note to the readme.
    Now add refunds.
    Why does it return None?
    Should we always validate the input?
    Don't we need a lock here?
    Is it wrong to use a global?
    Would you prefer a class instead?
    What does the "never" type mean?
    No problem, go on.
    No, that's all for today.
    No thanks.
    Nope, looks good.
    No errors now, thanks!
    No rows come back when the table is empty, add a placeholder.
    Never mind, I found it.
    Don't worry about the warning.
    Don't forget to update the changelog.
    I don't know why it fails, can you look?
    Note that the server is slow today.
    Nothing else for now.
    Notify the user when the upload ends.
    Stop the server.
    Always returns 500 on an empty body, please look into it.
    Add a flag so that it never retries.
    Add a test that no user can delete another's order.
    Write a parser for the config. Don't use regular expressions.
    Add an undo button.
    Revert commit 4f2a91c on the release branch.
    Use the staging database for this run.
    Show an error if the password is wrong.
    The page says "No, thanks" in the wrong colour on hover, make it grey.
    Oh no, my laptop is about to die.
    In the future we might add Redis, so look at how the cache is built.
    Always a pleasure. Now add pagination.
    Next time the job runs it should send an email.
    Use the existing helper to add an export, it is not urgent
    Don't you think we need tests
    I said hello to the team. Add a README.
    You still there?
    Again, thanks!
    No-op when the list is empty: add that.
    Wrong password attempts should lock the account.
    I wanted to ask about the cache.
    Not a problem, carry on.
    Yes, that's right.
    Great work, thank you!
    Oh no, we lost the navigation section somehow :(
    I prefer your version, thanks.
    You keep going, I'll be back.
    Make a list of what is done, not more than ten items.
    We use Postgres. Add a migration for the orders table.
    Orders must never be negative, so add a validator.
    Actually, use your judgement.
    It's fine, not a big deal.
    As discussed, let's start on the export.
    Run the tests again.
    /review don't skip anything
    ```# never call this twice``` what does this comment mean
"""


def each(block):
    return [line.strip() for line in block.strip().splitlines()]


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind in CORRECTIONS for text in each(CORRECTIONS[kind])]
)
def test_a_correction(driver, kind, text):
    (correction,) = driver.send(write(), prompt(text))
    candidate = correction["correction_candidate"]
    assert (correction["source"], candidate["correction_type"]) == ("verbal", kind)
    assert (candidate["user_message"], candidate["ai_response"]) == (text, "Edited cart.py")


@pytest.mark.parametrize("text", each(OTHERS))
def test_no_correction(driver, text):
    assert driver.send(write(), prompt(text)) == []


def test_the_rules_in_a_task_correct_nothing(driver):
    assert driver.send(prompt("Build a shop. Always use type hints.")) == []
    assert driver.send(prompt("Store orders in SQLite rather than files.", session_id="s2")) == []
    assert driver.send(write(), prompt("Add refunds.\n- never refund twice\n- don't round")) == []


def test_only_the_person_corrects(driver):
    assert driver.send(write(), prompt("No, use sum().", actor="agent")) == []


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("Add type hints to total.", "please add type hints to total", 1),
        ("Add type hints to total.", "Add type hints to rate.", 0),
        ("Run the unit tests.", "Run the unit tests.", 0),
        ("Add another test case.", "Add another test case.", 0),
        ("Keep going with the plan", "Keep going with the plan", 0),
    ],
)
def test_a_request_made_again(driver, first, second, count):
    assert len(driver.send(prompt(first), write(), prompt(second))) == count


def test_a_prompt_sent_again_before_the_agent_began_is_no_repeat(driver):
    assert driver.send(write(), prompt("Add type hints to total."), prompt("Add type hints to total.")) == []


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("No, the count must be above zero.", ["silent"]),
        ("Don't include empty lines, I fixed it by hand.", ["silent"]),
        ("No, cart.py was off by one.", ["silent"]),
        ("That was wrong.", ["silent"]),
        ("Never commit to main.", ["silent", "verbal"]),
    ],
)
@pytest.mark.parametrize("order", ["edit first", "prompt first", "inferred"])
def test_an_edit_that_is_also_explained_counts_once(driver, text, sources, order):
    save = read(FIXED) if order == "inferred" else edit("user", CART, FIXED)
    driver.send(write(), *([save, prompt(text)] if order == "edit first" else [prompt(text), save]))
    assert sorted(correction["source"] for correction in standing(driver)) == sources


def test_a_prompt_does_not_explain_an_old_edit(driver):
    driver.send(write(), edit("user", CART, FIXED), prompt(), bash("ls"), prompt("No, the count is wrong."))
    assert len(standing(driver)) == 2


def test_a_prompt_does_not_explain_a_fix_of_its_own_answer(driver):
    driver.send(prompt("No, skip items by their count."), write(), edit("user", CART, FIXED))
    assert len(standing(driver)) == 2


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Don't hardcode {}, read it from the environment", "Zq8vT3mK9x" + "Wp2LrB7nYc"),
        ("No, log in with admin / {} instead", "Tr0ub4dor" + "&3x"),
        ("Wrong key. It should be {}.", "9f86d081884c7d65" + "9a2feaa0c55ad015"),
    ],
)
def test_a_secret_typed_without_a_name_is_masked(driver, text, secret):
    (correction,) = driver.send(write(), prompt(text.format(secret)))
    assert correction["user_content"] == text.format("REDACTED") and secret not in str(correction)


def test_names_and_versions_are_not_taken_for_passwords(driver):
    text = "No, hash the password with argon2id from libsodium@1.0.18, in toBase64Url."
    assert driver.send(write(), prompt(text))[0]["user_content"] == text
