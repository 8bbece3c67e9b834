"""Tables as bar charts in SVG."""

from collections.abc import Sequence
from html import escape

from figures import Table

COLOURS = ["#0072b2", "#56b4e9", "#e69f00", "#999999"]
WIDTH, LEFT, LONGEST_BAR, LINE = 760, 200, 470, 14


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="11" fill="{colour}"/>'


def draw(table: Table, y: int, shapes: list[str]) -> int:
    """Draws the table's last columns, one for each colour, and returns the y below them."""
    colours = dict(zip(table.columns[-len(COLOURS):], COLOURS))
    shapes.append(text(10, y + LINE, table.title, 'font-weight="bold" font-size="14"'))
    y += 2 * LINE
    for number, (column, colour) in enumerate(colours.items()):
        x = 10 + number * 180
        shapes += [box(x, y, 11, colour), text(x + 16, y + 10, column)]
    y += 2 * LINE
    largest = max(row[column].median for row in table.rows.values() for column in colours)
    for name, row in table.rows.items():
        shapes.append(text(LEFT - 8, y + 2 * LINE + 3, name, 'text-anchor="end"'))
        for column, colour in colours.items():
            width = max(row[column].median, 0) / largest * LONGEST_BAR
            shapes += [box(LEFT, y, width, colour),
                       text(LEFT + width + 5, y + 10, str(row[column]))]
            y += LINE
        y += LINE // 2
    return y + LINE


def svg(tables: Sequence[Table]) -> str:
    shapes: list[str] = []
    height = LINE // 2
    for table in tables:
        height = draw(table, height, shapes)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
