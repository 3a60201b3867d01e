"""The manual pages, the completion and the docs agree with --help."""

import re
import subprocess

import pytest

from support.programs import BUILD, ROOT

MANUAL = BUILD / "manual"


@pytest.fixture(scope="module")
def options(auxflow):
    """The long options of each command."""
    commands = re.findall(r"^  (\w+)  ", auxflow("--help").stdout, re.MULTILINE)
    assert "decode" in commands
    return {command: re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", auxflow(command, "-h").stdout, re.M)
            for command in commands}


def complete(*words):
    script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _auxflow; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(
        ["bash", "-c", script, MANUAL / "auxflow.bash", "auxflow", *words], text=True).split()


def test_each_command_has_a_page_with_its_options(options):
    for command, names in options.items():
        page = (MANUAL / f"man1/auxflow-{command}.1").read_text().replace(r"\-", "-")
        assert re.findall(r"\\fB(--[\w-]+)", page) == names
        assert rf"auxflow\-{command} (1)" in (MANUAL / "man1/auxflow.1").read_text()


def test_each_command_and_option_is_completed(options):
    assert set(complete("")) == {*options, "help", "--help", "--version"}
    for command, names in options.items():
        assert complete(command, "--") == names


@pytest.mark.parametrize("words, offers", [
    (["de"], ["decode"]),
    (["decode", "--show", "c"], ["calls"]),
    (["decode", "--format", "="], ["text", "csv", "jsonl"]),
    (["script", "--strict", "=", "overflow,tr"], ["overflow,truncated"]),
    (["export", "f"], ["folded", "flamegraph"]),
    (["export", "--wei"], ["--weight"]),
    (["stats", "--strict", ""], []),
    (["stats", "--symfs", ""], []),
])
def test_values_are_completed_and_files_left_to_bash(words, offers):
    assert complete(*words) == offers


def test_the_docs_name_each_option(options):
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    named = set(re.findall(r"--[\w-]+", text))
    assert {name for names in options.values() for name in names} - named == set()


def test_the_changelog_begins_with_this_version(auxflow):
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert auxflow("--version").stdout == f"auxflow {newest}\n"
