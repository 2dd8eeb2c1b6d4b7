"""The manual and the help say what the commands do today."""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path

import pytest
from typer.main import get_command

import frametune as ft
from frametune.cli.app import app
from frametune.sources.files.paths import COMPRESSIONS, UNREAD, Kind

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "command-line.md").read_text(encoding="utf-8")
SECTIONS = dict(part.split("\n", 1) for part in PAGE.split("\n## ")[1:])
COMMANDS = get_command(app).commands


def flags_in(section):
    return set(re.findall(r"`(--[a-z-]+)`", SECTIONS[section]))


def examples_in(text):
    return re.findall(r"(?m)^ *frametune (.+)$", text)


def test_every_command_has_its_section():
    assert list(SECTIONS) == ["Output", "Reading files", *COMMANDS]
    assert re.findall(r"(?m)^\| \[`(\w+)`\]", PAGE) == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_lists_exactly_the_commands_flags(name):
    spellings = [flag for each in COMMANDS[name].params for flag in (*each.opts, *each.secondary_opts)]
    documented = flags_in(name) | (flags_in("evaluate") if "those of `evaluate`" in SECTIONS[name] else set())
    if "--encoding" in spellings:
        documented |= flags_in("Reading files")
    assert {flag for flag in spellings if flag.startswith("--")} - {"--format"} == documented


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"demo"}))
def test_the_helps_examples_are_on_the_page(run, name):
    examples = examples_in(run(f"{name} --help").out)
    assert examples
    for example in examples:
        assert any(line.startswith(example) for line in examples_in(SECTIONS[name]))


def test_the_examples_run(run):
    for example in examples_in(PAGE):
        outcome = run(f"{example} --n-jobs 1" if example.startswith("tune") else example)
        assert outcome.code == 0, (example, outcome.err)
    assert "Churn, this quarter" in Path("report.html").read_text(encoding="utf-8")
    assert Path("dashboard/ft_leaderboard.parquet").is_file()


def test_the_models_and_their_grids():
    from frametune.tuning.presets import PRESETS, preset

    rows = re.findall(r"(?m)^\| `(\w+)` \| (\w+).* \| (`.*`) \|$", SECTIONS["tune"])
    assert [name for name, *_ in rows] == list(PRESETS)
    for name, predicts, parameters in rows:
        grid = preset(name, classification=predicts == "Labels")[1]
        assert re.findall(r"\w+", parameters) == [key.removeprefix("model__") for key in grid]


def test_the_files_page_lists_every_option_and_extension():
    page = (DOCS / "files.md").read_text(encoding="utf-8")
    options = re.findall(r"(?m)^\| `(\w+)` \|", page.partition("## Options")[2])
    assert options == [field.name for field in dataclasses.fields(ft.File)[1:]]
    named = defaultdict(set)
    for line in page.splitlines():
        fate = next((word for word in ("Refused", "Skipped") if line.endswith(f"| {word} |")), "Read")
        named[fate].update(re.findall(r"`(\.\w+)`", line))
    read = {*COMPRESSIONS, *(end for kind in Kind for end in kind.value)}
    assert named == {"Read": read, "Refused": set(UNREAD), "Skipped": {".crc"}}
