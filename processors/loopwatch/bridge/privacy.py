"""Makes a record fit to leave the machine: masked, and bounded in size."""

import contextlib
from pathlib import Path

import orjson

from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.bridge.files import MAX_FILE_BYTES
from loopwatch.bridge.workspace import is_env_file
from loopwatch.events.json_codec import Json

MAX_TEXT_CHARS = 128 * 1024
_MAX_KNOWN_SECRETS = 200
_CONTENTS = ("content_before", "content_after")
_TEXTS = ("old_string", "new_string", "command", "text", "input", "output", "error")


class Masker:
    """It remembers the secrets in one workspace's files, as a test may print one without its name."""

    def __init__(self) -> None:
        self._known: list[str] = []

    def learn_env_files(self, folder: Path) -> None:
        with contextlib.suppress(OSError):
            for file in folder.glob("*.env*"):
                if is_env_file(file.name) and file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                    self._learn(file.read_text(errors="replace"))

    def _learn(self, text: str) -> bool:
        """Return whether it holds a secret."""
        found = secret_values(text)
        self._known = list(dict.fromkeys(found + self._known))[:_MAX_KNOWN_SECRETS]
        return bool(found)

    def masked(self, record: Json) -> Json:
        record = dict(record)
        for name in _CONTENTS:
            if record.get(name) and self._learn(record[name]):
                record[name] = mask_secrets(record[name])
        if record.get("input") is not None:
            record["input"] = orjson.dumps(
                self._masked_values(record["input"]), option=orjson.OPT_SORT_KEYS
            ).decode()
        for name in _TEXTS:
            if text := record.get(name):
                record[name] = shortened(self._masked_text(text), MAX_TEXT_CHARS)
        return record

    def _masked_text(self, text: str) -> str:
        return mask_secrets(text, sorted(self._known, key=len, reverse=True))

    def _masked_values(self, value: object) -> object:
        """JSON's escapes would hide the quotes and line ends that secrets are recognised by."""
        if isinstance(value, dict):
            return {key: self._masked_values(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked_values(item) for item in value]
        return self._masked_text(value) if isinstance(value, str) else value


def roughly_cut(record: Json) -> Json:
    """Bounds the work on a huge text. The last cut, after masking, also removes a secret that this splits."""
    texts = {name: text for name in _TEXTS if isinstance(text := record.get(name), str)}
    return record | {name: shortened(text, 4 * MAX_TEXT_CHARS) for name, text in texts.items()}


def shortened(text: str, limit: int) -> str:
    """Tools put what matters at the start or at the end."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-(limit // 2 - 5) :]}"
