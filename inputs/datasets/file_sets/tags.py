"""The parts of files' names that stand for a channel or a plane."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....system.errors import DataError

_DYE = (
    r"(?:dapi|hoechst(?: ?33\d{3})?|e?[gryc]fp|fitc|tritc|cy[357]|mcherry|te?x(?:as)? ?red|"
    r"(?:af|alexa) ?\d{3}|(?-i:[3-7]\d\d ?nm)|bf|bright ?field|phase(?: contrast)?|dic|trans|"
    r"dna|nuclei|actin|phalloidin|tubulin|mito)"
)
_AND_DYE = rf"(?:[ _-]?{_DYE}(?![a-z]))?"
_TAG = re.compile(
    rf"(?<![a-z])(?:(?:{_DYE}[ _-])?(?:"
    rf"(?P<ch>(?:ch|chan|channel)[ _=-]?\d\d?(?!\d){_AND_DYE})"
    rf"|(?P<c>c=?\d{{1,3}}(?!\d){_AND_DYE})|(?P<w>w\d(?!\d){_AND_DYE}))"
    rf"|(?P<dye>{_DYE}(?![a-z\d])|wv [^)/]+)"
    r"|(?P<colour>(?:red|green|blue|yellow)(?![a-z\d]))"
    r"|(?P<d>(?-i:d)\d(?![a-z\d]))"
    r"|(?P<z>(?:z|plane)[ _=-]?\d+|(?<=f\d\d)p\d+(?=-ch)))",
    re.IGNORECASE,
)
# What changes with the channel besides its tag, and what only looks like a tag.
_DISTRACTIONS = re.compile(
    r"(?<=_w\d)(?:_?[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"  # MetaXpress's id,
    r"|[A-Z][^_/]*)"  # and MetaMorph's name of the filter.
    r"|A\d\d(?=Z\d+C\d+$)"  # Yokogawa's action.
    rf"|(?<=_\d\d_)\d(?=_\d+_(?i:{_DYE})_\d+$)"  # Cytation's number of the channel.
)
_WELL_OR_COLUMN = re.compile(r"(?<![A-Za-z\d])C\d\d(?!\d)|(?<![A-Za-z])(?i:r(ow)?\d+[_-]?c\d+)")
_OTHER_ROW = re.compile(r"(?<![A-Za-z\d])[ABE-H]\d(?!\d)", re.IGNORECASE)
_COLOURS = {"red": 1, "green": 2, "blue": 3, "yellow": 4}
_MOST_CHANNELS = 8

PLANE = "z"
ASKED = "asked"
"""The kind of tag that --channels names."""
SURE = ("ch", "dye", ASKED)
"""The other kinds also stand for cells, weeks, days or zones."""


class Tag(NamedTuple):
    kind: str
    slot: tuple[bool, int]
    """Whether it is in a folder's name, and how many of its kind follow it."""
    text: str
    rest: tuple[str, str]
    """What is before and after it, which the files of one image share."""
    number: int = 0
    """Its place among the others, if it has one."""

    @property
    def dye(self) -> str | None:
        """That which stands beside a number, as in `ch1_DAPI`."""
        found = re.search(_DYE, self.text, re.IGNORECASE) if self.kind in ("ch", "c", "w") else None
        return found[0] if found else None


def find_tags(stems: Sequence[str]) -> list[list[Tag]]:
    """Give the tags in each path, which has no suffix."""
    # Most names differ only in their digits, and a 3 fits wherever a tag can have a digit.
    if not any(map(_TAG.search, {_DISTRACTIONS.sub("", s) for s in _shapes(stems)})):
        return [[] for _ in stems]
    plain = [_DISTRACTIONS.sub("", stem) for stem in stems]
    found = [list(_tags(stem)) for stem in plain]
    if not any(tag.kind == "c" for tags in found for tag in tags):
        return found
    wells = {stem[: well.start()] for stem in plain for well in _OTHER_ROW.finditer(stem)}

    def is_well(tag: Tag) -> bool:
        return tag.kind == "c" and tag.rest[0] in wells and not tag.rest[1].startswith("-")

    return [[tag for tag in tags if not is_well(tag)] for tags in found]


def _shapes(stems: Sequence[str]) -> set[str]:
    return set("\0".join(stems).translate(str.maketrans("012456789", "3" * 9)).split("\0"))


def _tags(stem: str) -> Iterator[Tag]:
    following: Counter[str] = Counter()
    for match in reversed(list(_TAG.finditer(stem))):
        kind, rest = str(match.lastgroup), (stem[: match.start()], stem[match.end() :])
        places = _WELL_OR_COLUMN.finditer(stem) if kind == "c" else ()
        is_place = any(match.start() < place.end() <= match.end() for place in places)
        if not is_place and (kind in SURE or "/" not in rest[1]):
            number = 0 if kind == "dye" else _number(match[kind])
            yield Tag(kind, ("/" in rest[1], following[kind]), match[0], rest, number)
            following[kind] += 1


def _number(text: str) -> int:
    digits = re.match(r"\D*(\d{1,9})", text)
    return int(digits[1]) if digits else _COLOURS.get(text.lower(), 0)


def channel_pattern(option: str) -> re.Pattern[str]:
    """Parse --channels."""
    advice = "Put the channel in brackets, as in '_(w\\d)', or give none."
    try:
        pattern = re.compile(option)
    except re.error as error:
        raise DataError(
            f"--channels '{option}' is not a regular expression ({error}). {advice}"
        ) from error
    if not pattern.groups:
        raise DataError(f"--channels '{option}' has no brackets. {advice}")
    return pattern


def asked_tag(pattern: re.Pattern[str], stem: str, suffix: str) -> list[Tag]:
    """Look in the file's name, and else in its path. Further brackets change with the channel."""
    start = stem.rfind("/") + 1
    match = pattern.search(stem[start:] + suffix)
    if not match:
        start, match = 0, pattern.search(stem + suffix)
    channel = pattern.groupindex.get("channel", 1)
    if not match or not match[channel]:
        return []
    spans = [range(start + match.start(n), start + match.end(n)) for n in range(pattern.groups + 1)]
    dropped = {*(at for span in spans[1:] for at in span)}
    dropped |= {at for other in _DISTRACTIONS.finditer(stem) for at in range(*other.span())}
    kept = ["" if at in dropped else letter for at, letter in enumerate(stem)]
    rest = "".join(kept[: spans[channel].start]), "".join(kept[spans[channel].stop :])
    number = 0 if re.fullmatch(_DYE, match[channel], re.IGNORECASE) else _number(match[channel])
    return [Tag(ASKED, (False, 0), match[channel], rest, number)]


def are_channel_numbers(tags: Sequence[Tag]) -> bool:
    """Channels count up in ones, and Cellomics's from d0. Days and weeks seldom do."""
    kind, numbers = tags[0].kind, sorted(tag.number for tag in tags)
    if kind not in ("c", "w", "d"):
        return True
    first = 0 if kind == "d" else numbers[0]
    if kind == "w" and first > 0 and numbers[-1] <= 3:  # Two of a microscope's usual three.
        return True
    return numbers == list(range(first, first + len(tags))) and numbers[-1] <= _MOST_CHANNELS
