"""A bar chart as SVG. It has no background, and its colours read on a light page and on a dark one."""

import math
from xml.sax.saxutils import escape

TEXT = "#767f89"
COLOURS = ["#2f81f7", "#d9822b"]
WIDTH, LEFT, RIGHT, TOP = 760, 170, 110, 76
BAR, GAP = 9, 7


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str, opacity: float = 1) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}" opacity="{opacity}"/>'


def tick_step(largest: float) -> float:
    """1, 2 or 5 times a power of ten, for at most 8 steps."""
    power = 10.0 ** math.floor(math.log10(largest / 8))
    return next(factor * power for factor in (1, 2, 5, 10) if largest / (factor * power) <= 8)


def paired_bars(title: str, names: tuple[str, str], pairs: dict[str, tuple[float, float]]) -> str:
    """Two bars for each label, and at the right the second's ratio to the first."""
    largest = max(map(max, pairs.values()))
    step, scale = tick_step(largest), (WIDTH - LEFT - RIGHT) / largest
    pitch = 2 * BAR + GAP
    height = TOP + pitch * len(pairs) + 4
    parts = [text(8, 20, title, size=15), text(WIDTH - 8, TOP - 10, "ratio", "end")]
    for at, name in enumerate(names):
        parts += [box(LEFT + 110 * at, 35, 18, BAR, COLOURS[at]), text(LEFT + 110 * at + 24, 44, name)]
    for tick in range(int(largest / step) + 1):
        x = LEFT + tick * step * scale
        parts += [box(x, TOP - 4, 1, height - TOP, TEXT, 0.25), text(x, TOP - 10, f"{tick * step:g}", "middle")]
    for row, (label, pair) in enumerate(pairs.items()):
        y = TOP + pitch * row
        parts.append(text(LEFT - 8, y + BAR + 4, label, "end"))
        for at, value in enumerate(pair):
            parts.append(box(LEFT, y + BAR * at, value * scale, BAR - 1, COLOURS[at]))
            parts.append(text(LEFT + value * scale + 4, y + BAR * at + 7.5, f"{value:.0f}", size=9))
        parts.append(text(WIDTH - 8, y + BAR + 4, f"{pair[1] / pair[0]:.2f}", "end"))
    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} role="img" font-family="sans-serif" fill="{TEXT}">'
    return "\n".join([start, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])
