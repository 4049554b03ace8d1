import asyncio
import json
import socket
import subprocess
import sys
import traceback
from contextlib import aclosing
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from constal.adapters.providers import Provider, environment, needs_key
from constal.lib import canonical
from constal.sdk.model import ModelError, Prompt, Reply, Round, ToolCall, ToolResult, ToolSpec
from tests.adapters.provider_servers import INPUT_TOKENS, OUTPUT_TOKENS, SIGNATURE, Fails, Says, provider_server

KEY = "sk-secret-123"
MODELS = {
    "anthropic": "anthropic:claude-sonnet-5-5",
    "gemini": "gemini:gemini-3.5-flash",
    "responses": "openai:gpt-5.4",
    "chat": "openai:gpt-4o",
    "ollama": "ollama:qwen3:8b",
    "compatible": "openai-compatible:acme/small:q4",
}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}, "note": {"type": "string"}}, "required": ["id"]}
ASK = Prompt("Be brief.", "Where is my parcel?", tools=(ToolSpec("get_order", "Find an order.", SCHEMA),))

every_format = pytest.mark.parametrize("kind", MODELS)
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def shared_server():
    with provider_server() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.requests.clear()
    return shared_server


def provider(server, kind, **settings):
    url = server.url if kind in ("anthropic", "gemini") else f"{server.url}/v1"
    return Provider("acme", {"model": MODELS[kind], "url": url, **settings})


def generate(server, kind, answer, streamed=False, prompt=ASK, secret=KEY, pieces=None, **settings):
    async def run():
        on_text = ([] if pieces is None else pieces).append if streamed else None
        async with aclosing(provider(server, kind, **settings)) as model:
            return await model.generate(prompt, secret, on_text)

    server.answers = [answer]
    return asyncio.run(run())


def failure(server, *args, **kwargs):
    before = len(server.requests)
    with pytest.raises(ModelError) as caught:
        generate(server, *args, **kwargs)
    logged = "".join(traceback.format_exception(caught.value))
    assert KEY not in logged and "parcel" not in logged
    assert len(server.requests) - before <= 1
    return caught.value


def after(reply, told=False):
    reply = TypeAdapter(Reply).validate_json(canonical.encode(reply))
    results = tuple(ToolResult(call, "done", {"state": "shipped"}, "Shipped.", told) for call in reply.tool_calls)
    return replace(ASK, rounds=(Round(reply, results),))


def error_body(kind, status):
    message = f"Trouble with {KEY} and the parcel."
    if kind == "anthropic":
        name = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}.get(status, "api")
        return {"type": "error", "error": {"type": f"{name}_error", "message": message}}
    if kind == "gemini":
        names = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {"error": {"code": status, "message": message, "status": names.get(status, "INTERNAL")}}
    code = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}.get(status)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


@every_format
@both_ways
def test_a_reply_has_its_text_usage_and_cost(server, kind, streamed):
    pieces = []
    reply = generate(server, kind, Says("It ships on Monday."), streamed, pieces=pieces, max_tokens=321)

    assert (reply.text, reply.tool_calls, reply.state) == ("It ships on Monday.", (), None)
    assert pieces == (["It", " ships", " on", " Monday."] if streamed else [])
    assert reply.model == MODELS[kind].partition(":")[2]
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert (0 < reply.usage.cost < 0.01) if needs_key(MODELS[kind]) else reply.usage.cost == 0
    [request] = server.requests
    header = "x-goog-api-key" if kind == "gemini" else "authorization"
    assert request.headers[header].removeprefix("Bearer ") == KEY
    for expected in ("Be brief.", "Where is my parcel?", "Find an order.", '"required": ["id"]', ": 321"):
        assert expected in json.dumps(request.body)


@every_format
@both_ways
def test_parallel_tool_calls_come_out_and_their_results_go_back(server, kind, streamed):
    calls = [("get_order", {"id": "A1"}), ("get_order", {"id": "B2"})]
    reply = generate(server, kind, Says("Looking.", calls), streamed)
    assert [(call.name, call.arguments) for call in reply.tool_calls] == calls
    assert len({call.id for call in reply.tool_calls}) == 2
    assert reply.state is None

    assert generate(server, kind, Says("Both left."), streamed, after(reply)).text == "Both left."
    sent = json.dumps(server.requests[-1].body)
    assert sent.count("shipped") == 2 and "Looking." in sent
    assert all(sent.count(call.id) == 2 for call in reply.tool_calls)


@pytest.mark.parametrize("kind", ["anthropic", "gemini", "responses"])
@both_ways
def test_signed_reasoning_goes_back_with_the_results_and_is_never_shown(server, kind, streamed):
    pieces = []
    reply = generate(server, kind, Says(calls=[("get_order", {"id": "A1"})], thinks=True), streamed, pieces=pieces)
    assert (reply.text, pieces) == ("", [])
    assert len(canonical.encode(reply.state)) < 500

    last = generate(server, kind, Says("It left.", thinks=True), streamed, after(reply))
    assert json.dumps(server.requests[-1].body).count(SIGNATURE) == 1
    assert (last.text, last.state) == ("It left.", None)


@pytest.mark.parametrize("kind", ["anthropic", "responses", "compatible"])
@pytest.mark.parametrize("arguments", ['{"id": ', "[1, 2]", '{"id": NaN}'])
def test_arguments_that_are_not_an_object_come_back_as_a_string(server, kind, arguments):
    reply = generate(server, kind, Says(calls=[("get_order", arguments)]), streamed=True)
    assert reply.tool_calls[0].arguments == arguments
    assert generate(server, kind, Says("Sorry."), prompt=after(reply)).text == "Sorry."


def test_a_call_without_arguments_has_an_empty_object(server):
    assert generate(server, "compatible", Says(calls=[("get_order", "")]), True).tool_calls[0].arguments == {}


