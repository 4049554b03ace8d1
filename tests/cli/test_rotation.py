import base64

from tests.processes import constal

AGENT = """
from constal import agent

@agent(id="echo", version="1")
async def echo(text, ctx):
    return text
"""


def test_after_a_rotation_only_the_new_key_opens_the_data(tmp_path):
    (tmp_path / "echo.py").write_text(AGENT)
    key, successor = tmp_path / "installation.key", tmp_path / "installation.key.next"

    def recall(**variables):
        done = constal(tmp_path, "run", f"{tmp_path}/echo.py:echo", "--input", '"kept"', "--event-id", "e", **variables)
        return done.stdout.strip() or done.stderr

    assert recall() == '"kept"'
    old = key.read_text()
    assert constal(tmp_path, "rotate-key").returncode == 0
    assert "not the one that sealed" in recall(CONSTAL_KEY=old)

    # As if it had been killed between the database and the file.
    new = key.replace(successor).read_text()
    key.write_text(old)
    assert (recall(), key.read_text(), successor.exists()) == ('"kept"', new, False)

    third = base64.b64encode(b"3" * 32).decode()
    assert constal(tmp_path, "rotate-key", CONSTAL_KEY=new, CONSTAL_NEW_KEY=third).returncode == 0
    assert recall(CONSTAL_KEY=third) == '"kept"'
