"""Loopback servers that speak each model provider's wire format.

    with provider_server(Says(calls=[("get_order", {"id": "7"})]), Says("It has shipped.")) as server:
        settings = {"model": "openai-compatible:any", "url": f"{server.url}/v1"}

One server speaks every format, chosen by the request's path. It gives its answers in order and then repeats the
last. An answer may be a function of the request's body.
"""

import asyncio
import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.servers import serving

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100
SIGNATURE = "c2lnbmVkLXRob3VnaHRz"


@dataclass
class Says:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments. Arguments given as a string are sent as they are."""
    ending: str = "stop"
    """One of "stop", "length" and "refusal"."""
    thinks: bool = False
    cut: str | None = None
    """Stop before the ending: "closed" ends the body properly, "dropped" breaks the connection, "stalled" hangs."""


@dataclass
class Fails:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict


class ProviderServer:
    def __init__(self, answers):
        self.answers = list(answers)
        self.requests = []
        self.url = None

    async def __call__(self, scope, receive, send):
        data, more = b"", True
        while more:
            message = await receive()
            data, more = data + message.get("body", b""), message.get("more_body")
        path, body = scope["path"], json.loads(data)
        self.requests.append(Seen(path, {k.decode(): v.decode() for k, v in scope["headers"]}, body))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(body) if callable(answer) else answer
        if isinstance(answer, Fails):
            await _start(send, answer.status, "application/json", answer.headers)
            return await send({"type": "http.response.body", "body": json.dumps(answer.body).encode()})

        speak = next(speak for pattern, speak in FORMATS.items() if re.fullmatch(pattern, path))
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        whole, events, ending = speak(answer, model, len(self.requests))
        if body.get("stream") or path.endswith(":streamGenerateContent"):
            kind, pieces = "text/event-stream", [_event(e) for e in (events if answer.cut else events + ending)]
        else:
            kind, pieces = "application/json", [json.dumps(whole)[: 40 if answer.cut else None]]
        await _start(send, 200, kind, {})
        for piece in pieces:
            await send({"type": "http.response.body", "body": piece.encode(), "more_body": True})
            await asyncio.sleep(0)
        if answer.cut == "stalled":
            await receive()
        elif answer.cut != "dropped":
            await send({"type": "http.response.body"})
        return None


@contextmanager
def provider_server(*answers):
    server = ProviderServer(answers)
    with serving(server) as server.url:
        yield server


async def _start(send, status, kind, headers):
    pairs = [(k.encode(), v.encode()) for k, v in {"content-type": kind, **headers}.items()]
    await send({"type": "http.response.start", "status": status, "headers": pairs})


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _words(text):
    return re.findall(r"\s*\S+", text)


def _encoded(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


# Each format gives the whole reply, the events of its stream, and the events that end that stream.


def chat_completions(says, model, turn):
    head = {"id": f"chatcmpl-{turn}", "created": 1750000000, "model": model}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    reasons = {"stop": "tool_calls" if says.calls else "stop", "length": "length", "refusal": "content_filter"}
    calls = [
        {"id": f"call_{turn}_{n}", "type": "function", "function": {"name": name, "arguments": _encoded(arguments)}}
        for n, (name, arguments) in enumerate(says.calls)
    ]

    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in _words(says.text))]
    for n, call in enumerate(calls):
        deltas.append({"tool_calls": [{**call, "index": n, "function": {**call["function"], "arguments": ""}}]})
        for half in _halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": n, "function": {"arguments": half}}]})
    message = {"role": "assistant", "content": says.text or None, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "finish_reason": reasons[says.ending]}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    ending = [chunk({}, reasons[says.ending]), {**chunk({}), "choices": [], "usage": usage}, "[DONE]"]
    return whole, [chunk(delta) for delta in deltas], ending


def responses(says, model, turn):
    items, events = [], []

    def add(item, blank, kind=None, pieces=()):
        place = {"output_index": len(items)}
        events.append({"type": "response.output_item.added", **place, "item": {**item, **blank}})
        for piece in pieces:
            delta = {"item_id": item["id"], "content_index": 0, "delta": piece, "logprobs": []}
            events.append({"type": f"response.{kind}.delta", **place, **delta})
        events.append({"type": "response.output_item.done", **place, "item": item})
        items.append(item)

    if says.thinks:
        add({"type": "reasoning", "id": f"rs_{turn}", "summary": [], "encrypted_content": SIGNATURE}, {})
    if says.text:
        content = [{"type": "output_text", "text": says.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{turn}", "role": "assistant", "status": "completed"}
        add({**message, "content": content}, {"content": []}, "output_text", _words(says.text))
    for n, (name, arguments) in enumerate(says.calls):
        call = {"type": "function_call", "id": f"fc_{turn}_{n}", "call_id": f"call_{turn}_{n}", "name": name}
        text = _encoded(arguments)
        add({**call, "arguments": text}, {"arguments": ""}, "function_call_arguments", _halves(text))

    head = {"id": f"resp_{turn}", "object": "response", "created_at": 1750000000, "model": model}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    if reason := {"length": "max_output_tokens", "refusal": "content_filter"}.get(says.ending):
        whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    events.insert(0, {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    *events, last = ({**event, "sequence_number": n} for n, event in enumerate(events))
    return whole, events, [last]


def anthropic_messages(says, model, turn):
    blocks, events = [], []

    def add(block, blank, deltas):
        place = {"index": len(blocks)}
        events.append({"type": "content_block_start", **place, "content_block": {**block, **blank}})
        events.extend({"type": "content_block_delta", **place, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", **place})
        blocks.append(block)

    if says.thinks:
        deltas = [{"type": "thinking_delta", "thinking": "Hmm."}, {"type": "signature_delta", "signature": SIGNATURE}]
        add({"type": "thinking", "thinking": "Hmm.", "signature": SIGNATURE}, {"thinking": "", "signature": ""}, deltas)
    if says.text:
        deltas = [{"type": "text_delta", "text": word} for word in _words(says.text)]
        add({"type": "text", "text": says.text}, {"text": ""}, deltas)
    for n, (name, arguments) in enumerate(says.calls):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(_encoded(arguments))]
        add({"type": "tool_use", "id": f"toolu_{turn}_{n}", "name": name, "input": arguments}, {"input": {}}, deltas)

    reasons = {"stop": "tool_use" if says.calls else "end_turn", "length": "max_tokens", "refusal": "refusal"}
    stop = {"stop_reason": reasons[says.ending], "stop_sequence": None}
    head = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": model}
    start = {**head, "content": [], "stop_reason": None, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}
    whole = {**head, **stop, "content": blocks, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}}
    last = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    return whole, [{"type": "message_start", "message": start}, *events], [last, {"type": "message_stop"}]


def gemini_content(says, model, turn):
    def reply(parts, **more):
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS if more else 1}
        candidate = {"index": 0, "content": {"role": "model", **({"parts": parts} if parts else {})}, **more}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": f"r{turn}"}

    reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[says.ending]
    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in says.calls]
    if says.thinks and calls:
        calls[0]["thoughtSignature"] = SIGNATURE
    whole = reply([{"text": says.text}, *calls] if says.text else calls, finishReason=reason)
    events = [reply([part]) for part in (*({"text": word} for word in _words(says.text)), *calls)]
    return whole, events, [reply([{"text": ""}], finishReason=reason)]


FORMATS = {
    "/v1/chat/completions": chat_completions,
    "/v1/responses": responses,
    "/v1/messages": anthropic_messages,
    "/v1beta/models/[^/]+:(generateContent|streamGenerateContent)": gemini_content,
}
