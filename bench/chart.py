"""The headline measures as an SVG: a panel each, with a bar for each product."""

import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from bench.report import Row, number, products_of

COLUMNS = 2
MARGIN = 20
PANEL_WIDTH = 430
NAME_WIDTH = 138
BAR_WIDTH = 200
BAR_HEIGHT = 14
LINE = 22
HEADING = 44

# It has a background of its own, because a page's theme need not be that of the system.
STYLE = """
text { font: 13px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d1d9e0 }
.title { font-weight: 600; font-size: 12.5px }
.aside { fill: #59636e; font-size: 12px }
.ours { fill: #2f81f7 }
.peer { fill: #a5aeb8 }
.range { stroke: #1f2328 }
.mark { stroke: #d1670f; stroke-width: 1.5; stroke-dasharray: 3 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .card { fill: #0d1117; stroke: #3d444d }
  .aside { fill: #9198a1 }
  .peer { fill: #59636e }
  .range { stroke: #f0f6fc }
}"""

LEGEND = "Bars are medians, thin lines the range of the rounds, and dashed lines pg_fold's marks."


def _text(x: float, y: float, words: str, kind: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{kind}">{escape(words)}</text>'


def _panel(row: Row, products: list[str]) -> Iterator[str]:
    better = "Higher" if row.measure.at_most is None else "Lower"
    remarks = [row.case.capitalize(), f"{better} is better", f"Mark: {row.mark()}, {row.verdict()}"]
    yield _text(0, 14, row.measure.title.replace("`", ""), "title")
    yield _text(0, 32, " · ".join(filter(None, remarks)), "aside")

    spreads = [row.measure.spread(row.rounds.get(product, [])) for product in products]
    mark = row.measure.mark(row.case) or 0
    scale = BAR_WIDTH / max(mark, *(spread.greatest for spread in spreads if spread))
    for place, (product, spread) in enumerate(zip(products, spreads, strict=True)):
        middle = HEADING + place * LINE + BAR_HEIGHT / 2
        yield _text(0, middle + 4, product)
        if not spread:
            yield _text(NAME_WIDTH + BAR_WIDTH + 8, middle + 4, "n/a", "aside")
            continue
        yield (
            f'<rect x="{NAME_WIDTH}" y="{middle - BAR_HEIGHT / 2:.0f}" height="{BAR_HEIGHT}" '
            f'width="{max(spread.median * scale, 1):.1f}" class="{"peer" if place else "ours"}"/>'
        )
        start, end = (NAME_WIDTH + each * scale for each in (spread.least, spread.greatest))
        yield f'<path d="M{start:.1f} {middle:.0f}H{end:.1f}" class="range"/>'
        caveat = f" {row.measure.caveat}" if row.measure.has_caveat(row.rounds[product]) else ""
        yield _text(NAME_WIDTH + BAR_WIDTH + 8, middle + 4, number(spread.median) + caveat)
    x = NAME_WIDTH + mark * scale
    yield f'<path d="M{x:.1f} {HEADING - 4}v{len(products) * LINE}" class="mark"/>'


def svg(rows: Sequence[Row]) -> str:
    products = products_of(rows)
    panel_height = HEADING + len(products) * LINE + 14
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = 2 * MARGIN + math.ceil(len(rows) / COLUMNS) * panel_height + 10
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        f"<title>Benchmark of {escape(', '.join(products))}</title>",
        f"<style>{STYLE}</style>",
        f'<rect x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="6" class="card"/>',
    ]
    for place, row in enumerate(rows):
        down, across = divmod(place, COLUMNS)
        corner = f"{MARGIN + across * PANEL_WIDTH} {MARGIN + down * panel_height}"
        elements += [f'<g transform="translate({corner})">', *_panel(row, products), "</g>"]
    return "\n".join([*elements, _text(MARGIN, height - MARGIN, LEGEND, "aside"), "</svg>", ""])
