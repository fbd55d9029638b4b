"""The queries."""

from cases import Case, Sort, digest

SORTS = {sort.name: sort for sort in (
    Sort("int", "k", "ints", "k"),
    Sort("rows", "*", "events", "ts"),
    Sort("multi", "id, grp, ts, f", "events", "grp, ts DESC"),
    Sort("numeric", "id, price", "events", "price"),
    Sort("text_c", "id, name", "events", 'name COLLATE "C"'),
    Sort("url_c", "id, url", "events", 'url COLLATE "C"'),
    Sort("text_icu", "id, name", "events", 'name COLLATE "en-US-x-icu"'),
    Sort("text_libc", "id, name", "events", "name"),
)}

FAVOURING_STOCK = {
    "presorted": "SELECT rising, k FROM shapes ORDER BY rising",
    "reversed": "SELECT falling, k FROM shapes ORDER BY falling",
    "three_values": "SELECT three FROM shapes ORDER BY three",
    "long_prefix": 'SELECT path FROM prefixes ORDER BY path COLLATE "C"',
    "wide_rows": "SELECT * FROM wide ORDER BY k",
    "toasted_key": "SELECT k FROM documents ORDER BY k, body",
    "long_icu": 'SELECT title FROM documents ORDER BY title COLLATE "en-US-x-icu"',
    "comparator": "SELECT three, pair FROM shapes ORDER BY three, pair",
    "small_table": "SELECT k FROM small ORDER BY k",
    "top_10": "SELECT k FROM shapes ORDER BY k LIMIT 10",
    "top_50000": "SELECT k FROM shapes ORDER BY k LIMIT 50000",
    "selective": "SELECT k FROM shapes WHERE k % 2000 = 0 ORDER BY k",
    "just_too_few": "SELECT k FROM shapes WHERE grp < 40 ORDER BY k",
    "index": "SELECT grp FROM shapes ORDER BY grp",
    "rescans": "SELECT g, ARRAY(SELECT k FROM shapes WHERE grp = g ORDER BY k)"
               " FROM generate_series(0, 2999) g",
}

REPORTS = {
    "join": """
        SELECT c.name, o.placed, o.total FROM orders o JOIN customers c ON c.id = o.customer
        ORDER BY c.name, o.placed, o.total""",
    "group_by": """
        SELECT customer, placed::date, sum(total) FROM orders GROUP BY 1, 2 ORDER BY 1, 2""",
    "count_distinct": """
        SELECT product, count(DISTINCT customer) FROM orders GROUP BY product ORDER BY product""",
    "distinct_on": """
        SELECT DISTINCT ON (customer) * FROM orders ORDER BY customer, placed DESC, id""",
    "running_total": """
        SELECT id, sum(total) OVER (PARTITION BY customer ORDER BY placed, id) FROM orders""",
    "top_per_group": """
        SELECT * FROM (SELECT id, product, total, row_number()
                       OVER (PARTITION BY product ORDER BY total DESC, id) AS place
                       FROM orders) ranked WHERE place <= 3""",
    "deep_page": """
        SELECT * FROM orders WHERE status <> 'returned' ORDER BY total DESC, id
        OFFSET {half} LIMIT 50""",
}


def favouring_stock(work_mem):
    options = {"settings": {"work_mem": work_mem}, "on_device": False}
    for name, sql in FAVOURING_STOCK.items():
        yield Case(f"{name} {work_mem}", sql, **options)
    yield Case(f"prepared_limit {work_mem}", "EXECUTE top(10)", check="EXECUTE top(10)",
               prepare="SET plan_cache_mode = force_generic_plan;"
                       "PREPARE top(int) AS SELECT k FROM shapes ORDER BY k LIMIT $1", **options)


def array_case(name, source, call, *equivalents):
    def timed(expression):
        return f"SELECT sum(cardinality({expression})) FROM {source}"

    def checked(expression):
        return digest(f"SELECT {expression} FROM {source}")

    # Calls leave no trace in the plan, but they fail if they cannot have the device.
    return Case(name, timed(call), check=checked(call), expected=checked(equivalents[0]),
                stock_sql=tuple(map(timed, equivalents)), settings={"work_mem": "2GB"},
                on_device=False)


def array_functions(has_array_sort):
    plain_sorts = ["array_sort(a)"] * has_array_sort + ["ARRAY(SELECT unnest(a) ORDER BY 1)"]
    for element in ("int8", "float8", "text"):
        yield array_case(f"sort_{element}", f"{element}_array", "gpu_sort(a)", *plain_sorts)
    yield array_case("sort_short", "short_arrays", "gpu_sort(a)", *plain_sorts)
    yield array_case(
        "argsort", "int8_array", "gpu_argsort(a)",
        "ARRAY(SELECT i::int4 FROM unnest(a) WITH ORDINALITY u (k, i) ORDER BY k, i)")
    yield array_case(
        "sort_by_key", "float8_array v, int8_array k", "gpu_sort_by_key(v.a, k.a)",
        "ARRAY(SELECT x FROM (SELECT unnest(v.a) x, unnest(k.a) y) u ORDER BY y)")
    yield array_case("merge", "sorted_array", "gpu_merge(a, a)",
                     *(sql.replace("(a)", "(a || a)") for sql in plain_sorts))
