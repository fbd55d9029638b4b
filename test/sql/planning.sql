-- Which plans are chosen, also at the edges of what core's planner does.
\a\t
SET gpusort.min_rows = 0;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;

CREATE TABLE tickets AS SELECT id, id % 7 AS desk FROM generate_series(1, 20000) id;
CREATE TABLE desks AS SELECT desk, 'desk ' || desk AS label FROM generate_series(0, 19) desk;
ANALYZE tickets, desks;

-- The join's cheapest path is a Gather Merge, which core frees when ORDER BY finds
-- a better one.  A server with assertions overwrites what it frees.
SELECT label, id FROM tickets JOIN desks USING (desk) WHERE id < 5 ORDER BY label, id;

-- A cheap sort displaces a slower index scan, and computes the same columns.
SET max_parallel_workers_per_gather = 0;
SET cpu_index_tuple_cost = 0.04;
CREATE INDEX ON tickets (id);
\set plan 'EXPLAIN (COSTS OFF)'
SET gpusort.enabled = off;
:plan SELECT id, desk * 2 FROM tickets WHERE desk > 0 ORDER BY id;
RESET gpusort.enabled;
:plan SELECT id, desk * 2 FROM tickets WHERE desk > 0 ORDER BY id;
SELECT id, desk * 2 FROM tickets WHERE desk > 0 ORDER BY id OFFSET 17140;
:plan SELECT id, generate_series(1, 2) AS n FROM tickets ORDER BY id, n;
SELECT id, generate_series(1, 2) AS n FROM tickets ORDER BY id, n OFFSET 39998;
SELECT verify('SELECT id FROM tickets TABLESAMPLE BERNOULLI (90) REPEATABLE (1) ORDER BY id', 'GpuSort(Sample Scan');

-- But not where only the first rows may be read: under a LIMIT, or in a function.
:plan SELECT * FROM (SELECT * FROM tickets ORDER BY id) s ORDER BY id LIMIT 9;
:plan WITH s AS MATERIALIZED (SELECT * FROM tickets ORDER BY id) TABLE s LIMIT 9;
SELECT verify('SELECT * FROM tickets ORDER BY id', 'Index Scan');

-- Nor a faster one.
RESET cpu_index_tuple_cost;
:plan SELECT * FROM tickets ORDER BY id;

-- An underestimated input is taken; a small one, and a small LIMIT, are not.
SET gpusort.min_rows = 10000;
SELECT verify('SELECT * FROM tickets WHERE desk % 7 = desk ORDER BY desk, id');
CREATE FUNCTION all_tickets() RETURNS SETOF tickets ROWS 1000 LANGUAGE plpgsql
AS 'BEGIN RETURN QUERY TABLE tickets; END';
SELECT verify('SELECT * FROM all_tickets() ORDER BY desk, id', 'GpuSort(Function Scan');

-- Its first min_rows rows go to core's sort, and leave it if as many again follow.
SET gpusort.min_rows = 4000;
CREATE VIEW guessed AS
SELECT columns, size,
       format('SELECT %s FROM (SELECT * FROM all_tickets() LIMIT %s) t ORDER BY %1$s %3$s',
              columns, size, tail) AS query
FROM unnest(ARRAY['nullif(id % 5000, 7)', 'id::text', 'desk, -id']) columns,
     (VALUES (4000, ''), (7999, ''), (8000, ''), (20000, 'LIMIT 9 OFFSET 3991')) s (size, tail);
SELECT columns, size, verify(query, CASE WHEN size < 8000 THEN 'GpuSort[' ELSE 'GpuSort(' END)
FROM guessed ORDER BY 1, 2;
SET work_mem = '64kB';
SELECT columns, size, verify(query, CASE WHEN size = 4000 THEN 'GpuSort[' ELSE 'GpuSort(' END)
FROM guessed ORDER BY 1, 2;
RESET work_mem;
DROP VIEW guessed;

-- A cached plan may have a LIMIT below today's min_rows.
PREPARE first_tickets AS SELECT id FROM all_tickets() ORDER BY -id LIMIT 2 OFFSET 4000;
EXECUTE first_tickets;
SET gpusort.min_rows = 10000;
EXECUTE first_tickets;
DROP FUNCTION all_tickets;
:plan SELECT * FROM desks ORDER BY label;
:plan SELECT * FROM tickets WHERE id < 100 ORDER BY desk;
:plan SELECT * FROM tickets ORDER BY desk LIMIT 10;
:plan SELECT * FROM tickets ORDER BY desk DESC NULLS LAST LIMIT 10 OFFSET 15000;

DROP TABLE tickets, desks;
