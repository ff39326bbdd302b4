"""How a setting is declared, and how the settings file is read.

Settings are fields of frozen dataclasses that live beside the code they tune. A field's name is
unique in the package: it is also the flag, the environment variable and the key in the TOML file.
"""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, TypeVar

from loopwatch.errors import LoopwatchError

T = TypeVar("T")


def setting(
    default: T,
    help: str,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: Sequence[str] = (),
    secret: bool = False,
) -> T:
    """Declare a field of a settings dataclass. A secret is left out of its `repr`."""
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "choices": choices, "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


def read_text(file: Path) -> str:
    raw = file.expanduser().read_bytes()
    return raw.decode(json.detect_encoding(raw))


def read_settings_file(path: Path) -> dict[str, tuple[str, Any]]:
    """Return each key's spelling and value."""
    try:
        document = tomllib.loads(read_text(path))
    except OSError as error:
        raise LoopwatchError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise LoopwatchError(f"{path} is not valid TOML: {error}") from None
    settings: dict[str, tuple[str, Any]] = {}
    for spelling, value in document.items():
        key = spelling.replace("-", "_")
        if key in settings:
            raise LoopwatchError(f"{path}: `{spelling}` and `{settings[key][0]}` are the same setting")
        settings[key] = spelling, value
    return settings
