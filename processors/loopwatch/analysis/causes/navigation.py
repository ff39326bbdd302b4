"""Follows printed paths to files, and names to their definitions, through imports and base classes.

There is no type checker. A name may have several definitions, and each gets a likelihood.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from loopwatch.analysis.causes.codebase import MAX_NAMED, Address, Codebase
from loopwatch.analysis.causes.symptoms import CALLED, IDENTIFIER
from loopwatch.analysis.causes.units import SourceFile, Unit
from loopwatch.languages import Language, language_of

_MAX_NAMESAKES = 4
_MAX_TWINS = 12
_MAX_USES = 60
_MAX_CODE_CHARS = 20_000
_MAX_LINEAGE = 6
_MIN_LIKELIHOOD = 0.08
_NAME_IN_CODE = re.compile(r"(\.|->|::|<)?(?<![\w$])(#?[A-Za-z_$][\w$]*+)(!?\(|\{| ?=(?!=))?")
_INTERPOLATING = re.compile(r"""(?:\bf(?=["'])|(?=`[^`]*\$\{))(["'`])(.*?)\1""")
_INTERPOLATED = re.compile(r"\{([^{}]+)\}")
_RECEIVER = re.compile(r"[\w$]*$")
_WORK = re.compile(
    r"\b(?:if|for|while|case|and|or|not)\b| (?:[-+*/%<>]=?|//|[=!]==?|&&|\|\|) |\[[-\d:]+\]|[ (]-[a-z]"
)
_DECLARATIONS = (".d.ts", ".pyi")
_SELF = frozenset({"self", "this", "cls", "super", "Self"})


class Use(NamedTuple):
    unit: Unit
    likelihood: float
    is_call: bool
    # Something stands before the call on its line, so its result is wanted.
    wants_result: bool


class Navigator:
    """It remembers what it has looked up, so it serves one query."""

    def __init__(self, codebase: Codebase, output: str = "") -> None:
        self.codebase = codebase
        self._output = output
        self._file = cache(codebase.file)
        self.unit = cache(codebase.unit)
        self.named = cache(codebase.named)
        self.named_near = cache(self._named_near)
        self.uses_in = cache(self._uses_in)
        self.work_in = cache(self._work_in)
        self.lineage = cache(self._lineage)
        self._namesakes = cache(self._weigh_namesakes)

    def close(self) -> None:
        """The caches refer back to it, so the files in them would wait for a full garbage collection."""
        vars(self).clear()

    def file(self, path: str) -> SourceFile:
        file = self._file(path)
        assert file
        return file

    def _named_near(self, name: str, path: str) -> Sequence[Address]:
        """A large checkout has thousands of units named `__init__`."""
        addresses = self.named(name)
        nearby = self.codebase.named(name, self.file(path)) if len(addresses) >= MAX_NAMED else ()
        return sorted({*addresses, *nearby}) if nearby else addresses

    def family_of(self, path: str) -> str:
        return (language_of(path) or self.file(path).language).family

    def locate(self, printed: str, line: int) -> SourceFile | None:
        """A tool may print a path from its own folder, from a package, or as a container mounts it."""
        if file := self._file(printed):
            return file
        parts = printed.split("/")
        matches = [
            path
            for path in self.codebase.paths_named(parts[-1])
            if f"/{path}".endswith(f"/{printed.lstrip('./')}") or printed.endswith(f"/{path}")
        ]
        files = map(self.file, sorted(matches, key=lambda path: abs(len(path) - len(printed)))[:_MAX_TWINS])
        long_enough = [file for file in files if line <= len(file.lines)]
        return max(long_enough, key=lambda file: self._echoes(file, line), default=None)

    def _echoes(self, file: SourceFile, line: int) -> int:
        """Of several files with one name, the output quotes the right one's line, function or folder."""
        unit, text = file.unit_at(line), file.lines[line - 1].strip() if line else ""
        parts = [text, unit.name if unit else "", *file.path.split("/")[:-1]]
        return sum(len(part) > 2 and part in self._output for part in parts)

    def _uses_in(self, unit: Unit) -> list[Use]:
        file = self.file(unit.path)
        code = file.code_of(unit.start_line, unit.end_line)
        # `code` has its strings emptied, and with them the calls in `f"{total()}"` and `${total()}`.
        for number, line in enumerate(file.lines[unit.start_line - 1 : unit.end_line], unit.start_line):
            if ("${" in line or 'f"' in line or "f'" in line) and file.code_of(number, number).strip():
                for _, string in _INTERPOLATING.findall(line[:400]):
                    code += "".join(f"\n= {part}" for part in _INTERPOLATED.findall(string))
        return self.uses(unit, code)

    def _work_in(self, unit: Unit) -> int:
        """Count what a unit does itself, and so can get wrong: branches, operators and library calls."""
        code = self.file(unit.path).code_of(unit.start_line, unit.end_line)[:_MAX_CODE_CHARS]
        calls = set(CALLED.findall(code)) - _SELF
        return len(_WORK.findall(code)) + sum(not self.named(name) for name in calls)

    def uses(self, user: Unit, code: str) -> list[Use]:
        """Return the definitions that code of `user` names. To call a type is to use its constructors."""
        code = code[:_MAX_CODE_CHARS]
        nearby = set(IDENTIFIER.findall(self.file(user.path).code_of(user.start_line, user.end_line)))
        found: dict[Unit, Use] = {}
        seen: set[tuple[str, str, bool]] = set()
        for match in _NAME_IN_CODE.finditer(code):
            joint, name, after = match.groups("")
            if not self.named(name) or (name == user.name and not joint) or len(seen) >= _MAX_USES:
                continue
            before = code[max(match.start() - 60, 0) : match.start()].rpartition("\n")[2]
            receiver = _RECEIVER.findall(before)[0] or "?" if joint and joint != "<" else ""
            is_call = joint == "<" or after.endswith(("(", "{"))
            if (name, receiver, is_call) in seen or after.endswith("="):
                continue
            seen.add((name, receiver, is_call))
            wants_result = is_call and bool(re.search(r"[=(,+\[]|\b(?:return|if|assert|in) ", before))
            if is_call and not wants_result and self.file(user.path).language.family == "rust":
                # A block gives its last expression, which has no semicolon.
                wants_result = not code[match.end() : match.end() + 400].partition("\n")[0].endswith(";")
            for unit, likelihood in self.definitions(name, user, receiver, nearby):
                if unit.kind == "function" and not is_call:
                    # A property, a callback, or only a variable of the same name.
                    likelihood *= 0.6 if joint or not unit.owner else 0.0
                builders = self.constructors(unit.name, user) if unit.kind == "class" and is_call else []
                for used in (unit, *builders):
                    if likelihood > max(found[used].likelihood if used in found else 0, _MIN_LIKELIHOOD):
                        found[used] = Use(used, likelihood, is_call, wants_result and used is unit)
        found.pop(user, None)
        return list(found.values())

    def definitions(
        self, name: str, user: Unit, receiver: str = "", nearby: set[str] | frozenset[str] = frozenset()
    ) -> list[tuple[Unit, float]]:
        """Return what `receiver.name` may mean in `user`, whose code holds the names `nearby`."""
        file = self.file(user.path)
        is_own = receiver in _SELF or (not receiver and file.language.declares_members)
        lineage = [unit.name for unit in self.lineage(user.owner, user)] if is_own and user.owner else []
        weighed = []
        for weight, address, modules in self._namesakes(name, user.path, user.is_test):
            if not address.owner:
                if receiver in modules or (not receiver and name in file.imported_words):
                    weight *= 4
                elif receiver and receiver not in file.imported_words:
                    # In `text.format()`, it is a method of some object.
                    weight *= 0.15
            elif is_own and (address.owner == user.owner or address.owner in lineage):
                weight = 60 if address.owner == user.owner else 30
            elif not receiver and name not in nearby:
                pass  # The name comes from a message, which need not give its type.
            elif not receiver and address.owner != name:
                continue
            elif address.owner in nearby or address.owner.lower() == receiver.lower():
                weight *= 4
            weighed.append((weight, address))
        weighed.sort(key=lambda pair: -pair[0])
        # A short name, such as `get` or `append`, often belongs to a library.
        total = sum(weight for weight, _ in weighed) + (1.5 if len(name) < 7 else 0.3)
        # A test does not use the locals of another test.
        return [
            (self.unit(address), weight / total)
            for weight, address in weighed[:_MAX_NAMESAKES]
            if weight / total > _MIN_LIKELIHOOD and (weight >= 4 or not address.is_test)
        ]

    def _weigh_namesakes(self, name: str, path: str, is_test: bool) -> list[tuple[float, Address, list[str]]]:
        """Weigh the units of this name by their files, each with the names that it is imported by."""
        file, weighed = self.file(path), []
        # Only a test uses test code.
        addresses = [address for address in self.named_near(name, path) if is_test or not address.is_test]
        # Packages of one repository repeat each other's file names. An import means the nearest.
        nearest: dict[str, int] = {}
        for address in addresses:
            twin = address.path.rpartition("/")[2]
            nearest[twin] = max(nearest.get(twin, 0), shared_folders(address.path, path))
        for address in addresses:
            language, modules = _as_module(address.path, file.language)
            if language.family != file.language.family:
                continue
            is_beside = language.shares_folder and _folder(address.path) == _folder(path)
            is_near = is_beside or not file.imported_words.isdisjoint(modules)
            weight = 6.0 if address.path == path else 4.0 if is_near else 1.0
            is_far_twin = shared_folders(address.path, path) < nearest[address.path.rpartition("/")[2]]
            if is_far_twin or address.path.endswith(_DECLARATIONS):
                weight /= 20
            weighed.append((weight, address, modules))
        return weighed

    def _lineage(self, type_name: str, user: Unit) -> list[Unit]:
        """Return the type and its bases, the nearest first."""
        found: list[Unit] = []
        pending = [(type_name, user)]
        while pending and len(found) < _MAX_LINEAGE:
            name, user = pending.pop(0)
            outsider = Unit(user.path, "value", "", None, 1, 1, user.is_test)
            types = [pair for pair in self.definitions(name, outsider) if pair[0].kind != "function"]
            # Rust has a block of methods beside the type's own, under the same name.
            best = max(types, key=lambda pair: (pair[1], len(pair[0].words)), default=None)
            if best and best[0] not in found:
                found.append(best[0])
                pending += [(base, best[0]) for base in best[0].bases]
        return found

    def constructors(self, type_name: str, user: Unit) -> list[Unit]:
        return [unit for type_ in self.lineage(type_name, user) for unit in self._own_constructors(type_)]

    def _own_constructors(self, type_: Unit) -> Iterator[Unit]:
        for spelling in self.file(type_.path).language.constructors.split():
            # `NewCart` and `cart_init` stand outside their type.
            owner = None if "{}" in spelling and spelling != "{}" else type_.name
            for name in dict.fromkeys([spelling.format(type_.name), spelling.format(type_.name.lower())]):
                for address in self.named_near(name, type_.path):
                    if address.owner in (owner, None) and _folder(address.path) == _folder(type_.path):
                        unit = self.unit(address)
                        # Go's plain `New` belongs to the type that it returns.
                        is_its_own = address.owner == owner or type_.name in self._heading(unit)
                        if is_its_own and unit.kind == "function":
                            yield unit

    def _heading(self, unit: Unit) -> list[str]:
        return IDENTIFIER.findall(self.file(unit.path).code_of(unit.start_line, unit.start_line)[:400])


@lru_cache(maxsize=4096)
def shared_folders(path: str, other: str) -> int:
    pairs = list(zip(path.split("/")[:-1], other.split("/")[:-1], strict=False))
    return next((depth for depth, (one, two) in enumerate(pairs) if one != two), len(pairs))


@lru_cache(maxsize=4096)
def _as_module(path: str, likely: Language) -> tuple[Language, list[str]]:
    language = language_of(path) or likely
    return language, language.import_names(path)


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
