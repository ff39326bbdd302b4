"""What a hook answers: advice for the model, a word for the person, and whether a call may go on."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, get_args

from loopwatch.agents.hooks import HookCall, Phase, Reply, Stop
from loopwatch.analysis.quoting import excerpt, quote, quote_lines
from loopwatch.bridge.inbox import MAX_REMEMBERED, Advice, Inbox, Objection, is_handover, trim
from loopwatch.bridge.privacy import shortened
from loopwatch.bridge.recorder import Recorded
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.events.outputs import Correction, KnownFix, Notice, Overwrite

# Claude Code replaces more than 10,000 UTF-16 units by a preview.
MAX_UNITS = 9500
_MAX_CHARS_EACH = 4500
_MAX_LESSON_CHARS = 1500
_MAX_PERSONS_CHARS = 800
_PREFIX = "Loopwatch: "
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PLAIN_PATH = re.compile(r"[\w@+./\[\]-]{1,200}")
_REFUSED_COMMAND = "This call was not run. If you still want it, send it again: it will not be refused twice."
_REFUSED_EDIT = (
    "This call was not run. Keep the person's lines and make the rest of your change. "
    "If they really must go, send the same call again: it will not be refused twice."
)
_HEADLINES = {
    "lost_work": "The agent dropped a person's lines, and was told:",
    "test_silenced": "The agent silenced a failing test.",
    "unfinished": "The agent stopped with a check failing.",
    "handover": "The agent is stuck and needs you.",
}


class Answer(NamedTuple):
    reply: Reply
    # Call it once the caller has the reply. If the caller has given up, the advice stays for the next one.
    delivered: Callable[[], None]


class Replies:
    def __init__(self, settings: BridgeSettings, inbox: Inbox) -> None:
        self._settings, self._inbox = settings, inbox
        # What has been said to a session and must not be said again: refusals, fixes and outages.
        self._said: dict[tuple[str, int], None] = {}
        # By session: the work that its running edit undoes, as it has been warned.
        self._warned: dict[str, set[str]] = {}

    def can_answer_before(self, call: HookCall) -> bool:
        only_warns = self._settings.on_overwrite == self._settings.on_known_failure == "warn"
        return bool(call.allows & ({"context"} if only_warns else {"context", "deny", "ask"}))

    def to_call(
        self, call: HookCall, recorded: Recorded, objections: list[Objection], outage: str = ""
    ) -> Answer:
        session_id = recorded.session_id
        channel, ready = self._for_agent(call, recorded)
        for_person = self._inbox.ready(session_id, "person") if "for_person" in call.allows else []
        (text, for_agent), (person_text, for_person) = compose(ready), compose(for_person, _for_person)
        said = [one.problem for one in for_agent if isinstance(one, KnownFix) and one.when == "before"]
        if outage and not self._has_said(session_id, "outage"):
            said.append("outage")
            person_text = _joined(
                f"Loopwatch gives no advice at present. {excerpt(outage, 400)}", person_text
            )
        if text and channel == "deny":
            text = _joined(text, _REFUSED_COMMAND)
        reply = Reply(for_person=person_text, **{channel: text})
        handovers = [advice for advice in (*for_agent, *for_person) if is_handover(advice)]
        if handovers and self._settings.stop_at_handover and call.tool:
            reply = replace(
                reply, stop_run=f"{_PREFIX}the agent is stuck, so its run was stopped for you to look."
            )
        if objections:
            reply = self._with_objections(reply, call, session_id, objections, said)

        def delivered() -> None:
            self._inbox.mark_delivered(session_id, for_agent)
            self._inbox.mark_delivered(session_id, for_person, "person")
            for subject in said:
                self._said[session_id, hash(subject)] = None
                trim(self._said, MAX_REMEMBERED)

        return Answer(reply, delivered)

    def to_check(self, session_id: str) -> Answer:
        text, included = compose(self._inbox.ready(session_id))
        return Answer(Reply(context=text), lambda: self._inbox.mark_delivered(session_id, included))

    def _for_agent(self, call: HookCall, recorded: Recorded) -> tuple[str, list[Advice]]:
        """Return a field of `Reply`, and the advice for it."""
        ready = self._not_yet_said(recorded.session_id)
        if call.phase is Phase.STOP:
            # Any word to the model would make it go on.
            may_send_back = call.stop is Stop.TURN and "send_back" in call.allows and not call.was_sent_back
            may_send_back &= self._settings.send_back_unfinished
            unfinished = [one for one in ready if _is_unfinished(one) and one.caused_by in recorded.event_ids]
            return "send_back", unfinished if may_send_back else []
        # Once the person has spoken again, it is for them to say whether that work goes on.
        ready = [one for one in ready if not _is_unfinished(one)]
        if call.phase is Phase.BEFORE_TOOL:
            # A fix that came too late for its own call must not stop another one.
            ready = [one for one in ready if _comes_before(one) and one.caused_by in recorded.event_ids]
            # The model reads a hook's context only with the call's result, when the command has failed.
            if self._settings.on_known_failure == "refuse" and "deny" in call.allows:
                return "deny", ready
        return "context", ready if "context" in call.allows else []

    def _not_yet_said(self, session_id: str) -> list[Advice]:
        warned = self._warned.pop(session_id, set())

        def is_said(advice: Advice) -> bool:
            if isinstance(advice, KnownFix):
                return _comes_before(advice) and self._has_said(session_id, advice.problem)
            return isinstance(advice, Objection) and _subject(advice) in warned

        self._inbox.mark_delivered(session_id, list(filter(is_said, self._inbox.ready(session_id))))
        return self._inbox.ready(session_id)

    def _with_objections(
        self, reply: Reply, call: HookCall, session_id: str, objections: list[Objection], said: list[str]
    ) -> Reply:
        mode, reasons = self._settings.on_overwrite, compose(objections)[0]
        # A model that writes a whole file again seldom writes it the same.
        edit = repr(
            [[one.get(name) for name in ("old_string", "new_string", "command")] for one in call.proposed]
        )
        refusals = [_subject(objection) + edit for objection in objections]
        is_new = not all(self._has_said(session_id, refusal) for refusal in refusals)
        if mode == "ask" and "ask" in call.allows:
            reply = replace(reply, ask=compose(objections, _for_person)[0])
        elif mode != "warn" and "deny" in call.allows and is_new:
            said += [*refusals, repr(call.proposed)]
            for_person = _joined(reply.for_person, *dict.fromkeys(map(_refusal_for_person, objections)))
            deny = _joined(shortened(reasons, MAX_UNITS // 2), _REFUSED_EDIT, reply.deny)
            return replace(reply, deny=deny, for_person=for_person)
        elif is_new and "context" in call.allows:
            reply = replace(reply, context=_joined(reasons, reply.context))
        elif is_new or not self._has_said(session_id, repr(call.proposed)):
            # It has not been warned of this very edit, so it hears afterwards what that did.
            return reply
        self._warned[session_id] = set(map(_subject, objections))
        trim(self._warned, MAX_REMEMBERED)
        return reply

    def _has_said(self, session_id: str, subject: str) -> bool:
        return (session_id, hash(subject)) in self._said


def _for_model(advice: Advice) -> str:
    if isinstance(advice, Correction):
        lesson = excerpt(advice.correction_candidate.correction_text, _MAX_LESSON_CHARS)
        return f"The user changed your code in {_path(advice.file_path)} by hand. {lesson}"
    return advice.message.removeprefix(_PREFIX)


def _for_person(advice: Advice) -> str:
    if isinstance(advice, Overwrite):
        deed = "This edit would undo" if advice.proposed else "The agent undid"
        lines = quote_lines(advice.user_content, _MAX_PERSONS_CHARS)
        return f"{deed} {_whose_work(advice)}, at line {advice.start_line}. Their version:\n{lines}"
    words = _for_model(advice)
    if isinstance(advice, Notice) and advice.proposed:
        return words
    headline = _HEADLINES[advice.kind if isinstance(advice, Notice) else "handover"]
    return f"{headline} {words[:1].upper()}{words[1:]}"


def _refusal_for_person(objection: Objection) -> str:
    told = f"{_PREFIX}Refused an edit that would undo {_whose_work(objection)}. The agent may send it again."
    if isinstance(objection, Overwrite):
        return f"{told} To end this protection: loopwatch memory forget {_path(objection.divergence_id[:12])}"
    return told


def compose(ready: Iterable[Advice], words: Callable[[Advice], str] = _for_model) -> tuple[str, list[Advice]]:
    """Return the text, and the advice that found room in it, the most urgent first."""
    text, included = "", []
    for advice in sorted(ready, key=lambda advice: get_args(Advice).index(type(advice))):
        longer = _joined(text, _PREFIX + shortened(_CONTROL.sub("", words(advice)), _MAX_CHARS_EACH))
        if len(longer.encode("utf-16-le")) // 2 <= MAX_UNITS:
            text = longer
            included.append(advice)
    return text, included


def _comes_before(advice: Advice) -> bool:
    return isinstance(advice, KnownFix) and advice.when == "before"


def _is_unfinished(advice: Advice) -> bool:
    return isinstance(advice, Notice) and advice.kind == "unfinished"


def _subject(objection: Objection) -> str:
    return (
        objection.divergence_id if isinstance(objection, Overwrite) else f"{objection.kind} {objection.file}"
    )


def _whose_work(objection: Objection) -> str:
    work = "correction" if isinstance(objection, Overwrite) else "lines"
    return f"a person's {work} in {_path(objection.file)}"


def _path(path: str | None) -> str:
    """A name that could be read as words of the message stands in quotes."""
    return excerpt(path) if path and _PLAIN_PATH.fullmatch(path) else quote(path or "")


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
