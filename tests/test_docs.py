"""The manual's Python runs, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from abl_logic.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if SAMPLE.search(page.read_text()) and page != TUTORIAL],
    ids=lambda page: page.name,
)
def test_samples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "kb", tmp_path / "kb")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": page.stem}
    for sample in SAMPLE.finditer(text):
        padding = "\n" * text.count("\n", 0, sample.start(1))
        exec(compile(padding + sample[1], page, "exec"), names)


def test_the_tutorial_leads_from_rules_and_pictures_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, printed = TUTORIAL.read_text(), {}
    name, rules = re.search(r'^```prolog title="(.*?)"\n(.*?)^```', text, re.MULTILINE | re.DOTALL).groups()
    Path(name).write_text(rules)
    exec(SAMPLE.search(text)[1], {})
    for arguments in map(shlex.split, re.findall(r"^abl-logic (.*)", text, re.MULTILINE)):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        printed[arguments[0]] = done.stdout
    assert "dice/3.png,dice/4.png,3,4,7," in printed["predict"].replace("\\", "/")
    assert "dice.lp:" in printed["explain"]
    assert Path("run/report.html").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:] if page.stem != "index"} <= set(
        re.findall(r"docs/[\w-]+\.md", PAGES[0].read_text())
    )
