"""What the real command line makes of a container's arguments and variables."""

from unittest.mock import Mock, patch

from click.testing import CliRunner

from loopwatch.cli.main import loopwatch
from tests.deploy import dockerfile


def settings_in_container(arguments, variables):
    """The objects that the image's processor would start with: `kafka`, `settings` and `data_dir`."""
    environment = dockerfile.ENVIRONMENT | variables
    own = {name: value for name, value in environment.items() if name.startswith("LOOPWATCH_")}
    # The command would not notice a misspelt variable.
    assert own.keys() <= {option.envvar for option in loopwatch.get_command(None, "run").params}
    with (
        patch("loopwatch.processor.service.run_processor", Mock()) as run_processor,
        patch("loopwatch.cli.serving.serve"),
        patch("loopwatch.cli.run.configure_logging"),
    ):
        result = CliRunner().invoke(loopwatch, arguments or dockerfile.CMD, env=own)
    assert result.exit_code == 0, result.output
    kafka, _, _, settings, data_dir = run_processor.call_args.args
    return kafka, settings, data_dir
