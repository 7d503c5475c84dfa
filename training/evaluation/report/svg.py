"""Drawing SVG that looks the same in the page, on paper and in a figure editor."""

import re
import unicodedata
from dataclasses import dataclass, field
from html import escape
from typing import Any

INK, SOFT, GREY, GRID = "#1c242c", "#5a6570", "#8a939c", "#e6e9ec"
BLUE, ORANGE = "#1f5f99", "#c2570c"
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_NOT_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_WORD = re.compile(r"[^ _/-]*[ _/-]+|[^ _/-]+")
_SLIM, _BROAD = frozenset("fijlrtI .,:;'!|()[]/-"), frozenset("mwMW@%")


@dataclass
class Drawing:
    """Plain shapes and text with plain attributes, which every editor reads."""

    title: str
    width: float
    height: float
    _parts: list[str] = field(default_factory=list)

    def add(self, tag: str, content: str = "", *, hint: str = "", **attributes: object) -> None:
        """Add an element. `content` is text, and `hint` shows under the pointer."""
        listed = "".join(
            f' {name.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
            for name, value in attributes.items()
        )
        inner = _as_text(content) + (f"<title>{_as_text(hint)}</title>" if hint else "")
        self._parts.append(f"<{tag}{listed}>{inner}</{tag}>" if inner else f"<{tag}{listed}/>")

    def text(self, x: float, y: float, words: str, anchor: str = "middle", **more: Any) -> None:
        self.add("text", words, x=x, y=y, text_anchor=anchor, **more)

    def upright(self, x: float, y: float, words: str) -> None:
        """Write along an axis. This is for our own words: turned, Chinese would be unreadable."""
        self.text(-y, x, words, transform="rotate(-90)")

    def __str__(self) -> str:
        width, height = round(self.width), round(self.height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" font-size="11" fill="{INK}" '
            f'aria-label="{_as_text(self.title)}">{"".join(self._parts)}</svg>'
        )


def _as_text(words: str) -> str:
    return escape(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", words))


def width_of(words: str, size: float = 11) -> float:
    """Guess on the wide side, since SVG neither measures nor wraps."""
    return size * sum(map(_ems, words))


def _ems(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0
    if unicodedata.east_asian_width(letter) in "WF" or letter in _BROAD:
        return 1
    return 0.34 if letter in _SLIM else 0.74 if letter.isupper() or not letter.isascii() else 0.57


def wrapped(words: str, width: float, size: float = 11) -> list[str]:
    """Break between words where that is enough, and else anywhere. Nothing is cut off."""
    lines = [""]
    for word in _WORD.findall(words):
        for piece in [word] if width_of(word.rstrip(), size) <= width else word:
            if lines[-1] and width_of((lines[-1] + piece).rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def tint(colour: str, level: float) -> str:
    """Mix a colour with white. Printers and some editors do badly with opacity."""
    return "#" + bytes(round(255 - level * (255 - v)) for v in bytes.fromhex(colour[1:])).hex()
