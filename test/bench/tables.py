"""The generated tables.  Each size has a schema, and a table is loaded on first use."""

import os
import sys
import tempfile
from dataclasses import dataclass

from sessions import CORES, options_text, query, side_by_side


@dataclass
class Table:
    select: str  # from "series": the row number i, a hash h of it and a hex string m
    divisor: int = 1  # it has this many times fewer rows than its schema's size
    in_order: bool = False  # the rows must lie in the order of i
    finish: str = ""


TIMESTAMP = ("timestamptz '2020-01-01 00:00+00'"
             " + (abs(h / 7) % 157680000000000) * interval '1 microsecond'")
NAME = ("initcap(translate(substr(m, 1, 6), '0123456789', 'nrstilomuk') || ' ' ||"
        " translate(substr(m, 7, 9), '0123456789', 'nrstilomuk'))")
PRICE = "((abs(h / 11) % 10000000) * 0.01)::numeric(12, 2)"


def array_table(element, divisor=1, order=""):
    return Table(f"SELECT array_agg({element} {order}) AS a FROM series", divisor, True)


TABLES = {
    "ints": Table("SELECT h AS k FROM series"),
    "events": Table(f"""
        SELECT i::int8 AS id, h AS k, {TIMESTAMP} AS ts, (h % 1000000007)::float8 / 1000 AS f,
               (abs(h / 3) % 100000)::int4 AS grp, {PRICE} AS price, {NAME} AS name,
               'https://www.example.com/items/' || abs(h % 1000) || '/' || substr(m, 20) AS url
        FROM series"""),

    # Inputs that suit PostgreSQL's own sort
    "shapes": Table("""
        SELECT i AS rising, -i AS falling, abs(h % 3)::int4 AS three, h AS k,
               abs(h % 5000)::int4 AS grp, ARRAY[h % 1000, i] AS pair
        FROM series""", in_order=True, finish="CREATE INDEX ON shapes (grp)"),
    "prefixes": Table("SELECT repeat('/srv/archive', 25) || m AS path FROM series", 4),
    "wide": Table("SELECT h AS k, rpad(m, 1900, m) AS body FROM series", 20),
    "documents": Table("""
        SELECT h AS k, repeat(translate(m, 'abcdef', 'абвгде'), 4) AS title, repeat(m, 100) AS body
        FROM series""", 4),
    "small": Table("SELECT h AS k FROM series", 1000),

    # A shop, in which a few customers place most orders
    "customers": Table(f"""
        SELECT i AS id, {NAME} AS name, 'Region ' || abs(h % 40) AS region FROM series""",
                       20, finish="ALTER TABLE customers ADD PRIMARY KEY (id)"),
    "orders": Table(f"""
        SELECT i AS id, 1 + ((abs(h % 1000003) / 1000003::float8) ^ 2 * ({{size}} / 20 - 1))::int4
                   AS customer, {TIMESTAMP} AS placed, {PRICE} AS total,
               abs(h / 13 % 20000)::int4 AS product,
               (ARRAY['paid', 'paid', 'shipped', 'returned'])[1 + abs(h / 5 % 4)] AS status
        FROM series"""),

    "int8_array": array_table("h"),
    "float8_array": array_table("h::float8 / 1000"),
    "text_array": array_table('substr(m, 1, 15) COLLATE "C"'),
    "sorted_array": array_table("h", 2, "ORDER BY h"),
    "short_arrays": Table("SELECT ARRAY(SELECT hashint8extended(h, j)"
                          " FROM generate_series(1, 10) j) AS a FROM series", 10),
}


def in_schema(size):
    return {"search_path": f"size_{size},public"}


def select_rows(table, size, first, last):
    return f"""
        WITH series AS NOT MATERIALIZED (
            SELECT i, hashint8extended(i, 1) AS h, md5(i::text) AS m
            FROM (SELECT generate_series({first}, {last}) AS i) numbers OFFSET 0)
        {table.select.format(size=size)}"""


def load(name, size):
    table = TABLES[name]
    rows = max(size // table.divisor, 1)
    parts = 1 if table.in_order else CORES
    settings = {**in_schema(size), "work_mem": "1GB"}

    print(f"Loading {name} ({rows:,} rows)", file=sys.stderr)
    query(f"CREATE SCHEMA IF NOT EXISTS size_{size}; DROP TABLE IF EXISTS loading;"
          f"CREATE UNLOGGED TABLE loading AS {select_rows(table, size, 1, 0)} WITH NO DATA",
          settings)
    if name.endswith("_array"):
        query("ALTER TABLE loading ALTER a SET STORAGE EXTERNAL", settings)
    side_by_side(lambda part: query("INSERT INTO loading " + select_rows(
        table, size, rows * part // parts + 1, rows * (part + 1) // parts), settings), range(parts))
    query(f"VACUUM (FREEZE, ANALYZE) loading; ALTER TABLE loading RENAME TO {name};"
          f"{table.finish}", settings)


def make_ready(names, size):
    """Has the tables loaded and in the server's buffers."""
    for name in names:
        if not query(f"SELECT to_regclass('size_{size}.{name}')"):
            load(name, size)
        query(f"SELECT pg_prewarm('size_{size}.{name}')")


def set_workers(names, size, workers):
    change = "RESET (parallel_workers)" if workers is None else \
        f"SET (parallel_workers = {workers})"
    query(";".join(f"ALTER TABLE size_{size}.{name} {change}" for name in names))


def attach_shards(size, settings):
    """Makes table "sharded", whose two foreign children read "events" with these settings."""
    query("CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;"
          "DROP TABLE IF EXISTS sharded CASCADE; CREATE TABLE sharded (LIKE events)",
          in_schema(size))
    socket = os.environ["PGHOST"].replace("'", "''")
    for shard in "shard1", "shard2":
        query(f"""
            DROP SERVER IF EXISTS {shard} CASCADE;
            CREATE SERVER {shard} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{socket}', fetch_size '10000', options '{options_text(settings)}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER {shard};
            CREATE FOREIGN TABLE {shard} () INHERITS (sharded) SERVER {shard}
                OPTIONS (table_name 'events')""", in_schema(size))


def copy_to_duckdb(shell, name, size):
    table = f"size_{size}.{name}"
    columns = query("SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', '"
                    f" ORDER BY attnum) FROM pg_attribute WHERE attrelid = '{table}'::regclass"
                    " AND attnum > 0")
    step = int(query(f"SELECT pg_relation_size('{table}') / 8192")) // CORES + 1

    print(f"Copying {name} to DuckDB", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        side_by_side(lambda part: query(
            f"COPY (SELECT * FROM {table} WHERE ctid >= '({part * step},0)' AND"
            f" ctid < '({(part + 1) * step},0)') TO STDOUT (FORMAT csv, HEADER)"
            f" \\g '{folder}/{part}.csv'\n"), range(CORES))
        shell.run(f"CREATE OR REPLACE TABLE {name} ({columns});"
                  f"COPY {name} FROM '{folder}/*.csv' (HEADER)")
