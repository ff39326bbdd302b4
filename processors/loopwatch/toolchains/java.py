"""Java: javac, Maven's compiler and Surefire, and stack traces."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    ARTIFACT,
    CHECKING_TASK,
    COLUMN,
    LINE,
    MESSAGE,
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

_SOURCE = rf"{PATH}(?<=\.java)"
_SYMBOL = re.compile(r"(?:\[ERROR\])? ++symbol: ++(?P<symbol>.++)")
THROWABLE = rf"(?P<code>(?:[a-z]\w*+\.)++[A-Z][\w$]*+|[A-Z][\w$]*+(?<=Exception))(?:: ?{MESSAGE}|$)"
_THROWN = re.compile(THROWABLE)
_CAUSE = re.compile(rf"Caused by: {THROWABLE}")
_FRAME = re.compile(
    rf"\s++at (?:[\w.@-]*+/){{0,2}}+(?P<method>[\w.$<> -]++)\((?P<file>[\w$-]++\.\w++):{LINE}\)"
)
_STACK_LINE = re.compile(r"\s++(?:at [\w.$<>/@ -]++\(|\.\.\. \d|Suppressed: |Caused by: )")
_RUNTIME = re.compile(
    r"(?:java|javax|jakarta|jdk|sun|com\.sun|kotlin|scala|junit|worker|io\.netty|reactor"
    r"|org\.(?:junit|testng|opentest4j|assertj|hamcrest|mockito|gradle|springframework|eclipse\.jetty"
    r"|codehaus|apache\.(?:maven|catalina|tomcat|coyote)))\."
)
_MAX_DOMAIN_CHARS = 3


def _compile_error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    message = opening["message"].rstrip()
    if message == "cannot find symbol":
        # javac quotes the line and marks the column first.
        lines.skip_until(lambda line: _SYMBOL.match(line) or ".java:" in line, limit=2)
        if symbol := lines.take(_SYMBOL):
            message = f"{message}: {symbol['symbol']}"
    yield Printed(Error(None, message), [frame_of(opening)])


def _organisation(method: str) -> list[str]:
    """`com.example` of com.example.shop.Cart.total, and `shop` of shop.cart.Cart.total."""
    package = method.split(".")[:-2]
    return package[: 2 if package and len(package[0]) <= _MAX_DOMAIN_CHARS else 1]


def _frame(match: re.Match[str]) -> Frame:
    *package, _, function = f".{match['method']}".split(".")
    return Frame("/".join([*package[1:], match["file"]]), int(match["line"]), function=function)


def read_trace(thrown: re.Match[str], lines: Lines) -> Printed | None:
    """Read a chain as one failure: its first cause, since Java code wraps exceptions as a habit."""
    printed: Printed | None = None
    organisation: list[str] | None = None
    cause: re.Match[str] | None = thrown
    while cause:
        more = lines.until(lambda line: _STACK_LINE.match(line) or line.startswith(("[", "Caused")), limit=12)
        message = headline([cause["message"] or "", *more])
        stack = list(lines.until(lambda line: not _STACK_LINE.match(line)))
        if not stack and printed is None:
            return None
        calls = [
            call for line in stack if (call := _FRAME.match(line)) and not _RUNTIME.match(call["method"])
        ]
        # The outermost caller that is no runtime is the project; other packages are its libraries.
        if calls and organisation is None:
            organisation = _organisation(calls[-1]["method"])
        frames = [_frame(call) for call in reversed(calls) if _organisation(call["method"]) == organisation]
        error = Error(cause["code"].rpartition(".")[2], message)
        printed = Printed(error, frames or (printed.frames if printed else []))
        cause = lines.take(_CAUSE)
    return printed


def _trace(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    start = lines.position
    printed = read_trace(opening, lines)
    if printed:
        printed.may_be_logged = not opening["thread"]
        yield printed
    else:
        lines.position = start


def _surefire(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    name, _, owner = opening["test"].removesuffix(")").partition("(")
    if (thrown := lines.take(_THROWN)) and (printed := read_trace(thrown, lines)):
        # Surefire 2 prints method(package.Class), and 3 package.Class.method(Parameters).
        whole = f"{owner}.{name}" if "." not in name and owner else name
        printed.subject = ".".join(whole.split(".")[-2:])
        printed.test = (
            printed.subject if whole != name else opening["test"][len(name) - len(printed.subject) :]
        )
        yield printed


def _summary(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    place = Frame(f"{opening['owner']}.java", int(opening["line"]))
    yield Printed(Error(None, opening["message"]), [place], opening["test"], is_summary=True)


TOOLCHAIN = Toolchain(
    tests=(r"mvnw? test\S*",),
    checks=("mvnw?", f"mvnw? {CHECKING_TASK}"),
    formatters=("mvnw? spotless:apply", "google-java-format"),
    other_commands=("javac?",),
    readers=(
        Reader("javac", (".java:",), rf" *+{_SOURCE}:{LINE}: error: {MESSAGE}", _compile_error),
        Reader(
            "maven",
            (".java:",),
            rf"\[ERROR\] (?:/(?=[A-Za-z]:))?{_SOURCE}:\[{LINE}(?:,{COLUMN})?\] (?:error: )?{MESSAGE}",
            _compile_error,
        ),
        Reader(
            "maven",
            ("<<< ",),
            r"(?:\[ERROR\] )?(?!Tests run)(?P<test>[\w.$]++.{0,300}?) (?:-- | )"
            r"Time elapsed: .{1,30} <<< [EF]",
            _surefire,
        ),
        Reader(
            "maven",
            ("ERROR",),
            rf"\[ERROR\] {{3}}(?P<test>(?P<owner>[\w$]++)\.[\w$]++):{LINE}\S*+ (?:» )?{MESSAGE}",
            _summary,
        ),
        Reader(
            "java",
            ("\tat ", ".java:"),
            rf'(?:(?P<thread>Exception in thread "[^"\n]{{0,200}}+") |Caused by: )?{THROWABLE}',
            _trace,
        ),
    ),
    fallback_readers=(
        Reader("maven", ("[ERROR] Failed",), rf"\[ERROR\] (?=Failed to execute goal ){MESSAGE}"),
    ),
    passing_verdict=r"(?:\[\w++\] )?Tests run: \d++, Failures: 0, Errors: 0",
    broken_setup=(
        "java_home environment variable",
        "java_home is not set",
        "java_home is set to an invalid",
        "could not resolve dependencies",
    ),
    unfetchable={
        "artifact": f"could not (?:find|transfer) artifact {ARTIFACT}",
        "could not be resolved": f"(?:artifacts could not be resolved:|plugin) {ARTIFACT}",
        "was not found in": rf"(?<!\S){ARTIFACT}\S{{1,80}} was not found in http",
        "failure to find": f"failure to find {ARTIFACT}",
    },
    suppression=r"@SuppressWarnings|NOPMD|NOSONAR|CHECKSTYLE:OFF",
    suite=Suite(
        files=r"(?:Tests?|IT|(?:^|/)Test\w++)\.java$",
        declaration=r"(?:@Test )?(?:public )?void (?P<name>\w++)\(",
        skip=r"@(?:Disabled|Ignore)|\bassume(?:True|False)\(|enabled ?= ?false",
        assertion=r"\b(?:assert|verify|fail\()",
        leaves_out=r"<exclude>|-Dtest=.{0,200}!",
        mark=r"@[\w.]*Test",
    ),
)
