"""The confusion matrix and that of Yule's Q, as pictures, which a page can shrink but not cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .svg import BLUE, GRID, INK, ORANGE, SOFT, Drawing, tint, width_of, wrapped

PAGE_WIDTH = 690
"""Of A4 within its margins, in pixels."""
SMALLEST_TYPE = 8
_NAMES_WIDTH, _WIDEST_CELL, _MARGIN, _LINE = 190, 76, 20, 12


@dataclass(frozen=True)
class Cell:
    text: str
    colour: str
    level: float
    hint: str


@dataclass(frozen=True)
class Matrix:
    """A square table with the same names down and across. Cells are by row and column."""

    title: str
    names: Sequence[str]
    cells: Mapping[tuple[int, int], Cell]
    down: str
    across: str

    @property
    def fits_page(self) -> bool:
        """Whether every name and number can be read on A4."""
        drawing = self.draw()
        return 11 * min(PAGE_WIDTH / drawing.width, 950 / drawing.height) >= SMALLEST_TYPE

    def others(self, row: int) -> list[tuple[str, str]]:
        """List a row's names and texts outside the diagonal, the darkest first."""
        own = {n: c for n in range(len(self.names)) if n != row and (c := self.cells.get((row, n)))}
        return [(self.names[n], own[n].text) for n in sorted(own, key=lambda n: -own[n].level)]

    def draw(self) -> Drawing:
        """Name every row in full. Columns have the names too, or numbers if those are long."""
        count, numbers = len(self.names), [str(n + 1) for n in range(len(self.names))]
        rows = [wrapped(name, _NAMES_WIDTH) for name in self.names]
        names_width = max(width_of(line) for lines in rows for line in lines)
        least = 3 + max(width_of(t, 10) for t in (*numbers, *(c.text for c in self.cells.values())))
        room = PAGE_WIDTH - _MARGIN - names_width - 8
        side = max(min(room / count, _WIDEST_CELL), least)
        heads = [wrapped(name, side - 4, 10) for name in self.names]
        if (
            numbered := max(map(len, heads)) > 2
            or side < 40
            or not all(map(_is_whole, heads, self.names))
        ):
            heads, gutter = [[number] for number in numbers], width_of(numbers[-1]) + 6
            side = max(min((room - gutter) / count, 44), least)
        left = _MARGIN + names_width + 8 + (gutter if numbered else 0)
        top = _MARGIN + _LINE * max(map(len, heads)) + 4
        heights = [max(min(side, 30), _LINE * len(lines) + 3) for lines in rows]
        drawing = Drawing(self.title, left + count * side + 1, top + sum(heights) + 1)
        across = self.across + ", by the rows' numbers" * numbered
        drawing.width = max(drawing.width, left + (count * side + width_of(across)) / 2)
        drawing.text(left + count * side / 2, 11, across)
        drawing.upright(11, top + sum(heights) / 2, self.down)
        for column, lines in enumerate(heads):
            for n, line in enumerate(lines):
                y: float = top - 6 - _LINE * (len(lines) - 1 - n)
                drawing.text(left + (column + 0.5) * side, y, line, font_size=10, fill=SOFT)
        y = top
        for row, (lines, height) in enumerate(zip(rows, heights, strict=True)):
            middle = y + height / 2 + 4
            for n, line in enumerate(lines):
                line_y = middle + _LINE * (n - (len(lines) - 1) / 2)
                drawing.text(_MARGIN + names_width + 2, line_y, line, "end")
            if numbered:
                drawing.text(left - 5, middle, numbers[row], "end", font_size=10, fill=SOFT)
            drawing.add("rect", x=left, y=y, width=count * side, height=height, fill=_WASH[row % 2])
            for column in range(count):
                if cell := self.cells.get((row, column)):
                    x, ink = left + column * side, "#fff" if cell.level > 0.7 else INK
                    _fill(drawing, cell, x, y, side, height)
                    centre = x + side / 2, middle - 0.5
                    drawing.text(*centre, cell.text, font_size=10, fill=ink, pointer_events="none")
            y += height
        for column in range(1, count):
            drawing.add("path", d=f"M{left + column * side:.1f} {top}V{y:.1f}", stroke="#fff")
        return drawing

    def overview(self) -> Drawing:
        """Draw only the pattern, with every tenth number."""
        count, edge = len(self.names), _MARGIN + 24
        side = (PAGE_WIDTH - 100 - edge) / count
        end = edge + count * side
        drawing = Drawing(self.title, end + 12, end + 6)
        drawing.text((edge + end) / 2, 11, f"{self.across}, by number")
        drawing.upright(11, (edge + end) / 2, f"{self.down}, by number")
        drawing.add("rect", x=edge, y=edge, width=end - edge, height=end - edge, fill=_WASH[0])
        step = 5 if count <= 60 else 10 * -(-count // 200)
        for number in (1, *range(step, count + 1, step)):
            at = edge + (number - 0.5) * side
            lines = f"M{at:.1f} {edge - 3}V{end:.1f}M{edge - 3} {at:.1f}H{end:.1f}"
            drawing.add("path", d=lines, stroke=GRID)
            drawing.text(at, edge - 7, str(number), font_size=10, fill=SOFT)
            drawing.text(edge - 6, at + 3.5, str(number), "end", font_size=10, fill=SOFT)
        for (row, column), cell in self.cells.items():
            _fill(drawing, cell, edge + column * side, edge + row * side, side, side)
        return drawing


_WASH = "#f4f7fa", "#f9fbfc"


def _is_whole(lines: Sequence[str], name: str) -> bool:
    """Tell whether a name was broken only between its words, or its Chinese characters."""
    return all(
        f"{line} " in name or line[-1] in "_/-" or not line[-1].isascii() for line in lines[:-1]
    )


def _fill(drawing: Drawing, cell: Cell, x: float, y: float, width: float, height: float) -> None:
    fill = tint(cell.colour, 0.12 + 0.83 * cell.level)
    drawing.add("rect", hint=cell.hint, x=x, y=y, width=width, height=height, fill=fill)


def confusion_matrix(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Matrix:
    """A cell is darker the more of its row it holds."""
    cells = {
        (row, column): Cell(
            str(count),
            BLUE if row == column else ORANGE,
            (count / sum(own)) ** 0.5,
            f"Labelled {classes[row]}, scored {classes[column]}: {count:,}",
        )
        for row, own in enumerate(counts)
        for column, count in enumerate(own)
        if count
    }
    return Matrix("Confusion matrix", classes, cells, "Labelled", "Scored")


def agreement_matrix(yules_q: Mapping[str, Mapping[str, float | None]]) -> Matrix:
    names = list(yules_q)
    cells = {
        (row, column): Cell(f"{q:z.2f}", BLUE, max(q, 0) ** 4, f"{one} and {other}: {q:z.2f}")
        for row, one in enumerate(names)
        for column, other in enumerate(names)
        if (q := yules_q[one].get(other)) is not None
    }
    return Matrix("Yule's Q for each pair of members", names, cells, "Member", "Member")
