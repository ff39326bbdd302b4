"""`edit_rejected`: edits that the agent's tools do not accept, and why they do not."""

import re
from itertools import pairwise, takewhile

from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from loopwatch.analysis.lines import Hunk, diff_lines, split_lines
from loopwatch.analysis.quoting import excerpt, quote
from loopwatch.detectors.stuck.activity import Call, FileEdits, Refusal, checksums
from loopwatch.detectors.stuck.advice import Diagnosis, Situation, Words, quote_exactly, span
from loopwatch.detectors.stuck.command_history import open_failures
from loopwatch.detectors.stuck.loops import MAX_EVIDENCE, start_loop
from loopwatch.detectors.workspace.files import file_content
from loopwatch.languages import language_of

_WORDS = Words(
    "{count} edits have been refused{where}. The latest refusal",
    "reread_file",
    "The edits may not fit the file as it is now, or it may already hold the change. "
    "Its current content would show which.",
)

_TABS = (
    "The old text is indented with tabs. A listing that puts a tab after each line number makes those easy "
    "to miscount. An old text of one line, without its indentation, would not depend on them."
)

_OPENING_CHARS = 300
_MAX_COMPARED_LINES = 200
_MAX_LINE_CHARS = 300
_MAX_NEIGHBOURS = 3
_MAX_TIES = 20
_SHOWN_LINES = 6
# A shorter text may stand anywhere by chance.
_TELLING_CHARS = 20
_DECLINED = re.compile(
    r"user (?:doesn't want|rejected|declined|denied)|(?:rejected|denied|cancell?ed) by (?:the )?user"
    r"|\bloopwatch: "
)
_NAMED_LINE = re.compile(r"\blines? (\d{1,9})\b")
_UNPARSED = re.compile(r"syntax ?error|indentationerror|does not parse|parse error")
_UNMATCHED = re.compile(r"not found|not find|not appear|no match|not match|0 occurrences")
# A misused tool, in any agent's words. The change itself may be right, so a slip is no attempt.
_SLIPS = {
    "unread": (r"not been read|modified since|read (?:it|the file) (?:first|again)", ""),
    "exists": (
        r"(?:already|file) exists|cannot overwrite",
        "This tool does not write over a file. Replacing text in it, or removing it first, would work.",
    ),
    "incomplete": (
        r"is required|required (?:param|arg|prop)|missing (?:param|arg)|^usage:|no file open",
        "The call is incomplete, so the file was never looked at. If its text is long, it may have been cut "
        "off, and smaller edits would fit.",
    ),
    "unchanged": (
        r"must be different|are (?:exactly )?the same|are identical|no changes to make",
        "The old and the new text of the call are equal, so the change that was meant is missing from it.",
    ),
    "ambiguous": (
        r"multiple occurrences|found (?:[2-9]|\d\d++) (?:match|occurrence)|not unique",
        "The text is there more than once, so only a neighbouring line can single one out.",
    ),
    "path": (
        r"absolute path|is a directory|no such file|does not exist",
        "The path is at fault, not the text.",
    ),
}


def observe(error: str, call: Call) -> None:
    opening = error[:_OPENING_CHARS].lower()
    if _DECLINED.search(opening):
        return
    activity, needed = call.activity, call.settings.edit_rejected_after
    path, file = call.edits_of(call.event.path)
    named = _NAMED_LINE.search(opening)
    # A refusal may quote the text that it did not find, which may hold any words.
    words = f"{opening.partition(chr(10))[0]} {error[-100:].rpartition(chr(10))[2].lower()}"
    slips = (slip for slip, (pattern, _) in _SLIPS.items() if re.search(pattern, words))
    slip = "" if _UNMATCHED.search(words) else next(slips, "")
    refusal = call.sighting(excerpt(error), slip, int(named[1]) if named else None)
    file.refusals = call.with_latest(refusal, file.refusals, needed)
    refusals = [other for other in file.refusals if other.error == refusal.error]
    if not slip:
        activity.refusals = [*activity.refusals, Refusal(activity.calls, refusal, path=path)][
            -max(needed, MAX_EVIDENCE) :
        ]
        file.refused_at = [*(at for at in file.refused_at if at > activity.checked_at), activity.calls][
            -2 * needed :
        ]
    unadvised = (tracked for tracked in open_failures(call).open if not tracked.loop)
    failures = [f for f in unadvised if call.is_recent(f.seen_s) and activity.is_lately(f.seen_at)]
    is_persistent = not slip and len(file.refused_at) == 2 * needed
    if slip == "unread" and len(refusals) < MAX_EVIDENCE:
        # Edits that were sent together are all refused for this, and the refusal says what to do.
        return
    if len(refusals) < needed and not is_persistent:
        # Failed repairs and then refused ones are one run of failed attempts, which is long enough sooner.
        repeated = next((tracked for tracked in failures if len(tracked.sightings) > 1), None)
        since = repeated.started_at if repeated and not slip else activity.calls
        later = (each for each in activity.refusals if each.at > since)
        refusals = [each.sighting for each in later if each.path == path or not each.is_mended]
        if len(refusals) < max(2, needed - 1):
            return
    loop = start_loop("edit_rejected", _subject(path), refusals, call.settings.tolerance)
    loop.count = max(loop.count, 2 * needed * is_persistent)
    seen = Situation(_WORDS, refusals, path or None, refusal.line)
    call.report_unless_covered(
        loop, lambda: seen._replace(diagnosis=_diagnose(opening, slip, path, file, call))
    )
    if failures and activity.active_subject == loop.subject:
        # The failures that these edits are meant to mend are the same loop.
        for tracked in failures:
            open_failures(call, to_change=True).attach(tracked, loop.subject)


