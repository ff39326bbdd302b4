"""What belongs to no one language: make, containers, a project's own scripts and the system's folders."""

from loopwatch.toolchains.toolchain import CHECKING_TASK, Reader, Toolchain

TOOLCHAIN = Toolchain(
    tests=(r"make test\S*", r"tests?|runtests(?:\.py)?", "rspec|phpunit", "dotnet test"),
    checks=("make", f"make {CHECKING_TASK}", "lint", "dotnet build"),
    formatters=("make (?:format|fmt)",),
    launchers=("sudo|time|timeout|env|nice|nohup|exec|xargs|xvfb-run", "loopwatch check", "bundle exec"),
    other_commands=(r"(?:git|docker) \w+",),
    readers=(),
    fallback_readers=(
        Reader(
            "shell",
            ("Segmentation fault",),
            r"(?:\S{1,200}+ line \d++: ++\d++ )?(?P<message>Segmentation fault)(?: {2}| \(core|$)",
        ),
    ),
    library_paths=(
        "^/(?:usr/(?:local/)?lib(?:64)?|Library|Applications|opt/homebrew)/|^[A-Z]:/Program Files",
        r"^[<\[]",
    ),
    broken_setup=("cannot connect to the docker daemon", "error response from daemon", "bad interpreter"),
)
