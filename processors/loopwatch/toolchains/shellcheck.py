"""ShellCheck. Each of its findings fails the run, whatever its level."""

from loopwatch.toolchains.toolchain import LINE, MESSAGE, Reader, Toolchain

TOOLCHAIN = Toolchain(
    tests=(),
    checks=("shellcheck",),
    readers=(
        Reader(
            "shellcheck",
            ("^ SC", "- SC"),
            rf"In (?P<path>.{{1,400}}?) line {LINE}:\n.*+\n"
            rf"[ \t]*+\^[-^]*+ (?P<code>SC\d++)(?: \(\w++\))?: {MESSAGE}",
            codes="lint",
        ),
    ),
    suppression="shellcheck disable",
)
