"""The `loopwatch` command."""


def main() -> None:
    from loopwatch.cli.main import loopwatch

    loopwatch(prog_name="loopwatch")


if __name__ == "__main__":
    main()
