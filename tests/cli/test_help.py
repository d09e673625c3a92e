import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from truefuse.cli.main import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize(
    "name", [*COMMANDS, *(f"network {n}" for n in COMMANDS["network"].commands)]
)
def test_help_shows_no_python_type(name):
    text = CliRunner().invoke(app, [*name.split(), "--help"]).output
    assert "Options:" in text and not re.findall(r"<[^ ]+>", text)
