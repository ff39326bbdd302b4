from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.secrets import mask_secrets, secret_values
from tests.analysis.secrets.samples import PASSWORD, TOKENS, key_block

PIECES = [
    *["password", "API_KEY", "token", "--pass", "Bearer ", "Cookie: ", "://", "mysql -p", " is ", "value: "],
    *["=", " = ", ":", ": ", '"', "'", "`", "\\", "\n", "\r\n", " ", ",", "(", ")", "@", "|", "İ", "\ud800"],
    *[PASSWORD, "123456", "word", TOKENS["github"], TOKENS["jwt"], *key_block()],
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@seeded
@given(texts)
def test_masking_twice_changes_nothing_more(text):
    masked = mask_secrets(text)
    assert mask_secrets(masked) == masked


@seeded
@given(texts)
def test_lines_keep_their_numbers(text):
    for known in ([], secret_values(text)):
        assert mask_secrets(text, known).count("\n") == text.count("\n")


@seeded
@given(texts, texts)
def test_no_surroundings_hide_a_secret(before, after):
    masked = mask_secrets(f'{before} {TOKENS["aws"]} x\nDB_PASSWORD = "other-value-77"\n{after}')
    assert TOKENS["aws"] not in masked
    assert "other-value-77" not in masked