@every_format
@both_ways
@pytest.mark.parametrize("cut", ["closed", "dropped"])
def test_a_reply_that_is_cut_off_is_an_error(server, kind, streamed, cut):
    error = failure(server, kind, Says("Your refund is", [("get_order", {"id": "A1"})], cut=cut), streamed)
    assert error.retryable and "cut off" in str(error)


@every_format
def test_a_stalled_stream_times_out(server, kind):
    error = failure(server, kind, Says("Your refund is", cut="stalled"), True, timeout=0.2)
    assert error.retryable and "in time" in str(error)


@every_format
@both_ways
@pytest.mark.parametrize(("ending", "words"), [("length", "max_tokens"), ("refusal", "refused")])
def test_a_length_limit_or_refusal_is_an_error(server, kind, streamed, ending, words):
    error = failure(server, kind, Says("Your parcel", ending=ending), streamed)
    assert not error.retryable and words in str(error)


@every_format
@both_ways
def test_an_empty_reply_is_right_only_when_the_customer_was_already_told(server, kind, streamed):
    called = Reply(tool_calls=(ToolCall("call_1", "get_order", {"id": "A1"}),))
    assert generate(server, kind, Says(), streamed, after(called, told=True)).text == ""
    assert "empty" in str(failure(server, kind, Says(), streamed, after(called)))


@every_format
@both_ways
def test_a_failure_takes_one_request_and_says_whether_to_try_again(server, kind, streamed):
    def answered(status, **headers):
        return failure(server, kind, Fails(status, error_body(kind, status), headers), streamed)

    assert "API key" in str(answered(401)) and "name" in str(answered(404))
    assert [answered(status).retryable for status in (400, 401, 404, 429, 500, 503)] == [False] * 3 + [True] * 3
    assert answered(429, **{"retry-after": "7"}).retry_after == 7
    assert answered(429).retry_after > 0
    assert answered(503, **{"retry-after": "7"}).retry_after is None
    answered(307, location=f"{server.url}/elsewhere")


def test_gemini_reports_a_wrong_key_as_a_bad_request(server):
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
    message = "API key not valid. Please pass a valid API key."
    body = {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT", "details": details}}
    error = failure(server, "gemini", Fails(400, body))
    assert not error.retryable and "API key" in str(error)


def test_an_account_without_credit_is_not_waited_for(server):
    body = {"error": {"message": "No credit.", "type": "insufficient_quota", "code": "insufficient_quota"}}
    error = failure(server, "responses", Fails(429, body))
    assert (error.retryable, error.retry_after) == (False, None)


@every_format
@both_ways
def test_an_address_that_is_not_a_model_is_an_error(server, kind, streamed):
    failure(server, kind, Fails(200, {"hello": "parcel"}), streamed)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        error = failure(server, kind, Says(), streamed, url=f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert error.retryable and "could not be reached" in str(error)


@every_format
def test_a_rotated_key_takes_effect(server, kind):
    async def run():
        async with aclosing(provider(server, kind)) as model:
            for key in ("first-key", "second-key\n"):
                await model.generate(ASK, key, None)

    server.answers = [Says("Hello.")]
    asyncio.run(run())
    first, second = (str(request.headers) for request in server.requests)
    assert "first-key" in first and "second-key" in second and "first-key" not in second


@every_format
def test_keys_in_the_environment_are_never_used(server, kind, monkeypatch):
    for name in (environment(MODELS[kind])[0], "GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "from-the-environment")
    generate(server, kind, Says("Hello."))
    if needs_key(MODELS[kind]):
        assert "needs an API key" in str(failure(server, kind, Says("Hello."), secret=None))
    else:
        generate(server, kind, Says("Hello."), secret=None)
    assert "from-the-environment" not in str(server.requests)


def test_a_mangled_key_is_not_sent(server):
    assert not failure(server, "chat", Says("Hello."), secret=f"{KEY}\nmore").retryable
    assert server.requests == []


def test_openai_is_asked_not_to_keep_the_conversation(server):
    generate(server, "responses", Says("Hello."))
    assert (server.requests[0].path, server.requests[0].body["store"]) == ("/v1/responses", False)


def test_anthropic_is_asked_to_cache_the_instructions(server):
    generate(server, "anthropic", Says("Hello."))
    first = server.requests[0].body["system"][0]
    assert first["text"] == "Be brief." and "cache_control" in first


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "gpt-4o"}, "PROVIDER:NAME"),
        ({"model": "openai:"}, "PROVIDER:NAME"),
        ({"model": "openai-compatible:small"}, 'needs a "url"'),
        ({"model": "ollama:small", "url": "localhost:11434"}, "url"),
        ({"model": "openai:gpt-4o", "api_key": KEY}, "api_key"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        Provider("acme", settings)
    assert KEY not in str(caught.value)


def test_each_provider_names_its_usual_variables():
    assert environment("anthropic:any") == ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
    assert environment("google:any") == environment("gemini:any")
    assert not needs_key("ollama:qwen3:8b")


def test_no_provider_library_is_imported_before_the_first_round():
    code = (
        "import sys; from constal.adapters.providers import Provider; Provider('acme', {'model': 'openai:any'});"
        "assert not {'pydantic_ai', 'openai', 'anthropic', 'google.genai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_probe_makes_one_small_round_and_explains_a_refusal(server):
    async def probe(answer):
        server.answers = [answer]
        async with aclosing(provider(server, "chat")) as model:
            return await model.probe(KEY, {})

    assert f"using {INPUT_TOKENS + OUTPUT_TOKENS:,} tokens" in asyncio.run(probe(Says("OK"))).value
    assert "did not accept the API key" in asyncio.run(probe(Fails(401))).reason
