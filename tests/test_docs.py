import re
import subprocess
import sys

from tests.processes import ROOT, constal, environment


def example(page):
    return re.search(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def test_the_readmes_agent_runs(tmp_path):
    (tmp_path / "greeter.py").write_text(example("README.md"))
    assert (
        constal(tmp_path / "new", "run", f"{tmp_path}/greeter.py:greeter", "--input", '"Ada"').stdout
        == '"Hello, Ada."\n'
    )


def test_the_testing_guides_example_passes_in_a_project_of_its_own(tmp_path):
    (tmp_path / "test_example.py").write_text(example("docs/testing.md"))
    home = tmp_path / "real-home"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=environment(home), capture_output=True
    )
    assert b"1 passed" in done.stdout and not home.exists()


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []
