"""The figures: kept in a TSV file, and printed as tables.

A run replaces the figures that it measures and keeps the others, so slow
baselines need not be repeated while tuning.  Tables mark those that are older.
"""

import csv
from statistics import geometric_mean

FIELDS = ("machine", "rows", "suite", "query", "contestant", "ms", "note")

# Each ratio is the first one's time over the second's.
RATIOS = [
    ("stock", "auto"), ("stock", "gpu"), ("tuned", "gpu-all"), ("duckdb", "gpu-all"),
    ("unsorted", "gpu-all"), ("gpu-all-x10", "gpu-all"),
    ("stock", "cpu"), ("tuned", "cpu-all"), ("duckdb", "cpu-all"),
    ("unsorted", "cpu-all"), ("cpu-all-x10", "cpu-all"),
]


def format_ms(ms):
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}"


class Results:
    def __init__(self, path, machine, rows):
        self.path = path
        self.run = (machine, str(rows))
        self.figures = {}
        self.fresh = set()
        if path.exists():
            with path.open(newline="") as file:
                for *key, ms, note in list(csv.reader(file, delimiter="\t"))[1:]:
                    self.figures[tuple(key)] = (float(ms), note)

    def add(self, suite, query, contestant, ms, note):
        self.figures[(*self.run, suite, query, contestant)] = (ms, note)
        self.fresh.add((suite, query, contestant))
        with self.path.open("w", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow(FIELDS)
            writer.writerows((*key, f"{figure:.6g}", remark)
                             for key, (figure, remark) in self.figures.items())

    def times(self, suite):
        """Milliseconds by query and then by contestant."""
        times = {}
        for (*run, its_suite, query, contestant), (ms, _) in self.figures.items():
            if (*run, its_suite) == (*self.run, suite):
                times.setdefault(query, {})[contestant] = ms
        return times

    def table(self, suite):
        times = self.times(suite)
        names = list(dict.fromkeys(name for row in times.values() for name in row))
        ratios = {f"{a}/{b}": {query: row[a] / row[b] for query, row in times.items()
                               if a in row and b in row} for a, b in RATIOS}
        ratios = {title: column for title, column in ratios.items() if column}

        def time_cell(query, name):
            if name not in times[query]:
                return ""
            return format_ms(times[query][name]) + "*" * ((suite, query, name) not in self.fresh)

        lines = [["ms", *names, *ratios]]
        lines += [[query, *(time_cell(query, name) for name in names),
                   *(f"{column[query]:.2f}x" if query in column else ""
                     for column in ratios.values())] for query in times]
        if ratios and len(times) > 1:
            lines.append(["geometric mean", *[""] * len(names),
                          *(f"{geometric_mean(column.values()):.2f}x"
                            for column in ratios.values())])
        text = markdown(lines)
        return text + "\n\n* from an earlier run" * ("*" in text)


def markdown(lines):
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    return "\n".join(
        "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for label, *cells in [lines[0], rule, *lines[1:]])
