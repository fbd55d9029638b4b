"""What is timed, and how its result is checked."""

import re
from dataclasses import dataclass, field

from tables import TABLES


@dataclass
class Case:
    name: str
    sql: str
    check: str = ""  # a query that gpusort runs; by default, a digest of "sql"
    expected: str = ""  # a query for stock with the same answer; by default, "check"
    stock_sql: tuple = ()  # what stock runs in place of "sql"; the fastest counts
    duckdb_sql: str = ""
    settings: dict = field(default_factory=dict)
    prepare: str = ""
    on_device: bool = True  # the plan must show that the device sorted

    def __post_init__(self):
        self.check = self.check or digest(self.sql)
        self.expected = self.expected or self.check

    @property
    def tables(self):
        return [name for name in TABLES if re.search(rf"\b{name}\b", self.prepare + self.sql)]


def digest(sql):
    """Depends on the rows and on their order, so rows that tie must be identical."""
    return ("SELECT count(*), sum(hash * position) FROM (SELECT hash_record(r)::int8 AS hash,"
            f" row_number() OVER () AS position FROM ({sql}) r) numbered")


@dataclass
class Sort:
    """SELECT columns FROM source ORDER BY order, whose keys are never NULL.

    Its results can be checked without waiting for stock to sort.
    """
    name: str
    columns: str
    source: str
    order: str

    @property
    def unsorted(self):
        return f"SELECT {self.columns} FROM {self.source}"

    @property
    def sql(self):
        return f"{self.unsorted} ORDER BY {self.order}"

    @property
    def keys(self):
        """Pairs of an expression and whether it descends."""
        return [(key.removesuffix(" DESC"), key.endswith(" DESC"))
                for key in self.order.split(", ")]

    def in_duckdb(self, sql):
        if self.name.endswith("_libc"):
            return ""
        return sql.replace(' COLLATE "C"', "").replace('"en-US-x-icu"', "en_us")

    def whole(self, **options):
        """Checks that no row sorts before the one above it, and that none is lost."""
        pairs = [(key, f"lag({key}) OVER ()")[::1 if descends else -1]
                 for key, descends in self.keys]
        lower, upper = (", ".join(side) for side in zip(*pairs))
        return Case(
            self.name, self.sql,
            check="SELECT count(*), sum(hash), count(*) FILTER (WHERE misplaced) FROM"
                  f" (SELECT hash_record(r) AS hash, ({lower}) > ({upper}) AS misplaced"
                  f" FROM ({self.sql}) r) compared",
            expected=f"SELECT count(*), sum(hash_record(r)), 0 FROM ({self.unsorted}) r",
            duckdb_sql=self.in_duckdb(self.sql), **options)

    def last_page(self, rows):
        """Checks the keys of the last ten rows against the first ten of the reverse order.

        DuckDB sorts without the OFFSET, which would make it several times slower.
        """
        sql = f"{self.sql} OFFSET {rows - 10}"
        keys = ", ".join(key for key, _ in self.keys)
        reverse = ", ".join(key + ("" if descends else " DESC") for key, descends in self.keys)
        return Case(
            self.name, sql, check=f"SELECT {keys} FROM ({sql}) r",
            expected=f"SELECT {keys} FROM ({self.unsorted} ORDER BY {reverse} LIMIT 10) r"
                     f" ORDER BY {self.order}",
            duckdb_sql=self.in_duckdb(self.sql))
