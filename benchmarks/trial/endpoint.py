"""A model behind an OpenAI-compatible endpoint."""

import os
from dataclasses import dataclass
from typing import Any

import requests

from loopwatch import LoopwatchError

_TIMEOUT_S = 600


@dataclass(frozen=True)
class Reply:
    text: str
    # Of the prompt and the reply together.
    tokens: int


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    max_tokens: int

    def ask(self, messages: list[dict[str, str]], seed: int) -> Reply:
        request: dict[str, Any] = {
            "model": self.model,
            "messages": messages,
            "seed": seed,
            "temperature": 0.6,
            "max_tokens": self.max_tokens,
            # The end of the first code block, or the start of a new check, which would be ignored.
            "stop": ["\n```\n\n", "\nassert"],
        }
        key = os.environ.get("TRIAL_API_KEY")
        try:
            response = requests.post(
                f"{self.url.rstrip('/')}/chat/completions",
                json=request,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=_TIMEOUT_S,
            )
            response.raise_for_status()
            answer = response.json()
            return Reply(answer["choices"][0]["message"]["content"] or "", answer["usage"]["total_tokens"])
        except (requests.RequestException, LookupError, TypeError) as error:
            raise LoopwatchError(f"{self.url} gave no chat completion: {error!r}") from error
