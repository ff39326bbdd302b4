"""JavaScript and TypeScript on Node: stacks, the reports of node:test, Jest and Vitest, tsc and ESLint."""

import re
from collections.abc import Iterable, Iterator

from loopwatch.toolchains.toolchain import (
    CHECKING_TASK,
    COLUMN,
    LINE,
    MESSAGE,
    PACKAGE,
    PATH,
    Error,
    Frame,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
    headline,
)

_AT = re.compile(r"\s*+(?:at|\u276f) (?:async )?")
_PLACE = re.compile(rf"(?P<path>.{{1,400}}?):{LINE}:{COLUMN}\)?(?: \{{|,)?$")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|file:")
_ERROR = re.compile(
    r"(?:Uncaught |\[cause\]: )?(?P<code>[\w.]*+)(?:(?<=Error)|(?<=Exception))"
    r"(?: \[\w++\])?(?:: ?(?P<message>.*+)|$)"
)
# Babel and esbuild name the place in the message.
_BABEL = re.compile(rf"(?P<path>.{{1,400}}?\.\w{{2,4}}): (?P<message>.{{1,300}}) \({LINE}:{COLUMN}\):?$")
_ESBUILD = re.compile(rf"(?P<path>.{{1,400}}?):{LINE}:{COLUMN}: ERROR: {MESSAGE}")
# Quoted source, and frames that have no place.
_NOT_MESSAGE = re.compile(r">? *+\d*+ ?\||at .*\)$")
COMPARED = re.compile(r"(?:Expected|Received)[\w ]{0,30}+:|[-+] (?!Expected|Received)")
_REPORT_END = re.compile(r"\s*+(?:[●✖✔▶\u2139⎯]|FAIL |PASS |Test Suites:|Test Files |Node\.js v|test at )")
_TAP_FIELD = re.compile(r"(?P<name>\w++):(?: (?P<value>.*+))?$")
_VITEST_TITLE = r" FAIL  (?:\|[^|\n]{1,80}+\| )?(?P<path>\S++) (?:> (?P<test>.{1,400}+)|\[ .*+)"
_NEXT_VITEST_TITLE = re.compile(_VITEST_TITLE)
_ESLINT_PROBLEM = re.compile(rf" ++{LINE}:{COLUMN} ++(?P<severity>error|warning) ++{MESSAGE}")
_MAX_MESSAGE_LINES = 40
# A registry may serve under a path. The slash after a scope is escaped.
_PACKAGE_URL = r"https?://(?:[^\s/]{1,100}+/){1,8}+(?P<package>[@\w][\w.%-]{0,120}+)"
_TASK_RUNNERS = "(?:npm|pnpm|yarn|turbo|nx)"


def _frame(text: str) -> Frame | None:
    """Read `function (place)`, Vitest's `function place`, or a bare place."""
    function, bracket, place = text.partition(" (")
    if not bracket:
        function, _, place = ("", "", text) if _ABSOLUTE.match(text) else text.rpartition(" ")
    match = _PLACE.match(place)
    return frame_of(match)._replace(function=function) if match else None


def _printed(said: list[str], innermost_first: list[Frame]) -> Printed:
    if said[0].startswith("Jest encountered") and "Details:" in said[:-1]:
        said = said[said.index("Details:") + 1 :]
        said = next((said[index:] for index, text in enumerate(said) if _ERROR.match(text)), said)
    error = _ERROR.match(said[0])
    first = (error["message"] or "") if error else said[0]
    message = headline([first, *said[1:]])
    frames = innermost_first[::-1]
    if place := _BABEL.match(first) or next(filter(None, map(_ESBUILD.match, said[:3])), None):
        message, frames = place["message"], [*frames, frame_of(place)]
    elif first.startswith("expect("):
        # Jest's first line names only the matcher.
        message = " ".join([first.partition(" //")[0], *list(filter(COMPARED.match, said))[:8]])
    return Printed(Error(error["code"] if error else None, message), frames)


def stack_frame(line: str) -> Frame | None:
    at = _AT.match(line)
    return _frame(line[at.end() :]) if at else None


