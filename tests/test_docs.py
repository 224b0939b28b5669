"""The vignettes and the examples in the manual run, and the README shows real output."""

import re
import runpy

import pytest
from support import ROOT

import waxglm as wg


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("path", sorted(ROOT.glob("vignettes/*.py")), ids=lambda path: path.stem)
def test_vignette_runs_and_prints(path, capsys):
    runpy.run_path(str(path))
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.stem
)
def test_examples_run_and_print_what_the_page_shows(path, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = path.read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"^```(python|text)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            capsys.readouterr()
            exec(block, names)
        else:
            printed = capsys.readouterr().out
            assert all(part in printed for part in block.split("...\n"))
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (path.parent / target).exists()


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(
        r"^\.\. auto\w+:: (?:waxglm\.)?(\w+)", (ROOT / "docs/api.rst").read_text(), re.M
    )
    assert set(listed) == set(wg.__all__)
