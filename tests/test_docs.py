"""The examples in the manual run as they are printed."""

import re
import shutil
from pathlib import Path

from bioensemble.training.recipes.parsing import PRESETS, read_recipe

ROOT = Path(__file__).parents[1]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def example(page, language):
    return examples(page, language)[0]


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
