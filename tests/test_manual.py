"""The manual names only commands, options and pages that exist."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from apcp.cli.main import app

ROOT = Path(__file__).parents[1]
pages = pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)


def unknown_words(line):
    command, words = get_command(app), line.split()
    while words and hasattr(command, "commands") and not words[0].startswith(("-", "...")):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
    return [] if command.name == "airflow" else [word for word in words if word[:2] == "--" and word not in known]


def test_a_made_up_command_or_option_is_noticed():
    lines = "models pin 3 --reason x", "models nail 3", "run --when 8"
    assert [unknown_words(line) for line in lines] == [[], ["nail"], ["--when"]]


@pages
def test_every_command_exists(page):
    text = page.read_text("utf-8")
    code = "\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", text) + re.findall(r"(?m)^    (.*)", text))
    lines = re.findall(r"`apcp ([^`]+)`", text) + re.findall(r"(?m)(?:^|\$ |bin/|api-server )apcp ([^#\n]+)", code)
    assert {line: words for line in lines if (words := unknown_words(re.sub(r"[\[\]]|\\?\|\S+", "", line)))} == {}


@pages
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target
