import sys

import pytest

from constal import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `constal` in this process, on the tests' own installation, and gives what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["constal", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        cli.main()
        return capsys.readouterr()

    return run
