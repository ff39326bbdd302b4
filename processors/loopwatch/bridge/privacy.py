"""Makes a record fit to leave the machine: masked, and bounded in size."""

import re
from hashlib import blake2b

import orjson

from loopwatch.analysis.failures import stable_text
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.bridge.workspace import is_env_file
from loopwatch.events.json_codec import Json

MAX_TEXT_CHARS = 128 * 1024
_MAX_KNOWN_SECRETS = 200
_CONTENTS = ("content_before", "content_after")
_TEXTS = ("old_string", "new_string", "command", "text", "input", "output", "error")
_WORD = re.compile(r"""[^\s"'`=<>|;&(),/\\*]+""")


class Masker:
    """It remembers the secrets in one workspace's files, as a test may print one without its name."""

    def __init__(self) -> None:
        self._known: list[str] = []

    def masked(self, record: Json, quotes_files: bool = False) -> Json:
        record = dict(record)
        for name in _CONTENTS:
            if found := secret_values(record.get(name) or ""):
                self._known = list(dict.fromkeys(found + self._known))[:_MAX_KNOWN_SECRETS]
                record[name] = mask_secrets(record[name])
        if record.get("input") is not None:
            record["input"] = orjson.dumps(
                self._masked_values(record["input"]), option=orjson.OPT_SORT_KEYS
            ).decode()
        if record.get("output") and (quotes_files or _prints_env_file(record.get("command", ""))):
            # Enough to tell whether a repeated call has a new result.
            digest = blake2b(stable_text(record["output"]).encode(), digest_size=8).hexdigest()
            record["output"] = f"[withheld {digest}]"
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


def shortened(text: str, limit: int) -> str:
    """Tools put what matters at the start or at the end."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-(limit // 2 - 5) :]}"


def _prints_env_file(command: str) -> bool:
    """A step that names an .env file other than to load it may print it."""
    steps = [_WORD.findall(step) for step in re.split(r"&&|\|\||[;\n]", command)]
    return any(
        any(map(is_env_file, words)) and not {"source", ".", "export", "--env-file", "dotenv"} & set(words)
        for words in steps
    )
