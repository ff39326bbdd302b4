# ruff: noqa: RUF001
from pathlib import Path

import orjson
import pytest

from benchmarks.spoken import written_examples
from loopwatch.analysis import objections
from loopwatch.analysis.objections import is_objection, words_of
from tests.detectors.corrections.events import CART, FIXED, prompt, read, standing, write
from tests.driver import bash, edit

# None of these is among the examples that the model was trained on.
CORRECTIONS = {
    "behavior": """
        No, don't build a list there, use a generator.
        That\u2019s wrong, the offset starts at zero.
        Please don't log the whole request
        Stop renaming my variables.
        Revert that, it broke the checkout.
        You forgot the timeout.
        it is still failing on empty carts
        why did you remove the index?
        ValueError: invalid literal for int() with base 10
    """,
    "rule": """
        Always close the connection.
        From now on, squash before merging.
        We don't use moment in this repo.
        I already told you to use uv.
    """,
    "preference": """
        I prefer guard clauses.
        Use pathlib instead of os.path.
        Can you use fetch instead of axios?
    """,
}
OTHERS = """
    Please add a note to the changelog.
    Now add coupons.
    What does this return for an empty cart?
    No, that's good, thanks.
    Nope, all fine now.
    Don't forget to update the docs.
    Add a flag so that it never sleeps.
    Show an error if the code is wrong.
    Run the linter again.
    /review don't skip anything
    Implement the following plan: the total is still wrong, so undo the rounding.
    ```# never call this twice``` what does this comment mean
    请再添加一个导出功能
    次はテストを追加してください
    테스트를 추가해 주세요
    Ahora agrega una prueba para el carrito.
    No hay problema, sigue.
    Nein, danke, das ist alles.
    Non, merci, c'est parfait.
    Нет, спасибо, всё хорошо.
    不要忘记更新文档
    Jangan lupa tambahkan tes.
    No, está bien así.
    ok let's get back to trunk
"""
OTHER_LANGUAGES = """
    还是报错，和刚才一样
    まだエラーが出ます
    여전히 안 돼요
    Sigue sin funcionar.
    Não, use um dicionário.
    Ça ne marche toujours pas.
    Nein, nimm lieber eine Liste.
    Non usare variabili globali.
    Я же просил не трогать тесты.
    Hâlâ çalışmıyor.
    Vẫn bị lỗi.
    Masih error.
    Het werkt nog steeds niet.
    Nadal nie działa.
    Досі не працює.
    यह गलत है
    هذا غير صحيح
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


@pytest.mark.parametrize("text", each(OTHER_LANGUAGES))
def test_a_correction_in_another_language(driver, text):
    assert len(driver.send(write(), prompt(text))) == 1


def test_what_came_before_decides(driver):
    asks = {"tool": "Stop", "text": "Done. Shall I add the other currencies too?"}
    assert driver.send(bash("ls"), asks, prompt("no, only euros")) == []
    assert driver.send(bash("ls"), prompt("we have a cron job for backups")) == []
    assert len(driver.send(write(), prompt("we have a cron job for backups", after="rejection"))) == 1


def test_the_model_fits_its_written_examples_and_knows_no_other_words():
    examples = written_examples()
    assert sum(is_objection(x.text, x.situation) == x.is_correction for x in examples) > 0.97 * len(examples)
    weights = orjson.loads((Path(objections.__file__).parent / objections.WEIGHTS_FILE).read_bytes())
    words = {feature for feature in weights if feature.isalpha() and feature.islower()} - {"bias"}
    assert words <= {word for x in examples for word in words_of(x.text)} | set(objections.CLASS_OF)


@pytest.mark.parametrize(
    "text",
    [
        "It still fails on empty carts.",
        "Undo that.",
        "Don't push yet.",
        "Don't commit it.",
        "Use 5 instead of 3 for now.",
        'Instead of "Order sent" use "Your order is on its way".',
        "I don't like that name, any other ideas?",
        "That's wrong, the helper is defined but never called.",
    ],
)
def test_a_complaint_about_one_task_teaches_nothing(driver, text):
    assert [correction["rules"] for correction in driver.send(write(), prompt(text))] == [[]]


def test_a_prompt_that_is_sent_again_teaches_once(driver):
    said = prompt("Use pathlib instead of os.path.")
    assert [len(x["rules"]) for x in driver.send(write(), said, said, write(FIXED), said)] == [1, 0, 1]


def test_a_chore_after_each_task_is_no_repeat(driver):
    for task in ("Add refunds.", "Add coupons."):
        assert driver.send(prompt(task), write(), prompt("Update the changelog entry"), write()) == []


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
