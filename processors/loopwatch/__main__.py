"""The `loopwatch` command."""

import sys


def main() -> None:
    # An agent waits for each hook call, so those never load the command-line library.
    if sys.argv[1:2] == ["hook"]:
        from loopwatch.bridge.hook import is_hook_call, run_hook

        if is_hook_call(sys.argv[2:]):
            run_hook(sys.argv[2], sys.argv[3:])
            return

    from loopwatch.cli.main import loopwatch

    loopwatch(prog_name="loopwatch")


if __name__ == "__main__":
    main()
