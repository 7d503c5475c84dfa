"""What a program may expect of a public function: an unchanged process, and Python's words."""

import contextlib
import functools
import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from .errors import BioensembleError
from .process import Guard, unchanged_filters, unchanged_process, unchanged_random_state

P = ParamSpec("P")
R = TypeVar("R")

_SWITCHES = "anonymous|bags|stop-early|tiles"
_OPTIONS = (
    "adapt|channels|class-order|device|draw|epochs|folds|groups|images|label-column|like|masks|"
    "members|network|object-size|output|path-column|pixel-size|positive|preset|pretrain-on|recipe|"
    "report|scheduler|seed|sensitivity|side|specificity|stack|threads|tile-size|time-limit|weights"
)
_QUOTED = r"(?<!\w)'[^'\n]*'(?!\w)"
_COMMAND = r"`[a-z]+ [^`\n]*`"
_OPTION = (
    rf"(?<![^\s(`])(?:--(?P<name>{_OPTIONS})|-o|--(?P<off>no-)?(?P<switch>{_SWITCHES}))(?![\w-])"
    r"(?![^,.:;'\n]*(?:\.[^\W\d]|[/\\]))"  # Not within a path.
    rf"(?(switch)|(?: (?P<value>{_QUOTED}|(?:none|cpu|cuda|[A-Z]+|\d+(?:\.\d+)?)\b))?)"
)

_inside = ContextVar("inside", default=False)


def library_call(function: Callable[P, R]) -> Callable[P, R]:
    """Leave the process as it was, and name options in errors as parameters and not as flags."""
    return _guarded(function, unchanged_process, unchanged_filters, unchanged_random_state)


def scoring_call(function: Callable[P, R]) -> Callable[P, R]:
    """The same for work that adds no filter and draws no number, and must not undo the caller's."""
    return _guarded(function, unchanged_process)


@contextlib.contextmanager
def own_caller() -> Iterator[None]:
    """Make library calls plain ones, for the command line and for calls within a call."""
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


def _guarded(function: Callable[P, R], *guards: Guard) -> Callable[P, R]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if _inside.get():
            return function(*args, **kwargs)
        try:
            with own_caller(), contextlib.ExitStack() as stack:
                for guard in guards:
                    stack.enter_context(guard)
                return function(*args, **kwargs)
        except BioensembleError as error:
            error.args = (_in_python(str(error), function, [*args, *kwargs.values()]),)
            raise

    return call


def _in_python(message: str, function: Callable[..., object], arguments: Iterable[object]) -> str:
    """Turn `--groups none` into `groups="none"`, but not in quotes, commands or given text."""
    # Where the images themselves are `images`, their folder has another name.
    folder = "images_in" if "images_in" in inspect.signature(function).parameters else "images"

    def spell(match: re.Match[str]) -> str:
        if match["kept"]:
            return match["kept"]
        name = (match["name"] or match["switch"] or "output").replace("-", "_")
        name = folder if name == "images" else name
        value = str(not match["off"]) if match["switch"] else match["value"]
        if value is None:
            return f"`{name}`"
        if value.isalpha() and value.islower():
            return f'{name}="{value}"'
        return f"{name}=r{value}" if "\\" in value else f"{name}={value}"

    given = (str(a) for a in arguments if isinstance(a, str | os.PathLike))
    kept = "|".join([_QUOTED, _COMMAND, *(re.escape(text) for text in given if "-" in text)])
    return re.sub(f"(?P<kept>{kept})|{_OPTION}", spell, message)
