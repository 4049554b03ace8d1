import json

import pytest

from tests.adapters.provider_servers import Says, provider_server
from tests.processes import Process, constal
from tests.servers import until

AGENTS = """
import asyncio, pathlib
from pydantic import BaseModel
from constal import agent

HERE = pathlib.Path(__file__).parent

class Order(BaseModel):
    count: int

@agent(id="counter", version="1")
async def counter(order: Order, ctx):
    async def mark(token):
        with open(HERE / "marks", "a") as marks:
            marks.write("x")
    async def hold(token):
        (HERE / "held").touch()
        while order.count == 7 and not (HERE / "go").exists():
            await asyncio.sleep(0.05)
    print("working")
    await ctx.step("mark", mark)
    await ctx.step("hold", hold)
    await ctx.sleep(0.05)
    return {"share": 14 // order.count}

@agent(id="writer", version="1")
async def writer(topic: str, ctx):
    return (await ctx.turn(objective=topic)).text
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "agents.py").write_text(AGENTS)
    return tmp_path / "agents.py"


def test_a_known_event_id_resumes_a_killed_run_and_then_returns_it(home, file):
    command = ["run", f"{file}:counter", "--input", '{"count": 7}', "--event-id", "e1"]
    killed = Process(home, *command)
    until(file.with_name("held").exists, 60)
    killed.kill()
    file.with_name("go").touch()
    assert [json.loads(constal(home, *command).stdout) for _ in range(2)] == [{"share": 2}] * 2
    assert file.with_name("marks").read_text() == "x"


def test_the_model_comes_from_the_environment(home, file):
    with provider_server(Says("A poem.")) as server:
        model = {"CONSTAL_MODEL": "openai-compatible:any", "CONSTAL_MODEL_URL": f"{server.url}/v1"}
        assert constal(home, "run", f"{file}:writer", "--input", '"tents"', **model).stdout == '"A poem."\n'


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("counter", "{count: 1}", "--input is not JSON"),
        ("counter", '{"count": "many"}', "count: Input should be a valid integer"),
        ("absent", "1", "agents: counter, writer"),
        ("counter", '{"count": 0}', "the run is failed. ZeroDivisionError"),
    ],
)
def test_a_fault_is_named_and_exits_with_an_error(home, file, name, given, cause):
    done = constal(home, "run", f"{file}:{name}", "--input", given)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr.splitlines()[-1]