def observe_accepted(path: str, file: FileEdits, call: Call) -> None:
    """An accepted edit is the pass of this kind of loop, unless a failing check is part of it."""
    activity = call.activity
    for refusal in activity.refusals:
        refusal.is_mended |= file.refusals == [refusal.sighting]
    file.refusals = []
    if activity.loop_named(_subject(path)) or activity.loop_named(_subject("")):
        over = {_subject(path), _subject("")} - set(open_failures(call).awaited)
        call.end_in_pass(lambda loop: loop.subject in over)
        file.refused_at = []


def _subject(path: str) -> str:
    return f"refusals {path}"


def _diagnose(opening: str, slip: str, path: str, file: FileEdits, call: Call) -> Diagnosis | None:
    old, new = call.event.old_string or "", call.event.new_string or ""
    known = call.event.content_before or file_content(call.context.state, call.event.header.workspace, path)
    content = (known or "").replace("\r\n", "\n")
    if slip:
        text = _SLIPS[slip][1] + (_neighbours(old, content) if slip == "ambiguous" and old else "")
        return Diagnosis("misuse", text, "change_approach") if text else None
    if _UNPARSED.search(opening) and not _UNMATCHED.search(opening):
        return Diagnosis("unparsed", _unparsed(opening, new, path), "change_approach")
    text = ""
    if old and content and old not in content:
        text = _mismatch(old, new, content)
    elif old and not content:
        gone = (line for line in old.split("\n") if any(n in file.removed for n in checksums([line])))
        if len(line := max(gone, key=len, default="").strip()) > _TELLING_CHARS:
            text = f"The old text has the line {quote_exactly(line)}, which an earlier edit took out."
        elif pair := next((p for p in pairwise(old.split("\n")) if file.has_parted(p)), None):
            first, second = (quote_exactly(line.strip()) for line in pair)
            text = f"An earlier edit put lines between {first} and {second}, which the old text lacks."
        elif "\n\t" in old:
            text = _TABS
    return Diagnosis("mismatch", text, "reread_file") if text else None


def _unparsed(opening: str, new: str, path: str) -> str:
    language = language_of(path)
    text = "The edit found its place, but with the new text the file fails the editor's check"
    text += f" as {language.name}." if language else "."
    braced = sum(line.rstrip().endswith((";", "{", "}")) for line in new.split("\n"))
    if language and language.name == "python" and 3 * braced > new.strip().count("\n") + 1:
        return f"{text} The text looks like another language, which needs a file with that language's ending."
    if "indent" in opening:
        return f"{text} Each new line, the first too, needs the full indentation of its place in the file."
    return text


def _neighbours(old: str, content: str) -> str:
    sentences, line = "", 1
    for part in content.split(old, _MAX_NEIGHBOURS)[:-1]:
        line += part.count("\n")
        above = part.rpartition("\n")[0].rstrip().rpartition("\n")[2].strip()
        sentences += f" At line {line} it follows {quote(above, 100)}." if above else ""
        line += old.count("\n")
    return sentences


