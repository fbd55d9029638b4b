"""Draws a suite as an SVG bar chart: how many times faster than stock each contestant is."""

from html import escape

from results import format_ms

BARS = {
    "stock": ("PostgreSQL, defaults", "#b8bec6"),
    "tuned": ("PostgreSQL, tuned", "#6b7480"),
    "duckdb": ("DuckDB", "#e0b020"),
    "auto": ("gpusort, defaults", "#3c8c28"),
    "cpu": ("gpusort CPU, defaults", "#94bce4"),
    "cpu-all": ("gpusort CPU, all cores", "#336ea8"),
    "gpu": ("gpusort GPU, defaults", "#9cd07c"),
    "gpu-all": ("gpusort GPU, all cores", "#3c8c28"),
}
WIDTH, LEFT, LONGEST_BAR, BAR_HEIGHT, GAP = 820, 150, 540, 13, 12
LEGEND_COLUMNS = 4


def text(x, y, content, extra=""):
    return f'<text x="{x:.0f}" y="{y}" {extra}>{escape(content)}</text>'


def box(x, y, width, colour):
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT - 2}" fill="{colour}"/>'


def draw(title, subtitle, times):
    """The chart, or None if there are no figures for stock to compare with."""
    times = {query: row for query, row in times.items() if "stock" in row}
    if not times:
        return None
    names = [name for name in BARS if any(name in row for row in times.values())]
    scale = LONGEST_BAR / max(row["stock"] / min(row.values()) for row in times.values())

    parts = [text(10, 20, f"{title}: speed relative to PostgreSQL at its defaults",
                  'font-size="14" font-weight="bold"'), text(10, 38, subtitle)]
    for i, name in enumerate(names):
        x, y = 10 + i % LEGEND_COLUMNS * 200, 50 + i // LEGEND_COLUMNS * 18
        parts += [box(x, y, 11, BARS[name][1]), text(x + 16, y + 10, BARS[name][0])]

    y += BAR_HEIGHT
    for query, row in times.items():
        y += GAP
        parts.append(text(LEFT - 8, y + 10, query, 'text-anchor="end" font-weight="bold"'))
        for name in filter(row.__contains__, names):
            speed = row["stock"] / row[name]
            parts += [box(LEFT, y, speed * scale, BARS[name][1]),
                      text(LEFT + speed * scale + 5, y + 10,
                           f"{speed:.1f}x, {format_ms(row[name])} ms")]
            y += BAR_HEIGHT

    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
