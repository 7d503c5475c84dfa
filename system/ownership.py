"""Replacing only the files that we wrote and that nobody has edited since.

One hidden record in a folder holds the SHA-256 of what we wrote there, by name. So the files stay
plain, and the record goes along when the folder is moved or copied.
"""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from pydantic import TypeAdapter

from .atomic import naming_full_disk, replacing, require_writable, scratch_folder, taking_turn
from .errors import OutputError

RECORD = ".bioensemble.json"
_NAMED = 5

_Record = dict[str, dict[str, list[str]]]
"""Hashes, by the file's name and then its kind."""


class SetAsideError(OutputError):
    """The results are whole, but under other names than were asked for."""


def recorded_in(folder: Path, kind: str) -> list[Path]:
    """List the files of a kind that we wrote in a folder, whatever has become of them."""
    names = [name for name, kinds in _read_record(folder).items() if kind in kinds]
    return [folder / name for name in names if Path(name).name == name]


def is_recorded(path: Path, kind: str) -> bool:
    place = path.resolve()
    return place in recorded_in(place.parent, kind)


def is_unedited(path: Path, kind: str) -> bool:
    """Tell a file of this kind that is still as we wrote it."""
    return is_recorded(path, kind) and not _first_objection({path: kind})


def require_ours(path: Path, kind: str, way_out: str = "choose another name") -> None:
    """Refuse a path that cannot be written, or that holds anything but our own unedited file."""
    require_all_ours({path: kind}, way_out)


def require_all_ours(kinds: Mapping[Path, str], way_out: str) -> None:
    for folder, paths in _by_folder(kinds).items():
        require_writable(paths[0])
        if any(path.exists() for path in paths):
            with taking_turn(folder):  # Another run may be replacing them.
                objection = _first_objection({path: kinds[path] for path in paths})
            if objection:
                raise OutputError(f"{objection}, so it is left alone. Move it away, or {way_out}.")


@contextlib.contextmanager
def publishing(kinds: Mapping[Path, str]) -> Iterator[list[Path]]:
    """Lend a draft for each of some files that belong together, and put them in place at the end.

    A file whose draft stays unwritten is removed. If any file may not be replaced by then, none is,
    and the drafts are kept under other names.
    """
    # Write through a link, not over it.
    places, folders = {path: path.resolve() for path in kinds}, _by_folder(kinds)
    with contextlib.ExitStack() as stack:
        scratch = {folder: stack.enter_context(scratch_folder(folder)) for folder in folders}
        drafts = {path: scratch[place.parent] / path.name for path, place in places.items()}
        with naming_full_disk(next(iter(kinds))):
            yield list(drafts.values())
        hashes = {path: hash_file(draft) for path, draft in drafts.items() if draft.exists()}
        for folder in sorted(folders):
            stack.enter_context(taking_turn(folder))
        if objection := _first_objection(kinds):
            prefix = _free_prefix(places.values())
            places = {path: place.with_name(prefix + place.name) for path, place in places.items()}
        # First the record, which holds both versions, so that a kill leaves no file unknown.
        for folder, paths in folders.items():
            _record(folder, {places[p]: (kinds[p], hashes[p]) for p in paths if p in hashes})
        # Then all but one of the earlier files go, so that a kill leaves no mix of two runs.
        for path in kinds.keys() - list(hashes)[:1]:
            places[path].unlink(missing_ok=True)
        for path in hashes:
            drafts[path].replace(places[path])
    if objection:
        names = [str(places[path]) for path in hashes]
        listed = ", ".join(names[:_NAMED]) + (" and so on" if names[_NAMED:] else "")
        raise SetAsideError(f"{objection}, so it is left alone. The new results are in {listed}.")


def _by_folder(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """A plate's results may be thousands of files, so each folder's record is handled once."""
    folders: dict[Path, list[Path]] = {}
    for path in paths:
        folders.setdefault(path.resolve().parent, []).append(path)
    return folders


def _first_objection(kinds: Mapping[Path, str]) -> str | None:
    for folder, paths in _by_folder(kinds).items():
        record = _read_record(folder)
        for path in paths:
            hashes = record.get(path.resolve().name, {}).get(kinds[path], [])
            if objection := _objection(path, kinds[path], hashes):
                return objection
    return None


def _objection(path: Path, kind: str, hashes: Collection[str]) -> str | None:
    if not path.exists():
        return None
    if not path.is_file():
        return f"{path} is not a file"
    if not path.stat().st_size:
        return None
    if not hashes:
        return f"{path} exists, and bioensemble has no record of writing it as a {kind}"
    return None if hash_file(path) in hashes else f"{path} has been edited"


def _free_prefix(places: Collection[Path]) -> str:
    prefixes = (f"new{number if number > 1 else ''}-" for number in itertools.count(1))
    return next(p for p in prefixes if not any(f.with_name(p + f.name).exists() for f in places))


def _read_record(folder: Path) -> _Record:
    try:
        return TypeAdapter(_Record).validate_python(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError):
        return {}


def _record(folder: Path, written: Mapping[Path, tuple[str, str]]) -> None:
    """Note each kind and hash next to those of the file it replaces. Gone files are forgotten."""
    before = _read_record(folder)
    record = {name: entry for name, entry in before.items() if (folder / name).exists()}
    for place, (kind, digest) in written.items():
        known = before.get(place.name, {}).get(kind, [])
        earlier = {hash_file(place)} & {*known} if place.exists() else set()
        record[place.name] = {kind: [digest, *earlier]}
    with replacing(folder / RECORD) as draft:
        draft.write_text(json.dumps(record, indent=2), encoding="ascii")


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
