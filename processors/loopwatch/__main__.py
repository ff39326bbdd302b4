"""The `loopwatch` command."""

import sys

from loopwatch.agents import WITH_HOOKS


def main() -> None:
    # An agent waits for each hook call, so those never load the command-line library.
    words = sys.argv[1:]
    if len(words) > 1 and words[0] == "hook" and words[1] in WITH_HOOKS and not {"-h", "--help"} & set(words):
        from loopwatch.bridge.channel import run_hook

        run_hook(words[1], words[2:])
        return

    from loopwatch.cli.main import loopwatch

    loopwatch(prog_name="loopwatch")


if __name__ == "__main__":
    main()
