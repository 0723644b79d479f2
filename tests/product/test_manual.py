"""Every Python sample in the manual runs, and every link in it leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if samples(page)])
def test_samples_run(name, python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples.py").write_text("\n".join([*samples(PAGES[name]), "print('\\nall ran')"]))
    assert python("import runpy; runpy.run_path('samples.py', run_name='__main__')").endswith("all ran")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[name].read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[name].parent / (path or name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    text = PAGES["README.md"].read_text()
    assert [name for name in PAGES if f"(docs/{name})" not in text] == ["README.md"]


def test_the_walkthrough_shows_what_the_compiler_prints(python, tmp_path):
    page = PAGES["walkthrough.md"]
    (tmp_path / "samples.py").write_text("print('```')\n".join(samples(page)))
    printed = python(f"import runpy; runpy.run_path({str(tmp_path / 'samples.py')!r})", TENURE_ISA="baseline")
    shown = re.findall(r"^```text\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert [part.strip() for part in printed.split("```")[1:]] == [part.strip() for part in shown]
