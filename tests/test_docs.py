"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
import typer
from support import DEMO_PHOTO, ROOT, cli, write_shapes

from boxwright.cli import app
from boxwright.training.request import Request

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("boxwright ")]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with what the examples speak of."""
    write_shapes(tmp_path / "my-data", 10)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "examples", tmp_path / "photos")
    shutil.copy(DEMO_PHOTO, tmp_path / "photo.jpg")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_python_examples_run(desk):
    names = {}
    for page in PAGES:
        for block in blocks(page, "python"):
            exec(block, names)
    assert all((desk / name).exists() for name in ("cats.jpg", "report.html", "shipped/model.onnx"))


def test_the_readmes_commands_run(desk):
    for words in commands(ROOT / "README.md"):
        if words[0] != "serve":  # it has tests of its own
            done = cli(*shlex.split(re.sub(r"--minutes \d+", "--epochs 1", shlex.join(words))))
            assert done.returncode == 0, done.stderr
    assert (desk / "my-model/report.html").exists()


def test_every_command_parses():
    examples = [words for page in PAGES for words in commands(page)]
    assert len(examples) > 25
    for words in examples:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("boxwright", words)


def test_spec_files_are_valid(tmp_path):
    for block in (block for page in PAGES for block in blocks(page, "toml")):
        (tmp_path / "spec.toml").write_text(block)
        request = Request(
            tmp_path, tmp_path / "spec.toml", *[None] * 4, True, 0, False, False, None, "cpu"
        )
        assert request.start().spec.training.batch_size > 0


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


def test_help_has_examples_and_the_shell_completes(monkeypatch):
    commands = typer.main.get_command(app).commands
    for name, command in [*commands.items(), *commands["data"].commands.items()]:
        assert name == "data" or re.search(rf"boxwright (data )?{name}", command.help)
    for name, value in (
        ("_BOXWRIGHT_COMPLETE", "complete_bash"),
        ("COMP_WORDS", "boxwright det"),
        ("COMP_CWORD", "1"),
    ):
        monkeypatch.setenv(name, value)
    assert cli().stdout.split() == ["detect"]
