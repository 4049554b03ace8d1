"""One model round through pydantic-ai: our Prompt in, and our Reply or ModelError out."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx2
from genai_prices.data_snapshot import get_snapshot
from pydantic import TypeAdapter
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from constal.adapters import prompts
from constal.adapters.wire import parse_json
from constal.lib import outbound
from constal.sdk.model import ModelError, Prompt, Reply, ToolCall, Usage
from constal.sdk.values import Json

_PARTS = TypeAdapter(list[ai.ModelResponsePart])
_RATE_LIMIT_SECONDS = 2.0  # When the provider does not say how long to wait.

# The first match gives the cause, and whether another attempt could help.
_FAILURES: tuple[tuple[tuple[type[Exception], ...], str, bool], ...] = (
    ((errors.ModelAuthenticationError,), "did not accept the API key. Check the resource's credential", False),
    ((errors.ModelQuotaExceededError,), "says that the account is out of credit or quota", False),
    ((errors.ModelRateLimitError,), "is limiting our rate", True),
    ((errors.ModelNotFoundError,), "was not found. Check the model's name and url", False),
    ((errors.ModelContextWindowExceededError,), "cannot take a prompt this long", False),
    ((errors.ContentFilterError,), "refused to answer, or its content filter stopped the reply", False),
    ((errors.ModelRequestRejectedError, errors.UserError), "rejected the request", False),
    ((errors.ModelTimeoutError, httpx2.TimeoutException), "did not answer in time", True),
    ((errors.ModelConnectionError, httpx2.TransportError), "could not be reached, or its reply was cut off", True),
    ((errors.ModelUnavailableError, errors.ModelServerError), "is unavailable", True),
)


class Rounds:
    """Build it on a thread: it loads the price list."""

    def __init__(self, model: Model[Any], label: str, max_tokens: int | None, temperature: float | None) -> None:
        self._model = model
        self._label = label
        self._settings = ModelSettings()
        if max_tokens is not None:
            self._settings["max_tokens"] = max_tokens
        if temperature is not None:
            self._settings["temperature"] = temperature
        get_snapshot()

    async def run(self, prompt: Prompt, on_text: Callable[[str], None] | None) -> Reply:
        messages, parameters = _messages(prompt), _parameters(prompt)
        try:
            response = await self._request(messages, parameters, on_text)
        except Exception as error:
            # The libraries let all sorts through on a malformed reply, and their messages quote content and keys.
            raise self._failure(error) from None
        self._check_ending(response)
        calls = tuple(ToolCall(part.tool_call_id, part.tool_name, _arguments(part)) for part in response.tool_calls)
        text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart)).strip()
        if not (text or calls or (prompt.rounds and any(result.told for result in prompt.rounds[-1].results))):
            raise ModelError(f"{self._label} gave an empty reply.", retryable=True)
        return Reply(text, calls, _usage(response), response.model_name or self._model.model_name, _state(response))

    async def _request(
        self,
        messages: list[ai.ModelMessage],
        parameters: ModelRequestParameters,
        on_text: Callable[[str], None] | None,
    ) -> ai.ModelResponse:
        options: Json = {"model_settings": self._settings, "model_request_parameters": parameters, "instrument": False}
        if on_text is None:
            return await model_request(self._model, messages, **options)
        async with model_request_stream(self._model, messages, **options) as stream:
            async for event in stream:
                if piece := _new_text(event):
                    on_text(piece)
            return stream.get()

    def _check_ending(self, response: ai.ModelResponse) -> None:
        if response.finish_reason == "length":
            raise ModelError(f"{self._label} reached its length limit before it finished. Raise max_tokens.")
        if response.finish_reason == "content_filter":
            raise ModelError(f"{self._label} refused to answer, or its content filter stopped the reply.")
        if response.finish_reason not in ("stop", "tool_call"):
            note = _note((response.provider_details or {}).get("finish_reason"))
            raise ModelError(f"The reply from {self._label} was cut off{note}.", retryable=True)

    def _failure(self, error: Exception) -> ModelError:
        cause, retryable = _cause(error)
        if not isinstance(error, errors.ModelAPIError):
            return ModelError(f"{self._label} {cause}{_note(type(error).__name__)}.", retryable=retryable)
        status = f"HTTP {error.status_code}" if isinstance(error, errors.ModelHTTPError) else None
        wait = (error.retry_after or _RATE_LIMIT_SECONDS) if isinstance(error, errors.ModelRateLimitError) else None
        note = _note(status, error.provider_error_code or error.provider_error_type)
        return ModelError(f"{self._label} {cause}{note}.", retryable=retryable, retry_after=wait)


def _cause(error: BaseException) -> tuple[str, bool]:
    link: BaseException | None = error
    while link:
        if isinstance(link, outbound.PrivateAddress):
            return "resolves to a private address. Set its url to allow that", False
        if isinstance(link, outbound.TooLarge):
            return "sent a reply that is too large", False
        link = link.__cause__
    for kinds, cause, retryable in _FAILURES:
        if isinstance(error, kinds):
            return cause, retryable
    if isinstance(error, errors.ModelHTTPError):
        return "did not serve the request", error.status_code >= 500 or error.status_code in (408, 409)
    return "sent a reply that was cut off or could not be read", True


def _note(*codes: object) -> str:
    """Codes for the log. A provider's free text is left out, since it may quote the prompt or the key."""
    shown = [code for code in codes if isinstance(code, str) and re.fullmatch(r"HTTP \d+|[A-Za-z_]{1,40}", code)]
    return f" ({', '.join(shown)})" if shown else ""


