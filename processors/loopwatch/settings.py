"""How a setting is declared.

Settings are fields of frozen dataclasses that live beside the code they tune. A field's name is
unique in the package: it is also the flag, the environment variable and the key in the TOML file.
"""

from collections.abc import Sequence
from dataclasses import field
from typing import TypeVar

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
