"""Write the reference pages that are made from the code: `make reference`."""

import dataclasses
import inspect
import json
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import docstring_parser
import typer.main
from docstring_parser import DocstringStyle
from pydantic import BaseModel, ByteSize

import bioensemble
from bioensemble.cli.commands import app
from bioensemble.system.settings import Settings, variable
from bioensemble.training.data.findings import Findings
from bioensemble.training.members import PARSING_ORDER
from bioensemble.training.recipes.parsing import ROOT_SETTINGS
from bioensemble.training.recipes.schema import Recipe

FOLDER = Path(__file__).parent / "reference"

_NOTICE = "<!-- Made from the code by `make reference`. Edit the code, not this page. -->"
_KINDS = {"cnn": "fine-tuned"}
_METHODS = {
    "Ensemble": ["load", "predict", "predict_groups", "stream", "embed", "export"],
    "EnsembleClassifier": ["fit", "predict", "predict_proba"],
    "DescriptorTransformer": ["transform"],
    "Predictions": ["to_pandas"],
}
_INTERNAL = {"self", "cls", "hints", "timer", "pool"}


def commands() -> Iterator[str]:
    found = typer.main.get_group(app).commands
    yield "# Commands"
    yield "`bioensemble COMMAND --help` prints the same as this page."
    yield _table(["Command", "Does"], ([f"[`{n}`](#{n})", c.summary] for n, c in found.items()))
    yield (
        "The exit status is 0 when a command is done, and 1 when it is done but some images "
        "failed. It is 2 when the command is refused, and 130 after Ctrl-C."
    )
    for name, command in found.items():
        yield f"## {name}"
        yield command.summary
        yield "    " + " ".join(["bioensemble", name, *command.usage])
        yield "For example:"
        yield _block("sh", "\n".join(command.examples))
        for title, rows in command.sections.items():
            yield _table([title, "Meaning"], ([f"`{how}`", meaning] for how, meaning in rows))


def settings() -> Iterator[str]:
    yield "# Settings"
    yield "## Environment variables"
    yield (
        "An option on the command line outranks its variable. A blank variable counts as unset. "
        "`true` and `false` may also be spelt `yes` and `no`, or `1` and `0`."
    )
    meanings = _attributes(Settings)
    yield _table(
        ["Variable", "Default", "Meaning"],
        (
            [f"`{variable(name)}`", _value(field.default).replace('"', ""), meanings[name]]
            for name, field in Settings.model_fields.items()
        ),
    )
    yield (
        "Libraries have variables of their own. `HF_HOME` and `TORCH_HOME` say where "
        "[pretrained weights](networks.md#weights) are kept, `NUMBA_CACHE_DIR` where compiled "
        "descriptors are, and `CUDA_VISIBLE_DEVICES` which [GPUs](gpu.md) may be used."
    )
    yield "## Recipes"
    yield (
        "[Recipes](recipes.md#writing-one) shows how to write one, with `members` and `without`. "
        "These keys go at the top of the file:"
    )
    yield _table(["Key", "Default", "Meaning"], (_key(Recipe, key) for key in ROOT_SETTINGS))
    yield "These apply to the members in their table. A list of values makes a member for each."
    rows = []
    for key in dict.fromkeys(key for kind in PARSING_ORDER for key in kind.model_fields):
        if kinds := [kind for kind in PARSING_ORDER if key in kind.setting_names()]:
            names = [kind.model_fields["kind"].default for kind in kinds]
            rows.append([*_key(kinds[0], key), ", ".join(_KINDS.get(n, n) for n in names)])
    yield _table(["Key", "Default", "Meaning", "Members"], rows)


def api() -> Iterator[str]:
    yield "# Python reference"
    yield (
        "These names come with `import bioensemble`, as does `__version__`. "
        "[Using Python](python.md) shows them at work."
    )
    public = [getattr(bioensemble, name) for name in bioensemble.__all__ if name != "__version__"]
    public.sort(key=lambda thing: (inspect.isclass(thing), thing is not bioensemble.train))
    yield _table(
        ["Name", "Is or does"],
        ([f"[`{p.__name__}`](#{p.__name__.lower()})", _doc(p).short_description] for p in public),
    )
    for thing in [*public, Findings]:
        yield f"## {thing.__name__}"
        yield from _describe(thing)
        for name in _METHODS.get(thing.__name__, []):
            yield f"### {thing.__name__}.{name}"
            yield from _describe(getattr(thing, name))


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "commands.md": commands,
    "settings.md": settings,
    "api.md": api,
}


def page(name: str) -> str:
    return "\n\n".join([_NOTICE, *filter(None, PAGES[name]())]) + "\n"


def _describe(thing: Any) -> Iterator[str]:
    doc = _doc(thing)
    yield from (doc.short_description, doc.long_description)
    if not inspect.isclass(thing) or hasattr(thing, "get_params"):
        yield from _parameters(thing, doc)
    elif dataclasses.is_dataclass(thing):
        meanings = _attributes(thing)
        rows = [[f"`{field.name}`", meanings[field.name]] for field in dataclasses.fields(thing)]
        properties = inspect.getmembers(thing, lambda member: isinstance(member, property))
        rows += [[f"`{name}`", inspect.getdoc(member)] for name, member in properties]
        yield _table(["Attribute", "Holds"], rows)
    for example in doc.examples:
        yield _block("pycon", example.description)


def _parameters(function: Any, doc: docstring_parser.Docstring) -> Iterator[str]:
    """One that neither its own docstring nor that of `train` describes is an error."""
    own, shared = _meanings(doc), _meanings(_doc(bioensemble.train))
    if function.__qualname__.startswith("Ensemble."):
        shared |= _meanings(_doc(bioensemble.Ensemble.predict))
    shared["X"] = "The images, one to a row."
    rows = [
        [f"`{name}`", "required" if p.default is p.empty else f"`{p.default!r}`", meaning]
        for name, p in inspect.signature(function).parameters.items()
        if name not in _INTERNAL and (meaning := (shared | own)[name])
    ]
    if rows:
        yield _table(["Parameter", "Default", "Meaning"], rows)


def _doc(thing: Any) -> docstring_parser.Docstring:
    return docstring_parser.parse(inspect.getdoc(thing), DocstringStyle.GOOGLE)


def _meanings(doc: docstring_parser.Docstring) -> Mapping[str, str]:
    return {parameter.arg_name: parameter.description for parameter in doc.params}


def _attributes(kind: type) -> Mapping[str, str]:
    """Give the docstrings under its fields, inherited ones too."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("bioensemble")]
    docs = [docstring_parser.parse_from_object(base, DocstringStyle.GOOGLE) for base in ours]
    return {name: meaning for doc in docs for name, meaning in _meanings(doc).items()}


def _key(kind: type[BaseModel], key: str) -> list[str]:
    field, meaning = kind.model_fields[key], _attributes(kind)[key]
    if typing.get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(map(_value, typing.get_args(field.annotation)))}."
    return [f"`{key}`", _value(field.default), meaning]


def _value(value: object) -> str:
    if isinstance(value, ByteSize):
        return f"`{value // 10**9}GB`"
    return "" if value in (None, "") else f"`{json.dumps(value)}`"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        cells = [re.sub(r"\s+", " ", cell).strip().replace("|", r"\|") for cell in cells]
        return f"| {' | '.join(cells)} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def _block(language: str, code: str) -> str:
    return f"```{language}\n{code.strip()}\n```"


if __name__ == "__main__":
    for file in PAGES:
        (FOLDER / file).write_text(page(file), "utf-8")
