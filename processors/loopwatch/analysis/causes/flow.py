"""Evidence from how the code runs: the stack, what the failing line and the test use, and what that uses."""

import heapq
import re
from collections import Counter
from collections.abc import Sequence

from loopwatch.analysis.causes.evidence import Evidence, Site
from loopwatch.analysis.causes.navigation import Navigator, Use
from loopwatch.analysis.causes.symptoms import IDENTIFIER, feeding_lines
from loopwatch.analysis.causes.units import SourceFile, Unit
from loopwatch.languages import IDIOMS, words

_MAX_FOLLOWED = 60
_MAX_FILES = 30
_KEPT_PER_CALL = 0.75
_MIN_REACH = 0.03
_MAX_SIBLING_TESTS = 150
_RAISES = words(IDIOMS.raises)
_GIVES_VALUE = re.compile(r"\breturn +[^\s;}]")
_MAY_RETURN = re.compile(r"(?:return|while|try|with|else|except|catch|finally|match|switch)\b")
_IS_STUB = re.compile(r'(?:raise|throw|pass)\b|\.\.\.|""')


class Flow:
    def __init__(self, navigator: Navigator, evidence: Evidence) -> None:
        self._navigator = navigator
        self._evidence = evidence
        # Where to go on from: how sure it is that the failing run gets there, and by which way.
        self._starts: list[tuple[float, Unit, str]] = []

    def add_stack(self, stack: Sequence[Site]) -> None:
        """`stack` holds the frames outside the tests, innermost first."""
        for depth, site in enumerate(stack):
            add, unit = self._evidence.add, site.unit
            why = (
                f"the stack passes through its line {site.line}" if depth else f"it fails at line {site.line}"
            )
            add(unit, "on_stack", 1, "", site.line)
            add(unit, "near_failure", 1 / (1 + depth), why)
            if not depth and not _RAISES.isdisjoint(IDENTIFIER.findall(site.statement)):
                add(unit, "raises", 1)
            if depth < 2:
                line = f"line {site.line} of `{unit.name}`" if depth else "the failing line"
                self._add_line(site, line, "line", 1 / (1 + depth))
            self._starts.append((1 / (1 + depth / 2), unit, f"`{unit.name}`"))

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
        for use in self._navigator.uses(site.unit, code):
            unit = use.unit
            name = unit.name if unit.name in users else unit.owner or ""
            rarity = 1 - min(users[name] / (len(siblings) + 1), 1) ** 0.5
            self._evidence.add(unit, "test_uses", use.likelihood, _why("the test", use))
            self._evidence.add(unit, "few_tests_use", use.likelihood * rarity, _why("the test", use))
            self._add_use(use, "the test", 1)
            self._starts.append((use.likelihood * (0.4 + 0.6 * rarity), unit, f"`{unit.name}`"))

    def follow(self) -> None:
        """Go from the starts through what each uses, the surest way first."""
        queue = [(-reach, order, unit) for order, (reach, unit, _) in enumerate(self._starts)]
        heapq.heapify(queue)
        followed: set[Unit] = set()
        paths: set[str] = set()
        order = len(queue)
        while queue and len(followed) < _MAX_FOLLOWED and len(paths) < _MAX_FILES:
            negative, _, user = heapq.heappop(queue)
            if user in followed:
                continue
            followed.add(user)
            self._evidence.add(user, "reach", -negative)
            for use in self._navigator.uses_in(user):
                reach = -negative * use.likelihood * (1 if user.is_test else _KEPT_PER_CALL)
                if reach > _MIN_REACH:
                    self._evidence.add(use.unit, "reach", reach, _why(f"`{user.full_name}`", use))
                    self._add_use(use, f"`{user.full_name}`", reach)
                    paths.add(use.unit.path)
                    heapq.heappush(queue, (-reach, order := order + 1, use.unit))

    def _add_line(self, site: Site, line: str, kind: str, strength: float) -> None:
        is_unset = site.symptoms.about_unset
        for use in self._navigator.uses(site.unit, site.statement):
            self._evidence.add(use.unit, f"{kind}_uses", strength * use.likelihood, _why(line, use))
            self._add_use(use, line, strength, is_unset)
            if use.unit.kind == "value" and not site.unit.is_test:
                self._evidence.add(use.unit, "line_reads", strength * use.likelihood)
        for variable, code in feeding_lines(site.file.code_lines, site.unit.start_line, site.line):
            for use in self._navigator.uses(site.unit, code):
                if use.is_call:
                    goes = "goes" if use.likelihood > 0.5 else "may go"
                    why = f"its result {goes} into `{variable}`, which {line} uses"
                    self._evidence.add(use.unit, f"{kind}_fed_by", strength * use.likelihood, why)
                    self._add_use(use, f"`{site.unit.name}`", strength, is_unset)

    def _add_use(self, use: Use, user: str, reach: float, is_unset: bool = False) -> None:
        if not use.wants_result or use.unit.kind != "function":
            return
        if is_unset:
            self._evidence.add(use.unit, "may_give_nothing", reach * use.likelihood)
        if use.likelihood > 0.2 and (how := _missing_return(self._navigator.file(use.unit.path), use.unit)):
            kind, fact = how
            why = f"{user} {'uses' if use.likelihood > 0.5 else 'may use'} its result, and {fact}"
            self._evidence.add(use.unit, kind, reach**0.5 * min(2 * use.likelihood, 1), why)


def _it(use: Use) -> str:
    return "it" if use.likelihood > 0.5 else "something of this name"


def _why(user: str, use: Use) -> str:
    return f"{user} {'calls' if use.is_call and use.unit.kind == 'function' else 'uses'} {_it(use)}"


def _missing_return(file: SourceFile, unit: Unit) -> tuple[str, str] | None:
    """Where members need no declaration, no compiler asks for a `return` either."""
    language = file.language
    if language.declares_members or language.returns_last_value or unit.name in language.constructors.split():
        return None
    lines = [line for line in file.code_lines[unit.start_line - 1 : unit.end_line] if line.strip(" \t})];")]
    margins = [(len(line) - len(line.lstrip()), line.lstrip(" \t}")) for line in lines]
    body = min((margin for margin, _ in margins if margin > margins[0][0]), default=None)
    last = next((text for margin, text in reversed(margins) if margin == body), "pass")
    code = "\n".join(lines)
    # An arrow function with no braces gives its expression.
    if "yield" in code or _IS_STUB.match(last) or ("=>" in code and not re.search(r"[)>] ?\{", code)):
        return None
    if not _GIVES_VALUE.search(code):
        return "returns_nothing", "it has no `return` with a value"
    return None if _MAY_RETURN.match(last) else ("may_return_nothing", "its last statement is no `return`")
