import base64
import socket
import stat
import subprocess
import sys
from contextlib import closing

from django.core.management import call_command

from tests.adapters.provider_servers import Fails, provider_server
from tests.processes import Customer, Demo, constal


def test_the_models_match_their_migrations():
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_the_sdk_imports_no_django():
    check = "import constal, sys; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = constal(tmp_path, "demo", "--port", port)
    assert done.returncode == 1
    assert (
        done.stderr
        == f"constal: Cannot listen on port {port} of 127.0.0.1: it is in use. Choose another with --port.\n"
    )


def test_a_missing_or_wrong_key_stops_start_up_and_is_not_replaced(tmp_path):
    assert constal(tmp_path, "staff", "ada@example.com").returncode == 0
    key = tmp_path / "installation.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.unlink()
    assert "there is no installation key" in constal(tmp_path, "serve").stderr and not key.exists()
    assert (
        "not the one that sealed" in constal(tmp_path, "serve", CONSTAL_KEY=base64.b64encode(b"x" * 32).decode()).stderr
    )


def test_a_provider_without_its_key_is_named(tmp_path):
    done = constal(
        tmp_path, "demo", "--port", 0, CONSTAL_MODEL="anthropic:any", ANTHROPIC_API_KEY="", ANTHROPIC_BASE_URL=""
    )
    assert done.returncode == 1 and "set ANTHROPIC_API_KEY" in done.stderr


def test_a_wrong_provider_key_is_logged_without_the_key_and_the_customer_reaches_a_person(tmp_path):
    with provider_server(Fails(401)) as server:
        model = {"CONSTAL_MODEL": "openai:any", "OPENAI_API_KEY": "sk-wrong", "OPENAI_BASE_URL": f"{server.url}/v1"}
        with closing(Demo(tmp_path, **model)) as demo:
            customer = Customer(demo.url, demo.details["channel"])
            customer.say("hello")
            customer.next("handoff")
            assert [event["type"] for event in customer.events()] == ["message", "notice", "handoff"]
    assert "openai:any is answering" in demo.log and "401" in demo.log and "sk-wrong" not in demo.log
    assert stat.S_IMODE((tmp_path / "demo.json").stat().st_mode) == 0o600