def _parameters(prompt: Prompt) -> ModelRequestParameters:
    # Strict mode would make optional arguments required, and the gate validates them anyway.
    tools = [
        ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters, strict=False)
        for t in prompt.tools
    ]
    instructions = (
        ai.InstructionPart(content=prompts.system(prompt)),
        ai.InstructionPart(content=prompts.preamble(prompt), dynamic=True),
    )
    return ModelRequestParameters(function_tools=tools, instruction_parts=[i for i in instructions if i.content])


def _messages(prompt: Prompt) -> list[ai.ModelMessage]:
    messages = [_message(line) for line in prompts.conversation(prompt)]
    for past in prompt.rounds:
        if parts := _said(past.reply):
            results = [ai.ToolReturnPart(r.call.name, prompts.result(r), r.call.id) for r in past.results]
            origin = (past.reply.state or {}).get("provider")
            messages.append(ai.ModelResponse(parts, provider_name=origin, model_name=past.reply.model or None))
            messages.append(ai.ModelRequest(results) if results else _message(prompts.carry_on()))
    return messages


def _message(line: prompts.Line) -> ai.ModelMessage:
    role, text = line
    return ai.ModelRequest([ai.UserPromptPart(text)]) if role == "user" else ai.ModelResponse([ai.TextPart(text)])


def _said(reply: Reply) -> list[ai.ModelResponsePart]:
    if reply.state and "parts" in reply.state:
        return _PARTS.validate_python(reply.state["parts"])
    text = [ai.TextPart(reply.text)] if reply.text else []
    return [*text, *map(_called, reply.tool_calls)]


def _called(call: ToolCall) -> ai.ToolCallPart:
    """Providers take only an object as arguments, even when they are echoing their own mistake."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"INVALID_JSON": call.arguments}
    return ai.ToolCallPart(call.name, arguments, call.id)


def _state(response: ai.ModelResponse) -> Json | None:
    """Reasoning and its signatures must go back exactly as they came, with the results of the calls they led to."""
    signed = any(isinstance(part, ai.ThinkingPart) or part.provider_details for part in response.parts)
    if not (signed and response.tool_calls):
        return None
    parts = _PARTS.dump_python(list(response.parts), mode="json")
    return {"provider": response.provider_name, "parts": [{k: v for k, v in p.items() if v is not None} for p in parts]}


def _new_text(event: ai.ModelResponseStreamEvent) -> str:
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)):
            return text
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
            return text
    return ""


def _arguments(part: ai.ToolCallPart) -> Json | str:
    text = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
    with suppress(ValueError):
        if isinstance(value := parse_json(text.strip() or "{}"), dict):
            return value
    return text


def _usage(response: ai.ModelResponse) -> Usage:
    try:
        cost = float(response.cost().total_price)
    except (LookupError, ValueError):  # The model has no known price, or the server reported no usage.
        cost = 0.0
    return Usage(response.usage.input_tokens, response.usage.output_tokens, cost)
