"""What the table cannot hold of the classes: their order, empty ones, and their earlier names."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from ...inputs.datasets.tables.reading import FORMULA_ERRORS
from ...inputs.spelling import class_names, group_names, is_text, tidy
from ...system.errors import DataError
from ...system.schema import Schema

LONGEST_NAME = 200


class Classes(Schema):
    names: tuple[str, ...] = ()
    """In the order of their number keys."""
    renamed: dict[str, str | None] = {}  # noqa: RUF012 - Pydantic copies it.
    """What has become of a name that a model or another tab may still use. None is removed."""

    def current(self, name: str) -> str | None:
        """Give the class that a model's class stands for."""
        if name in self.renamed:
            return self.renamed[name]
        return name if name in self.names else group_names([*self.names, name])[-1]

    def including(self, names: Iterable[str | None]) -> Self:
        every = dict.fromkeys([*self.names, *filter(None, names)])
        return self.model_copy(update={"names": tuple(every)})

    def following(self, used: Sequence[str]) -> Self:
        """Take in the table's classes. A spreadsheet may have saved 01 as 1, or true as TRUE."""
        spelt = zip(self.names, group_names([*used, *self.names])[len(used) :], strict=True)
        respelt = {old: new for old, new in spelt if old not in used and new in used}
        return self._replacing(respelt).including(used)

    def adding(self, name: str) -> Self:
        if (name := tidy(name)) in self.names:
            return self
        _require_fit(name, self.names)
        renamed = {old: new for old, new in self.renamed.items() if new or old != name}
        return type(self)(names=(*self.names, name), renamed=renamed)

    def renaming(self, old: str, new: str | None) -> Self:
        """Remove the class for None."""
        if old not in self.names:
            raise DataError(f"There is no class {old!r}. It may have been renamed in another tab.")
        others = [name for name in self.names if name != old]
        if new in others:
            raise DataError(
                f"There is a class {new!r} already. To join the two, select the images of one "
                "and give them the other."
            )
        if new is not None:
            _require_fit(new, others)
        return self._replacing({old: new})

    def _replacing(self, changes: Mapping[str, str | None]) -> Self:
        names = dict.fromkeys(filter(None, (changes.get(name, name) for name in self.names)))
        renamed = {first: last and changes.get(last, last) for first, last in self.renamed.items()}
        return type(self)(names=tuple(names), renamed={**changes, **renamed})


def _require_fit(name: str, others: Iterable[str]) -> None:
    """Refuse what `train` would refuse, or would not read as a class."""
    if not (0 < len(name) <= LONGEST_NAME and is_text(name) and name.isprintable()):
        raise DataError(f"A class needs a name of 1 to {LONGEST_NAME} printable characters.")
    if name in FORMULA_ERRORS:
        raise DataError(f"{name} is a spreadsheet's mark for an error. Choose another name.")
    for other in others:
        class_names([other, name])
