"""Evidence from how the code runs: the stack, what the failing line and the test use, and what that uses."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from loopwatch.analysis.causes.evidence import Evidence, Site
from loopwatch.analysis.causes.indirect import chosen_by, dropping_result, keys_in, renamed
from loopwatch.analysis.causes.navigation import Navigator, Use
from loopwatch.analysis.causes.symptoms import GIVES_VALUE, IDENTIFIER, feeding_lines
from loopwatch.analysis.causes.units import MAX_PLACE_LINES, SourceFile, Unit

_MAX_FOLLOWED = 40
_MAX_FILES = 30
# One test seldom runs more of a project than this.
_FULL_SHARE = 0.35
# With more units than this, shared words soon tell more than the calls do.
_SMALL_SIZE = 32
_KEPT_PER_CALL = 0.75
_MIN_SOURCE = 0.25
_MAX_SOURCES = 8
_MAX_SOURCE_DEPTH = 3
_MIN_REACH = 0.03
_MAX_SIBLING_TESTS = 150
_MAY_RETURN = re.compile(r"(?:return|while|try|with|else|except|catch|finally|match|switch)\b")
# In `for (let …)` and most other languages, each round has a variable of its own.
_SHARED_LOOP = re.compile(r"\s*for (?:\(var (.{1,80}?)(?: of | in | ?=)|([\w, ]{1,80}?) (?:in|:=) )")
_KEPT_CLOSURE = re.compile(
    r"(?:[=:]|\b(?:append|push|add)\((?:\w+,)?) ?(?:lambda\b|func(?:tion)? ?\(|\(?[\w, ]{0,80}\)? =>)"
    r"|^\s+def "
)
_IS_STUB = re.compile(r'(?:raise|throw|pass)\b|\.\.\.|""')


class _Way(NamedTuple):
    """The units through which the code of a test or a frame leads to another."""

    start: str
    names: tuple[str, ...]
    is_sure: bool = True

    def why(self, use: Use) -> str:
        names = [f"`{name}`" for name in self.names]
        through = " and ".join(names) if len(names) < 3 else f"{names[0]} and, further on, {names[-1]}"
        leads = "leads" if self.is_sure and use.likelihood > 0.5 else "may lead"
        return f"{self.start} {leads} to it through {through}"


class Flow:
    def __init__(self, navigator: Navigator, evidence: Evidence) -> None:
        self._navigator = navigator
        self._evidence = evidence
        # Where to go on from: how sure it is that the failing run gets there, and by which way.
        self._starts: list[tuple[float, Unit, _Way]] = []
        self._tested_types: set[str] = set()
        self._keys: set[str] = set()

    def add_stack(self, stack: Sequence[Site]) -> None:
        """`stack` holds the frames outside the tests, innermost first."""
        for depth, site in enumerate(stack):
            add, unit = self._evidence.add, site.unit
            why = (
                f"the stack passes through its line {site.line}" if depth else f"it fails at line {site.line}"
            )
            add(unit, "on_stack", 1, "", site.line)
            add(unit, "near_failure", 1 / (1 + depth), why)
            if depth < 2:
                line = f"line {site.line} of `{unit.name}`" if depth else "the failing line"
                self._add_line(site, line, "line", 1 / (1 + depth))
            self._starts.append((1 / (1 + depth / 2), unit, _Way("the failing code", (unit.full_name,))))

    def add_test(self, site: Site, has_failed_here: bool) -> None:
        """What few of the neighbouring tests use says more than what they all use."""
        if has_failed_here:
            self._add_line(site, "the test's failing line", "test_line", 1)
        siblings = [u for u in site.file.units if u.kind == "function"][:_MAX_SIBLING_TESTS]
        users = Counter(
            name
            for unit in siblings
            for name in set(IDENTIFIER.findall(site.file.code_of(unit.start_line, unit.end_line)))
        )
        code = site.file.code_of(site.unit.start_line, site.line) + "\n" + site.statement
        self._keys |= keys_in(site)
        uses = self._navigator.uses(site.unit, code)
        for line, old, new in renamed(site, code, self._navigator):
            self._evidence.add(line, "renames", 1, f"it exports `{old}` as `{new}`, which the test calls")
            meant = self._navigator.definitions(old, line)
            uses += [Use(unit, likelihood, True, True) for unit, likelihood in meant]
        for use in uses:
            unit = use.unit
            if unit.kind == "class":
                self._tested_types.add(unit.name)
            name = unit.name if unit.name in users else unit.owner or ""
            rarity = 1 - min(users[name] / (len(siblings) + 1), 1) ** 0.5
            self._evidence.add(unit, "test_uses", use.likelihood, _why("the test", use))
            self._evidence.add(unit, "few_tests_use", use.likelihood * rarity)
            self._add_use(use, "the test", 1)
            way = _Way("the test", (unit.full_name,), use.likelihood > 0.5)
            self._starts.append((use.likelihood * (0.4 + 0.6 * rarity), unit, way))

    def follow(self) -> float:
        """Go from the starts through what each uses, the surest way first.

        Return how fully that has covered the codebase, from 0 to 1. It is high only in a small one.
        """
        queue = [(-reach, order, unit, way) for order, (reach, unit, way) in enumerate(self._starts)]
        heapq.heapify(queue)
        followed: set[Unit] = set()
        paths: set[str] = set()
        order = len(queue)
        while queue and len(followed) < _MAX_FOLLOWED and len(paths) < _MAX_FILES:
            negative, _, user, way = heapq.heappop(queue)
            if user in followed:
                continue
            followed.add(user)
            self._evidence.add(user, "reach", -negative)
            if late := _late_closure(self._navigator.file(user.path), user):
                why = f"it keeps a closure over the loop variable `{late[0]}`, which later rounds may change"
                self._evidence.add(user, "late_closure", (-negative) ** 0.5, why, late[1])
            for decorator, line in dropping_result(user, self._navigator):
                why = f"it wraps `{user.full_name}`, and does not return its result"
                self._evidence.add(decorator, "drops_result", 1, why, line)
            for unit in chosen_by(self._keys, user, self._navigator) if self._keys else ():
                self._evidence.add(unit, "keyed", 1, "it is registered under a key that the test uses")
                onward = way._replace(names=(*way.names, unit.full_name), is_sure=False)
                heapq.heappush(queue, (negative, order := order + 1, unit, onward))
            for use in self._with_overrides(self._navigator.uses_in(user)):
                reach = -negative * use.likelihood * self._kept(user)
                if reach > _MIN_REACH:
                    self._evidence.add(use.unit, "reach", reach, way.why(use))
                    self._add_use(use, f"`{user.full_name}`", reach)
                    paths.add(use.unit.path)
                    onward = _Way(
                        way.start, (*way.names, use.unit.full_name), way.is_sure and use.likelihood > 0.5
                    )
                    heapq.heappush(queue, (-reach, order := order + 1, use.unit, onward))
        size = self._navigator.codebase.size
        return (min(len(followed) / (_FULL_SHARE * size + 1), 1) * min(_SMALL_SIZE / (size + 1), 1)) ** 2

    def _with_overrides(self, uses: list[Use]) -> Iterator[Use]:
        """A method that is called on a base type runs in the type that the test has made."""
        for use in uses:
            yield use
            is_method = self._tested_types and use.unit.owner and use.is_call
            if is_method and not self._navigator.file(use.unit.path).sets_up(use.unit):
                for address in self._navigator.named_near(use.unit.name, use.unit.path):
                    if address.owner in self._tested_types and address.owner != use.unit.owner:
                        yield use._replace(unit=self._navigator.unit(address), likelihood=0.5)

    def _add_line(self, site: Site, line: str, kind: str, strength: float) -> None:
        is_unset = site.symptoms.about_unset
        direct = {use.unit for use in self._navigator.uses(site.unit, site.statement)}
        for use in self._navigator.uses(site.unit, site.guard + site.statement):
            user = line if use.unit in direct else f"the condition above {line}"
            self._evidence.add(use.unit, f"{kind}_uses", strength * use.likelihood, _why(user, use))
            self._add_source(use.unit, strength * use.likelihood)
            self._add_use(use, user, strength, is_unset)
            if use.unit.kind == "value" and not site.unit.is_test:
                self._evidence.add(use.unit, "line_reads", strength * use.likelihood)
        for variable, code in feeding_lines(
            site.file.code_lines, site.unit.start_line, site.line, site.guard
        ):
            # In `Form([Field()])`, only the first call sets up the variable.
            outer = "".join(code.partition("(")[:2])
            for use in self._navigator.uses(site.unit, code):
                if use.is_call:
                    goes = "goes" if use.likelihood > 0.5 else "may go"
                    sets_up = self._navigator.file(use.unit.path).sets_up(use.unit) and use.likelihood > 0.5
                    gives = "it sets up" if sets_up else f"its result {goes} into"
                    if sets_up and all(use.unit != u.unit for u in self._navigator.uses(site.unit, outer)):
                        gives = "it sets up a part of"
                    why = f"{gives} `{variable}`, which {line} uses"
                    self._evidence.add(use.unit, f"{kind}_fed_by", strength * use.likelihood, why)
                    self._add_use(use, f"`{site.unit.name}`", strength, is_unset)
                    self._add_source(use.unit, strength * use.likelihood * _KEPT_PER_CALL)

    def _add_source(self, unit: Unit, strength: float, depth: int = 0) -> None:
        """The wrong value on the failing line was made by this unit, or by one whose result it uses."""
        is_known = strength <= max(self._evidence.strength(unit, "makes_value"), _MIN_SOURCE)
        if is_known or self._navigator.file(unit.path).sets_up(unit):
            return
        self._evidence.add(unit, "makes_value", strength)
        for use in self._navigator.uses_in(unit)[:_MAX_SOURCES] if depth < _MAX_SOURCE_DEPTH else ():
            if use.wants_result:
                self._add_source(use.unit, strength * use.likelihood * self._kept(unit), depth + 1)

    def _kept(self, user: Unit) -> float:
        """The less a unit does itself, the more of the suspicion passes to what it uses."""
        return 1 if user.is_test else 1 - (1 - _KEPT_PER_CALL) * min(self._navigator.work_in(user) / 4, 1)

    def _add_use(self, use: Use, user: str, reach: float, is_unset: bool = False) -> None:
        if not use.wants_result or use.unit.kind != "function":
            return
        if is_unset:
            self._evidence.add(use.unit, "may_give_nothing", reach * use.likelihood)
        if use.likelihood > 0.2 and (how := _missing_return(self._navigator.file(use.unit.path), use.unit)):
            kind, fact = how
            why = f"{user} {'uses' if use.likelihood > 0.5 else 'may use'} its result, and {fact}"
            self._evidence.add(
                use.unit, kind, reach**0.5 * min(2 * use.likelihood, 1), why, use.unit.end_line
            )


def _it(use: Use) -> str:
    return "it" if use.likelihood > 0.5 else "something of this name"


def _why(user: str, use: Use) -> str:
    return f"{user} {'calls' if use.is_call and use.unit.kind == 'function' else 'uses'} {_it(use)}"


def _late_closure(file: SourceFile, unit: Unit) -> tuple[str, int] | None:
    """Return a loop's variable that a closure reads after its round has ended, and the closure's line."""
    if file.language.family not in ("python", "javascript", "go"):
        return None
    lines = [code[:400] for code in file.code_lines[unit.start_line - 1 : unit.end_line][:MAX_PLACE_LINES]]
    for start, heading in enumerate(lines):
        if loop := _SHARED_LOOP.match(heading):
            body = _block(lines, start)
            for offset, code in enumerate(body):
                if (kept := _KEPT_CLOSURE.search(code)) and not code[: kept.start()].endswith("key"):
                    used = IDENTIFIER.findall(" ".join([code[kept.end() :], *_block(body, offset)]))
                    for name in IDENTIFIER.findall(loop[1] or loop[2]):
                        is_copied = re.search(rf"(?<![<>=!])= ?{re.escape(name)}\b(?![.(])", "\n".join(body))
                        if name != "_" and name in used and not is_copied:
                            return name, unit.start_line + start + 1 + offset
    return None


def _block(lines: list[str], heading: int) -> list[str]:
    margin = len(lines[heading]) - len(lines[heading].lstrip())
    return list(takewhile(lambda line: not line[: margin + 1].strip(), lines[heading + 1 :]))


def _missing_return(file: SourceFile, unit: Unit) -> tuple[str, str] | None:
    """Most compilers ask for a `return` themselves. Those of C, and languages with no compiler, do not."""
    if file.language.family not in ("python", "javascript", "php", "c") or file.sets_up(unit):
        return None
    lines = [line for line in file.code_lines[unit.start_line - 1 : unit.end_line] if line.strip(" \t})];")]
    margins = [(len(line) - len(line.lstrip()), line.lstrip(" \t}")) for line in lines]
    body = min((margin for margin, _ in margins if margin > margins[0][0]), default=None)
    # A line that begins with a closing bracket only ends a statement.
    statements = [
        text for margin, text in margins if margin == body and not text.startswith((")", "]", ",", "."))
    ]
    last = statements[-1] if statements else "pass"
    code = "\n".join(lines)
    # An arrow function with no braces gives its expression.
    if "yield" in code or _IS_STUB.match(last) or ("=>" in code and not re.search(r"[)>] ?\{", code)):
        return None
    if not GIVES_VALUE.search(code):
        return "returns_nothing", "it has no `return` with a value"
    return None if _MAY_RETURN.match(last) else ("may_return_nothing", "its last statement is no `return`")
