"""The examples in the manual run as they are printed, and its generated pages are current."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from markdown_it import MarkdownIt

import bioensemble
from bioensemble.cli.commands import app
from bioensemble.service.local import running_service
from bioensemble.training.recipes.parsing import read_recipe
from bioensemble.training.recipes.shipped import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def example(page, language):
    return examples(page, language)[0]


def wording(text):
    """Figures differ between processors, and the width of columns with them."""
    return " ".join(re.sub(r"[\d.]*\d|─", " ", text).split())


@pytest.mark.heavy
def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch):
    *steps, serve = examples("docs/tutorial.md", "sh")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    done = subprocess.run(["sh", "-ec", "".join(steps)], cwd=tmp_path, capture_output=True)
    said = done.stdout.decode()
    assert done.returncode == 0, said + done.stderr.decode()
    shown = "".join(examples("docs/tutorial.md", "text")).splitlines()
    assert [line for line in shown if wording(line) not in wording(said)] == []
    assert float(re.search(r"on 84 test images: ([\d.]+) %", said)[1]) >= 90

    monkeypatch.chdir(tmp_path / "tutorial")
    written = "model-report/report.html", "evaluation/report.html", "scores.csv", "explained.png"
    assert [name for name in written if not Path(name).is_file()] == []
    tile = Path("images/test/noisy/glands-3/7.png")
    with running_service(shlex.split(serve)) as client:
        assert "<html" in client.get("/").text
        reply = client.post("/predict", files={"images": (tile.name, tile.read_bytes())})
    assert reply.json()["predictions"][0]["label"] == "noisy"


@pytest.mark.parametrize("name", ["commands.md", "settings.md", "api.md"])
def test_a_generated_page_is_current(name):
    page = runpy.run_path(ROOT / "docs/generate.py")["page"](name)
    assert (ROOT / "docs/reference" / name).read_text("utf-8") == page, "Run `make reference`."


def test_the_manual_types_only_commands_and_options_that_exist():
    commands = typer.main.get_group(app).commands
    blocks = [block for page in PAGES for block in MarkdownIt().parse(page.read_text("utf-8"))]
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    code = [t.content for t in tokens if t.type in ("code_inline", "code_block") or t.info == "sh"]
    typed = re.findall(r"^bioensemble ([a-z]+)([^#\n]*)", "\n".join(code), re.MULTILINE)
    assert {name for name, _ in typed} == set(commands)
    for name, rest in typed:
        known = {word for p in commands[name].params for word in (*p.opts, *p.secondary_opts)}
        assert set(re.findall(r"(?<=[ \[])--?[a-z][a-z-]*", rest)) <= known | {"--help"}, (
            name + rest
        )


@pytest.mark.heavy
def test_the_docstrings_examples_run(textures, save_folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, folder in enumerate(["my-images", "new-images", "test-images"]):
        save_folders(Path(folder), *textures({"stroma": 15, "tumour": 15}, seed=seed))
    page = "".join(examples("docs/reference/api.md", "pycon"))
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(page))
    quicker = code.replace('preset="fast"', 'members=["lbp"]').replace("more=", "epochs=1, more=")
    names = {"bioensemble": bioensemble, "Path": Path}
    exec(quicker, names)
    assert names["recalls"] == {"stroma": 1, "tumour": 1}
    assert list(names["per_folder"].label) == ["stroma", "tumour"]
    assert len(names["embeddings"]) == len(names["features"]) == 30


def test_the_readmes_python_trains_and_predicts(folders, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folders / "known", "my-images")
    shutil.copytree(folders / "new" / "rough", "new-images")
    exec(example("README.md", "python"))
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == ["rough"] * 7


def test_the_python_page_runs_from_top_to_bottom(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folders / "known", "my-images")
    shutil.copytree(folders / "new", "new-images")
    names = {}
    exec("\n".join(examples("docs/reference/python.md", "python")), names)
    truth = ["fine"] * 7 + ["medium"] * 7 + ["rough"] * 7
    assert list(names["scores"].label) == truth
    assert list(names["labels"]) == truth
    assert len(set(zip(names["clusters"], truth, strict=True))) == 3
    assert names["accuracies"].mean() > 0.9


def test_the_descriptor_example_gives_the_tables_lengths():
    names = {}
    exec(example("docs/reference/descriptors.md", "python"), names)
    assert [len(v) / 3 for v in (*names["vectors"], names["vector"])] == [302, 604, 1280]


def test_the_recipe_example_has_three_votes(tmp_path):
    (tmp_path / "recipe.toml").write_text(example("docs/reference/recipes.md", "toml"))
    recipe = read_recipe(tmp_path / "recipe.toml")
    assert (len(recipe.parts), len(recipe.members)) == (3, 1 + 8 + 3)


def test_every_preset_is_documented():
    page = (ROOT / "docs/reference/recipes.md").read_text("utf-8")
    assert [name for name in PRESETS if f"`{name}`" not in page] == []
