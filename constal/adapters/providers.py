"""Hosted models, and servers that speak OpenAI's format. Their libraries are imported on first use."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from constal.adapters.wire import fits_header
from constal.lib import outbound
from constal.sdk.adapter import Done, Outcome, Refused
from constal.sdk.model import ModelError, Prompt, Reply
from constal.sdk.values import Json

if TYPE_CHECKING:
    from constal.adapters.provider_rounds import Rounds

_MAX_BYTES = 32 * 1024 * 1024  # A stream wraps each token in a few hundred bytes.
_KEYS_KEPT = 16
_importing = threading.Lock()  # Threads that import the same packages at once can see them half loaded.


@dataclass(frozen=True)
class _Vendor:
    name: str
    url: str | None
    key_variable: str
    url_variable: str
    hosted: bool = True


_GEMINI = _Vendor("gemini", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")
_VENDORS = {
    "anthropic": _Vendor("anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": _Vendor("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "gemini": _GEMINI,
    "google": _GEMINI,
    "ollama": _Vendor("ollama", "http://localhost:11434/v1", "OLLAMA_API_KEY", "OLLAMA_BASE_URL", hosted=False),
    "openai-compatible": _Vendor("compatible", None, "OPENAI_API_KEY", "OPENAI_BASE_URL", hosted=False),
}


def environment(model: str) -> tuple[str | None, str | None]:
    """The variables that conventionally hold this provider's key and address. `Provider` itself reads neither."""
    vendor, _ = _split(model)
    return vendor.key_variable, vendor.url_variable


def needs_key(model: str) -> bool:
    return _split(model)[0].hosted


def _split(model: str) -> tuple[_Vendor, str]:
    prefix, _, name = model.partition(":")
    if prefix not in _VENDORS or not name.strip():
        raise ValueError(f'The model "{model}" must be PROVIDER:NAME, where PROVIDER is one of {", ".join(_VENDORS)}.')
    return _VENDORS[prefix], name.strip()


class Settings(BaseModel):
    model_config = ConfigDict(title="model settings", frozen=True, extra="forbid", hide_input_in_errors=True)

    model: str
    url: outbound.BaseUrl | None = None
    timeout: float = Field(120, gt=0, le=3600)
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if not (_split(self.model)[0].url or self.url):
            raise ValueError('An openai-compatible model needs a "url", such as http://localhost:8080/v1.')
        return self


class Provider:
    def __init__(self, tenant: str, settings: Json) -> None:
        self._settings = Settings.model_validate(settings)
        self._vendor, self._name = _split(self._settings.model)
        private = self._settings.url is not None or not self._vendor.hosted
        self._client = outbound.client(timeout=self._settings.timeout, allow_private=private, max_bytes=_MAX_BYTES)
        self._by_key: dict[str, Rounds] = {}
        self._loading = asyncio.Lock()

    async def generate(self, prompt: Prompt, secret: str | None, on_text: Callable[[str], None] | None) -> Reply:
        key = self._key(secret)
        rounds = self._by_key.get(key) or await self._load(key)
        return await rounds.run(prompt, on_text)

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        """A real round, because a list of models shows neither that the key has credit nor that this model answers."""
        try:
            reply = await self.generate(Prompt(objective="Reply with the one word OK."), secret, None)
        except ModelError as error:
            return Refused(str(error), retryable=error.retryable)
        tokens = reply.usage.input_tokens + reply.usage.output_tokens
        return Done(f"{self._settings.model} answered, using {tokens:,} tokens.")

    async def aclose(self) -> None:
        await self._client.aclose()

    def _key(self, secret: str | None) -> str:
        key = (secret or "").strip()
        if not key and self._vendor.hosted:
            raise ModelError(f"{self._settings.model} needs an API key. Give its resource a credential.")
        if key and not fits_header(key):
            raise ModelError(f"The API key for {self._settings.model} holds characters that no key has.")
        # Given no key, the libraries would take one from the environment and send it to this address.
        return key or "none"

    async def _load(self, key: str) -> "Rounds":
        async with self._loading:
            if key not in self._by_key:
                if len(self._by_key) >= _KEYS_KEPT:
                    del self._by_key[next(iter(self._by_key))]
                self._by_key[key] = await asyncio.to_thread(self._build, key)
            return self._by_key[key]

    def _build(self, key: str) -> "Rounds":
        """Runs on a thread, because the imports take seconds."""
        settings = self._settings
        with _importing:
            from constal.adapters import provider_clients, provider_rounds

            url = settings.url or self._vendor.url
            assert url
            model = provider_clients.BUILDERS[self._vendor.name](self._name, url, key, self._client)
            return provider_rounds.Rounds(model, settings.model, settings.max_tokens, settings.temperature)