def _mismatch(old: str, new: str, content: str) -> str:
    """Say where the text nearest to the old one stands, and how it first differs."""
    if len(new.strip()) > _TELLING_CHARS and new not in old and (at := content.find(new)) >= 0:
        return f"The file already holds the new text, at line {content.count(chr(10), 0, at) + 1}."
    have, want = split_lines(content), split_lines(old)[:_MAX_COMPARED_LINES]
    start = _nearest(want, have)
    if start is None:
        return "Nothing in the file as last seen resembles the old text."
    top = max(0, start - len(want))
    near = have[top : start + 2 * len(want)]
    # The old text may begin and end in the middle of a line.
    for edge, fits in ((0, str.endswith), (-1, str.startswith)):
        want[edge] = next(
            (line for line in near if want[edge].strip() and fits(line, want[edge])), want[edge]
        )
    hunks = diff_lines(want, near)
    if len(hunks) == 1 and hunks[0].old_end - hunks[0].old_start == len(want):
        hunks = [Hunk(0, 1, start - top, start - top + 1)]
    for first, end, there, there_end in hunks:
        if first == end and first in (0, len(want)):
            continue
        # Lines of the file that only lead up to the text are no difference.
        there = max(there, there_end - end) if first == 0 else there
        wanted, found = (
            quote_exactly("".join(want[first : first + 1])),
            quote_exactly("".join(near[there:][:1])),
        )
        if first == end:
            how = f"has {found}, which the old text lacks."
        elif there == there_end:
            how = f"has no line {wanted} before {found}."
        else:
            how = f"has {found}, where the old text has {wanted}."
            if want[first].split() == near[there].split():
                how += f" {_spacing(near[there], want[first])}"
        at = top + there
        text = f"At line {at + 1} the file {how}"
        if len(want) == 1:
            return text
        shown = range(max(at - 1, 0), min(at + _SHOWN_LINES, len(have)))
        nearest = quote_exactly("\n".join(have[n] for n in shown))
        return f"{text} The nearest text, {span(shown.start + 1, shown.stop)}, is {nearest}."
    return ""


def _spacing(found: str, wanted: str) -> str:
    """Models count white space badly, so the difference is given in words."""
    theirs, ours = (line[: len(line) - len(line.lstrip())] for line in (found, wanted))
    if theirs == ours:
        return "Only the spacing differs."
    text = (
        "Only tabs and spaces differ." if ("\t" in theirs) != ("\t" in ours) else "Only the spacing differs."
    )
    return f"{text} The file indents it by {_in_words(theirs)}, and the old text by {_in_words(ours)}."


def _in_words(indent: str) -> str:
    counts = ((indent.count("\t"), "tab"), (indent.count(" "), "space"))
    return " and ".join(f"{n} {unit}{'s' * (n > 1)}" for n, unit in counts if n) or "nothing"


def _start_of_opening(want: list[str], stripped: list[str], places: dict[str, list[int]]) -> int | None:
    """The one place that begins as the old text does. Lines put in since may have moved the rest far away."""
    lines = [line.strip() for line in want]

    def agreeing_chars(start: int) -> int:
        pairs = zip(lines, stripped[start : start + len(lines)], strict=False)
        return sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    ranked = sorted(((agreeing_chars(at), at) for at in places.get(lines[0], [])), reverse=True)
    is_alone = len(ranked) == 1 or (len(ranked) > 1 and ranked[0][0] > ranked[1][0])
    return ranked[0][1] if is_alone and ranked[0][0] > _TELLING_CHARS else None


def _nearest(want: list[str], have: list[str]) -> int | None:
    """Return the index at which most of the wanted lines agree with the file's."""
    places: dict[str, list[int]] = {line.strip(): [] for line in want if line.strip()}
    stripped = [line.strip()[:_MAX_LINE_CHARS] for line in have]
    for index, line in enumerate(stripped):
        if line in places and len(places[line]) < _MAX_COMPARED_LINES:
            places[line].append(index)
    if (start := _start_of_opening(want, stripped, places)) is not None:
        return start
    # A line that stands once says more than one that stands everywhere.
    votes: dict[int, float] = {}
    for offset, line in enumerate(map(str.strip, want)):
        for index in places.get(line, []):
            votes[index - offset] = votes.get(index - offset, 0) + len(line) / len(places[line])
    if votes and max(votes.values()) >= 8:
        best = max(votes.values())
        ties = [max(0, start) for start, vote in votes.items() if vote == best][:_MAX_TIES]
        wanted = " ".join(map(str.strip, want))[:_MAX_LINE_CHARS]

        def likeness(start: int) -> float:
            there = " ".join(stripped[start : start + len(want) + _SHOWN_LINES])
            return LCSseq.similarity(wanted, there[: 2 * _MAX_LINE_CHARS])

        return max(ties, key=likeness)
    longest = max(want, key=len)
    similar = process.extractOne(
        longest.strip()[:_MAX_LINE_CHARS], stripped, scorer=fuzz.ratio, score_cutoff=70
    )
    return max(0, similar[2] - want.index(longest)) if similar else None
