"""Each provider's own client, on our HTTP client and with its retries off.

Call these on a thread. Each imports only its own library, and touches the part of it that loads lazily.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from httpx2 import AsyncClient
from pydantic_ai.models import Model
from pydantic_ai.profiles.openai import OpenAIModelProfile

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# Without this, a stream that is cut short looks like a finished reply.
_CHAT = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)


def _anthropic(name: str, url: str, key: str, http: AsyncClient) -> Model[Any]:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
    _ = client.beta.messages
    # The other providers cache prompts without being asked.
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), settings={"cache": True})


def _gemini(name: str, url: str, key: str, http: AsyncClient) -> Model[Any]:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http))


def _openai(name: str, url: str, key: str, http: AsyncClient) -> Model[Any]:
    """OpenAI's newer models take tools only through Responses, while gateways often have only Chat Completions."""
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=_openai_client(url, key, http))
    needs_responses = (provider.model_profile(name) or {}).get("openai_chat_function_tools_require_reasoning_off")
    if needs_responses or urlsplit(url).hostname == "api.openai.com":
        # Responses keeps each conversation at OpenAI unless told not to.
        return OpenAIResponsesModel(name, provider=provider, settings=OpenAIResponsesModelSettings(openai_store=False))
    return OpenAIChatModel(name, provider=provider, profile=_CHAT)


def _ollama(name: str, url: str, key: str, http: AsyncClient) -> Model[Any]:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.providers.ollama import OllamaProvider

    return OllamaModel(name, provider=OllamaProvider(openai_client=_openai_client(url, key, http)), profile=_CHAT)


def _compatible(name: str, url: str, key: str, http: AsyncClient) -> Model[Any]:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    widely_understood = OpenAIModelProfile(
        openai_chat_function_tools_require_reasoning_off=False,
        openai_chat_supports_max_completion_tokens=False,
        openai_chat_supports_multiple_system_messages=False,
        openai_supports_strict_tool_definition=False,
    )
    provider = OpenAIProvider(openai_client=_openai_client(url, key, http))
    return OpenAIChatModel(name, provider=provider, profile=_CHAT | widely_understood)


def _openai_client(url: str, key: str, http: AsyncClient) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    client = AsyncOpenAI(api_key=key, base_url=url, http_client=http, max_retries=0)
    client.organization = client.project = None  # Taken from the environment, which is not the tenant's.
    _ = client.chat.completions, client.responses
    return client


BUILDERS: dict[str, Callable[[str, str, str, AsyncClient], Model[Any]]] = {
    "anthropic": _anthropic,
    "gemini": _gemini,
    "openai": _openai,
    "ollama": _ollama,
    "compatible": _compatible,
}
