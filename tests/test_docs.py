"""The examples in the docs give what they show, and every link leads somewhere.

A ```console block is run, in a folder that has `testdata` and the `sample` that docs/decode.md
makes. A ```text block shows a recording that is not in the repository. In an output, a line of
`...` stands for any number of lines.
"""

import os
import re
import subprocess

import pytest

from support.flow import has_libipt
from support.programs import BUILD, ROOT, TESTDATA, TIMEOUT_SECONDS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)


def examples(page, kind="console"):
    """Each command of the page's blocks, with the output that is shown for it."""
    return [example.split("\n", 1)
            for language, block in BLOCK.findall(page.read_text()) if language == kind
            for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]


def fits(shown, output):
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r" *\n"
                      for line in shown.splitlines())
    return re.fullmatch(pattern, output) is not None


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", filter(examples, PAGES), ids=lambda page: page.name)
def test_the_examples_give_what_they_show(auxflow, tmp_path, page):
    (tmp_path / "testdata").symlink_to(TESTDATA)
    if page.name != "decode.md":
        auxflow("pack", "testdata/pt.data", "--symfs", "testdata/symfs", "-o", "sample",
                cwd=tmp_path)
    for command, shown in examples(page):
        if "libipt" in shown and not has_libipt():
            continue
        result = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, text=True, timeout=TIMEOUT_SECONDS,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C", "PATH": f"{BUILD}:{os.environ['PATH']}"})
        assert result.returncode == 0, f"{command}\n{result.stdout}"
        assert fits(shown, result.stdout), f"{command} gave:\n{result.stdout}"


@pytest.mark.parametrize("shown", ["a\n", "a\nc\n", "...\nb\n", "a\n...\nd\n", ""])
def test_other_output_does_not_fit(shown):
    assert fits("a\n...\nc\n", "a\nb\nc\n") and not fits(shown, "a\nb\nc\n")


def test_no_example_on_a_sample_escapes_the_test():
    for page in PAGES:
        assert not re.search(r"^ *\$ auxflow", BLOCK.sub("", page.read_text()), re.MULTILINE), page
        for command, _ in examples(page, "text"):
            assert not re.search(r"\b(sample|testdata)\b", command), page


def test_the_recipes_use_options_that_their_command_has(auxflow):
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    used = {}
    for command, words in re.findall(r"^(?:    |\$ )auxflow (\w+) ([^|#\n]*)", text, re.MULTILINE):
        used.setdefault(command, set()).update(re.findall(r" (--[\w-]+)", " " + words))
    del used["COMMAND"]
    for command, options in used.items():
        assert options <= set(re.findall(r"--[\w-]+", auxflow(command, "--help").stdout)), command


def test_each_link_leads_somewhere():
    for page in [*PAGES, TESTDATA / "README.md", ROOT / "tools/synth/README.md"]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_readme_lists_each_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_pages_that_the_sources_name_exist():
    sources = [source for folder in ("decoder", "formats", "include", "library", "tools")
               for source in (ROOT / folder).rglob("*.[ch]")]
    named = set(re.findall(r"docs/[\w-]+\.md", "".join(source.read_text() for source in sources)))
    assert named and [name for name in named if not (ROOT / name).exists()] == []