def _read_error(lines: Lines, above: Iterable[str] = ()) -> Printed:
    """Read the rest of a message, then its stack, then the properties and causes in braces."""
    texts = (line.strip() for line in lines.until(lambda line: _REPORT_END.match(line) or stack_frame(line)))
    said = [text for text in (*above, *texts) if text and not _NOT_MESSAGE.match(text)][:_MAX_MESSAGE_LINES]
    stack: list[str] = []
    for line in lines.until(lambda line: not line.startswith(" ") or _REPORT_END.match(line)):
        stack.append(line)
        if _AT.match(line) and line.endswith("{"):
            break
    printed = _printed(said or [""], list(filter(None, map(stack_frame, stack))))
    properties = lines.until(lambda line: not line.startswith(" ") or _REPORT_END.match(line))
    printed.causes = "\n".join(line for line in properties if _ERROR.match(line.lstrip()))
    return printed


def _uncaught(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    printed = _read_error(lines)
    # A syntax error's stack is all Node's, and a thrown string has none.
    if printed.error.code == "SyntaxError" or not printed.frames:
        printed.frames.append(frame_of(opening))
    yield printed


def _printed_stack(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    if not stack_frame(opening["frame"].rstrip()):
        return
    above = [line.strip() for line in lines.before(opening, _MAX_MESSAGE_LINES)]
    said: list[str] = []
    for text in above:
        if stack_frame(text) or text.startswith(("Trace", "(node:")):
            break
        said.insert(0, text)
        if _ERROR.match(text) or text.startswith("expect("):
            lines.position = opening.start()
            printed = _read_error(lines, said)
            printed.may_be_logged = True
            yield printed
            return
    lines.skip_until(lambda line: not _AT.match(line))


def _test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    printed = _read_error(lines)
    if printed.error.code or printed.error.message not in ("", "'test failed'"):
        test = opening.groupdict().get("test")
        printed.test = None if test == "Test suite failed to run" else test
        yield printed


def _vitest(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    # Tests that fail alike share one report.
    titles = [opening]
    while title := lines.take(_NEXT_VITEST_TITLE):
        titles.append(title)
    shared = _read_error(lines)
    for title in titles:
        yield Printed(shared.error, shared.frames[-50:] or [Frame(title["path"])], title["test"])


def _tap(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    margin = opening["margin"] + "  "
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in lines.until(lambda line: line and not line.startswith(margin)):
        if field := _TAP_FIELD.match(line, len(margin)):
            value = field["value"] or "|"
            values = fields[field["name"]] = [] if value[0] == "|" else [value.removesuffix(value[0])[1:]]
        elif len(values) < _MAX_MESSAGE_LINES and line != margin + "...":
            values.append(line.strip())
    if fields.get("failureType") != ["subtestsFailed"] and "error" in fields:
        stack = fields.get("stack") or fields.get("location", [])
        frames = [frame for text in reversed(stack) if (frame := _frame(text))]
        code = next(iter(fields.get("name", [])), None)
        error = Error(code, headline(fields["error"]))
        # A file that crashed has only "test failed"; what it printed stands above, as comments.
        comments = (line.removeprefix("# ") for line in lines.before(opening, _MAX_MESSAGE_LINES))
        if "exitCode" in fields and (crash := next(filter(None, map(_ERROR.match, comments)), None)):
            error = Error(crash["code"], crash["message"] or "")
        yield Printed(error, frames, opening["test"])


def _eslint(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    while problem := lines.take(_ESLINT_PROBLEM):
        if problem["severity"] == "error":
            message, gap, rule = problem["message"].rpartition("  ")
            place = Frame(opening["path"], int(problem["line"]), int(problem["column"]))
            yield Printed(Error(rule, message) if gap else Error(None, rule), [place])


TOOLCHAIN = Toolchain(
    tests=("jest", "vitest", "mocha", "playwright test", rf"{_TASK_RUNNERS} test\S*"),
    checks=("(?:vue-)?tsc", "eslint", "npm|pnpm|yarn", f"{_TASK_RUNNERS} {CHECKING_TASK}"),
    formatters=("prettier", rf"{_TASK_RUNNERS} (?:format|fmt|lint:fix)\S*"),
    launchers=("npx", "(?:npm|pnpm|yarn) (?:exec|dlx)"),
    interpreters=("node",),
    other_commands=("npx",),
    readers=(
        Reader(
            "eslint",
            ("  error  ",),
            r"(?P<path>\S.{0,400}+)(?=\n ++\d++:\d++ ++(?:error|warning)  )",
            _eslint,
            codes="lint",
        ),
        Reader(
            "tsc",
            ("error TS",),
            rf"(?P<path>[^\s(][^\n]{{0,400}}?)\({LINE},{COLUMN}\): error (?P<code>TS\d++): {MESSAGE}",
            codes="compiler",
        ),
        Reader(
            "tsc",
            ("error TS",),
            rf"(?:{PATH}:{LINE}:{COLUMN} - )?error (?P<code>TS\d++): {MESSAGE}",
            codes="compiler",
        ),
        Reader("jest", ("●",), r"  ● (?!Console$|Deprecation|Validation Warning)(?P<test>.{1,400}+)", _test),
        Reader("vitest", ("FAIL",), _VITEST_TITLE, _vitest),
        Reader(
            "vitest",
            ("⎯",),
            r"⎯++ (?:Unhandled (?:Rejection|Error)|Uncaught Exception|Startup Error) ⎯",
            _test,
        ),
        Reader("node:test", ("✖",), r" *+✖ (?P<test>.{1,400}) \([\d.]++ms\)$(?=\n  )", _test),
        Reader(
            "node:test", ("not ok ",), r"(?P<margin> *+)not ok \d++ - (?P<test>(?:(?! # ).){1,400}+)$", _tap
        ),
        Reader(
            "node",
            ("^\n", "\n\nSyntaxError: "),
            rf"(?P<path>(?:/|[A-Za-z]:\\|file:|node:|\[).{{1,400}}?):{LINE}\n.*+\n[ \t]*+"
            # At the end of the input there is nothing to point at.
            r"(?:\^++(?=\n++[\w\[])|(?=\n\nSyntaxError: ))",
            _uncaught,
        ),
        Reader("node", ("  at ", "\u276f"), r"(?P<frame>(?: {2,40}+at| \u276f) .{1,600}+)$", _printed_stack),
    ),
    line_prefixes=(
        # turbo: the package, or `//` for the root, and the task.
        r"(?:(?:@[\w.-]++/)?[a-z][\w-]*+|//)(?::[a-z][\w-]*+)++:",
        # pnpm: the package's folder and the script.
        r"[\w.-]++(?:(?:/[\w.-]++)++ [a-z]| (?:test|build|lint|typecheck|check))[\w-]*+(?::[\w-]++)*+:",
    ),
    passing_verdict=r"[#\u2139] fail 0| *+Tests:? ++(?:\d++ skipped, )?\d++ passed| ++\d++ passing",
    library_folders=("node_modules", ".yarn"),
    library_paths=("^(?:node:|evalmachine)",),
    broken_setup=("missing script:", "code e404", "code etarget"),
    unfetchable={
        "no matching version": f"no matching version found for {PACKAGE}",
        "no version matching": rf"no version matching \S{{1,80}} found for specifier {PACKAGE}",
        "this registry": rf"404 {PACKAGE}\S{{0,80}} is not in this registry",
        "requested resource": f"404 the requested resource {PACKAGE}",
        "not found - get": rf"not found - get {_PACKAGE_URL}",
        "err_pnpm_": rf"err_pnpm_(?:meta_)?fetch_\w++ get {_PACKAGE_URL}",
        "request to": rf"npm err\S++ (?:network |fetcherror: )?request to {_PACKAGE_URL} failed",
        "couldn't find ": f"couldn't find (?:package|any versions for) {PACKAGE}",
        ": not found": rf"error(?::| an unexpected error occurred:| error:) .?{_PACKAGE_URL}: not found",
        "error: get ": rf"error: get {_PACKAGE_URL} - 40[134]",
        "yn00": rf"yn00(?:35|82): . {PACKAGE}@npm:",
    },
    suppression=r"eslint-disable|@ts-(?:ignore|nocheck|expect-error)|\bas any\b",
    suite=Suite(
        files=r"(?:[._](?:test|spec)|(?:^|/)(?:tests?|__tests__)/.*)\.[cm]?[jt]sx?$",
        declaration=r"""(?:[xf]?it|x?test|Deno\.test)(?:\.\w++(?:\(.{0,200}?\)(?=\())?)*+"""
        r"""\((?:\{ ?name: )?["'`](?P<title>.+?)["'`][,)]""",
        skip=r"\b(?:it|test|describe|suite|this|t)\.(?:skip|todo|fixme|fail|ignore)|\bx(?:it|test|describe)\("
        r"|\b(?:skip|ignore|todo): true",
        assertion=r"\b(?:expect|assert)|\.should\b|throw new ",
        leaves_out=r"[Ii]gnorePatterns|--(?:exclude|ignore|invert|grep-invert|test-skip-pattern)|\bexclude\W{0,2}:",
        focus=r"\b(?:it|test|describe|suite)\.only\b|^\s*+f(?:it|describe)\(|\bonly: true",
    ),
)
