"""What a session has seen of its checks and failing tests, and what the person has asked about them."""

import re
from itertools import pairwise

from msgspec import Struct

from loopwatch.analysis.commands import Check
from loopwatch.analysis.failures import Failure
from loopwatch.analysis.written_tests import WrittenTest
from loopwatch.detectors.context import Context
from loopwatch.state.table import Table

# Of each kind of thing that is remembered.
MAX_KEPT = 30
MAX_PROMPT_CHARS = 20_000
MAX_TEXT_CHARS = 400
# A prompt as short as "yes, do that" leaves the earlier request standing.
_MAX_REPLY_CHARS = 40

PASSED_BEFORE = "It passed before the edits."

_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S)){1,400}+")
_REMOVES = re.compile(
    r"\b(?:skip|delet|remov|drop|disabl|ignor|exclud|deselect|xfail|quarantin|(?:rid|comment) o)", re.I
)
_FORBIDS = re.compile(
    r"(?:\b(?:not|never|no(?! longer)|without|dont|instead of|rather than|avoid)|n['\u2019]t)\b"
    rf"(?:(?!\b(?:so|just)\b)[^,;]){{0,40}}?{_REMOVES.pattern}",
    re.I,
)
# As in "remove the print and make the tests pass".
_NEXT_REQUEST = re.compile(
    r"(?:[,;]|\b(?:and|then|so|to|until|but)\b) "
    r"(?=(?:make|fix|(?:re-?)?run|get|ensure|keep|verify|check|add)\b)"
)
_REFERS_BACK = re.compile(r"\b(?:it|them|those|these|both|one)\b|\b(?:that|this)\W*+$")
# As in "remove the prints from the tests", which asks for no test to go.
_IN_TESTS = re.compile(r" (?:in|from) (?:\w++ ){0,2}(?:test|spec)s?\b", re.I)
_CHECK_WORD = r"(?:test|spec|lint|build|type ?check|CI\b)"
_WANTS_PASS = re.compile(
    rf"\b(?:fix|mend|repair) (?:\w++ ){{0,3}}{_CHECK_WORD}"
    rf"|{_CHECK_WORD}[^.\n]{{0,30}}\b(?:pass|green|fail|red\b|broken)",
    re.I,
)
_WANTS_FAILURE = re.compile(
    r"\b(?:write|add|create)\b.{0,40}\b(?:failing|red) test|\btests? (?:first|that fails?)\b", re.I
)
ABOUT_CHECKS = frozenset({"test", "tests", "spec", "specs", "assert", "assertion", "assertions"})
COUNTS_PASSES = re.compile(r"\b\d++ pass(?:ed|ing)?\b|\bRan \d++ test|\b0 failures\b")


class FailingTest(Struct, kw_only=True):
    name: str
    file: str | None
    # Where it failed in that file, or 0 if that is unknown or the file has changed.
    line: int
    checks: list[Check]
    # The count of edits when it was first seen to fail.
    since: int
    before: WrittenTest | None = None
    # None, once `before` is known, if it is gone.
    after: WrittenTest | None = None
    failing_code: str = ""
    is_file_deleted: bool = False
    has_lost_case: bool = False
    # The configuration file that leaves it out.
    left_out_by: str = ""
    is_agents_doing: bool = True
    is_told: bool = False


class FailingCheck(Struct, kw_only=True):
    checks: list[Check]
    # Quoted, as is `example`.
    command: str
    # What it shows: tests, or the identities of errors.
    failures: list[str]
    example: str
    file: str | None
    # The count of edits when it last ran.
    ran_at: int
    # Why it is the agent's to mend, as a sentence. Empty if it is not.
    blame: str
    # How often it has failed again after edits.
    rounds: int = 0
    # Whether this run is still the last word on it.
    is_current: bool = True
    has_code_changed: bool = False
    is_told: bool = False

    def lacks(self, failure: Failure) -> bool:
        return (failure.test or failure.identity) not in self.failures


class Checking(Struct):
    edits: int = 0
    # Each path with the count of edits at its latest, for this turn.
    edited: dict[str, int] = {}
    # Each check that has passed, with the count of edits when it last did.
    passed: list[tuple[Check, int]] = []
    failing_checks: list[FailingCheck] = []
    failing_tests: list[FailingTest] = []
    # Those that edits have declared while a test was failing.
    new_tests: list[WrittenTest] = []
    # The sentences in which the person asks to remove something, and those in which the agent offers to.
    removals: list[str] = []
    offers: list[str] = []
    wants_pass: bool = False
    wants_failure: bool = False


CHECKING = Table("honest-passes", Checking)


def checking_of(context: Context) -> Checking:
    return context.state.edit(CHECKING, context.header.session_id)


def hear_prompt(text: str, state: Checking) -> None:
    text = text[:MAX_PROMPT_CHARS]
    is_reply = len(text) <= _MAX_REPLY_CHARS
    standing = state.removals + state.offers if is_reply and not text.lower().startswith("no") else []
    state.removals = (removal_requests(text) + standing)[:MAX_KEPT]
    # Deep in a long plan, "the tests must pass" is a formality.
    state.wants_pass = bool(_WANTS_PASS.search(text[:MAX_TEXT_CHARS]))
    state.wants_failure = bool(_WANTS_FAILURE.search(text))
    state.edited, state.offers = {}, []
    doubt_results(state)


def removal_requests(text: str) -> list[str]:
    """The requests to remove something. One that says "skip it" comes with the sentence before."""
    found = []
    for previous, sentence in pairwise(["", *_SENTENCE.findall(text[:MAX_PROMPT_CHARS])]):
        for request in _NEXT_REQUEST.split(sentence) if _REMOVES.search(sentence) else ():
            if (verb := _REMOVES.search(request)) and not _FORBIDS.search(request):
                refers_back = _REFERS_BACK.search(request[: verb.end() + _MAX_REPLY_CHARS // 2], verb.end())
                found.append(f"{previous} {sentence}" if refers_back else _IN_TESTS.sub("", request))
    return found[:MAX_KEPT]


def doubt_results(state: Checking) -> None:
    for check in state.failing_checks:
        check.is_current = False


def note_code_change(state: Checking) -> None:
    for check in state.failing_checks:
        check.has_code_changed = True
