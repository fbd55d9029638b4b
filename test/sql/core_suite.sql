-- Plans at the edges of what core's planner does.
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

-- A scan that is sorted in place of an index scan computes the same columns.
SET max_parallel_workers_per_gather = 0;
SET cpu_index_tuple_cost = 0.1;
CREATE INDEX ON tickets (id);
SELECT verify('SELECT id, desk * 2 FROM tickets WHERE desk > 0 ORDER BY id', 'GpuSort(Seq Scan');
SELECT verify('SELECT id, generate_series(1, 2) AS n FROM tickets ORDER BY id, n');
SELECT verify('SELECT id FROM tickets TABLESAMPLE BERNOULLI (90) REPEATABLE (1) ORDER BY id', 'GpuSort(Sample Scan');

DROP TABLE tickets, desks;
