"""The commands of `bioensemble`. Each imports what it needs late, so that --help is instant."""

import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from ..system.calls import own_caller
from ..system.errors import BioensembleError
from ..system.process import ignore_decoders_warnings
from . import check, cutoff, demo, describe, distill, explain, export, label, score, serve, train
from .help import Command
from .terminal import complain, say

REFUSED = 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_STARTING = demo.demo, label.label
_TRAINING = check.check, train.train, train.crossval, score.evaluate, cutoff.cutoff, distill.distill
_USING = score.predict, explain.explain, export.export, serve.serve, serve.package, describe.info
_COMMANDS: dict[str, Callable[..., None]]
_COMMANDS = {command.__name__: command for command in (*_STARTING, *_TRAINING, *_USING)}
for name, command in (_COMMANDS | {"list": describe.list_names}).items():
    app.command(name, cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"bioensemble {version('bioensemble')}")
        raise typer.Exit


@app.callback()
def _root(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Sort microscope and medical images into your own classes, with no tuning.

    New here? Try `bioensemble demo`. `bioensemble COMMAND --help` has examples.
    """


def run(arguments: Sequence[str]) -> None:
    """Run a command, and turn a refusal into its message and exit status."""
    ignore_decoders_warnings()
    try:
        with own_caller():
            app(list(_repeat_option(arguments)), "bioensemble")
    except (BioensembleError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(REFUSED)


def _repeat_option(arguments: Sequence[str], option: str = "--pretrain-on") -> Iterator[str]:
    """Let `--pretrain-on a b` mean `--pretrain-on a --pretrain-on b`, as Typer cannot."""
    inside = False
    for previous, word in zip(["", *arguments], arguments, strict=False):
        inside = previous == option or (inside and not word.startswith("-"))
        if inside and previous != option:
            yield option
        yield word
