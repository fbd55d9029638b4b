-- Every place in a plan where a Sort can stand.
\a\t
SET gpusort.min_rows = 0;
SET enable_hashagg = off;

CREATE TABLE sales AS
SELECT id, nullif(pick(id, 1, 8), 0) AS shop, nullif(pick(id, 2, 200), 0) AS item,
       spell(pick(id, 3, 90), 'aAbBcC -aAbBcC -', 4) AS clerk,
       round(pick(id, 4, 30), id % 3) AS amount
FROM generate_series(1, 3000) id;
CREATE TABLE stock AS
SELECT id, (CASE WHEN id % 4 = 0 THEN 199 ELSE nullif(pick(id, 5, 260), 9) END)::int8 AS item,
       spell(pick(id, 6, 120), 'aAbBcC -aAbBcC -', 4) AS clerk
FROM generate_series(1, 900) id;
ANALYZE sales, stock;

-- Grouping
SELECT verify('SELECT clerk, shop, sum(id) FROM sales GROUP BY 1, 2', 'Aggregate(GpuSort');
SELECT verify('SELECT amount::int, count(*) FROM sales GROUP BY amount', 'Aggregate(GpuSort');
SELECT verify('SELECT shop, clerk, count(*) FROM sales GROUP BY CUBE (1, 2) ORDER BY 1, 2, 3');
SELECT verify('SELECT DISTINCT item, shop FROM sales', 'Unique(GpuSort');
SELECT verify('SELECT DISTINCT ON (clerk) clerk, id FROM sales ORDER BY clerk, amount DESC, id', 'Unique(GpuSort');
SELECT verify('SELECT shop, array_agg(id ORDER BY clerk, id), count(DISTINCT item) FROM sales GROUP BY 1');

-- Windows
SELECT verify($$SELECT id, rank() OVER (PARTITION BY shop ORDER BY amount),
                       lag(id) OVER (ORDER BY clerk DESC, id) FROM sales ORDER BY id$$, 'WindowAgg(GpuSort');
SELECT verify($$SELECT item, sum(id) OVER (ORDER BY item DESC RANGE 5 PRECEDING) FROM sales$$, 'WindowAgg(GpuSort');
SELECT verify($$SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY shop ORDER BY item, id) AS n
                               FROM sales) s WHERE n < 4$$, 'WindowAgg(GpuSort');

-- Set operations
SELECT verify('SELECT item FROM sales UNION SELECT item FROM stock', 'Unique(.*GpuSort');
SELECT verify('SELECT clerk FROM sales INTERSECT ALL SELECT clerk FROM stock', 'SetOp(.*GpuSort');
SELECT verify('SELECT clerk, item FROM stock EXCEPT SELECT clerk, item FROM sales', 'SetOp(.*GpuSort');

-- Merge joins mark and restore the inner sort, also at its end.
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_material = off;
\set merged 'Merge Join(GpuSort(Seq Scan), GpuSort(Seq Scan))'
SELECT verify('SELECT a.id, b.id FROM sales a JOIN stock b USING (item) ORDER BY 1, 2', :'merged');
SELECT verify('SELECT a.id, b.id FROM sales a FULL JOIN stock b USING (clerk, item) ORDER BY 1, 2', :'merged');
SELECT verify($$SELECT a.id, b.id FROM stock a LEFT JOIN sales b ON a.clerk = b.clerk AND b.id % 9 = a.id % 9
                ORDER BY 1, 2$$, :'merged');
SELECT verify('SELECT item FROM sales JOIN stock USING (item) ORDER BY item DESC', :'merged');
SELECT verify($$SELECT id FROM sales a WHERE NOT EXISTS (SELECT FROM stock b WHERE b.item = a.item AND b.id > a.id)
                ORDER BY 1$$, :'merged');
SELECT verify($$SELECT a.id FROM sales a FULL JOIN (SELECT * FROM stock WHERE id = 0) b USING (item)
                ORDER BY 1$$, :'merged');
SELECT verify($$SELECT a.id, b.id FROM sales a JOIN stock b ON a.shop = b.item % 8 AND ARRAY[a.item] = ARRAY[b.item::int]
                ORDER BY 1, 2$$, :'merged');
SELECT verify($$SELECT (SELECT sum(a.id) FROM sales a JOIN stock b USING (item) WHERE shop = n)
                FROM generate_series(1, 3) n$$, :'merged');
RESET enable_hashjoin;
RESET enable_nestloop;
RESET enable_material;

-- Partitions, one with another layout and one with an index
CREATE TABLE ledger (id int, item int, clerk text) PARTITION BY HASH (id);
CREATE TABLE ledger_0 PARTITION OF ledger FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE ledger_1 (clerk text, unused date, item int, id int);
ALTER TABLE ledger_1 DROP unused;
ALTER TABLE ledger ATTACH PARTITION ledger_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO ledger SELECT id, item, clerk FROM sales;
CREATE INDEX ON ledger_0 (clerk, id);
ANALYZE ledger;
SELECT verify('SELECT ledger, tableoid::regclass FROM ledger ORDER BY item DESC, id', 'GpuSort(.*Append');
SET enable_sort = off;
SELECT verify('SELECT * FROM ledger ORDER BY clerk, id', 'Merge Append(Index.*GpuSort');
SELECT verify('SELECT * FROM ledger ORDER BY clerk, id OFFSET 700 LIMIT 900', 'Merge Append(Index.*GpuSort');
RESET enable_sort;

-- CTEs and subplans
SELECT verify($$WITH s AS MATERIALIZED (SELECT id FROM sales ORDER BY clerk, id)
                SELECT * FROM s UNION ALL SELECT * FROM s$$);
SELECT verify('SELECT ARRAY(SELECT id FROM sales ORDER BY amount, id)');
SELECT verify('SELECT id FROM stock WHERE id NOT IN (SELECT id FROM sales ORDER BY item, id LIMIT 2000)');
SELECT verify($$WITH RECURSIVE walk (id) AS (
                    SELECT 0 UNION ALL
                    SELECT (SELECT s.id FROM sales s WHERE s.id > walk.id ORDER BY 1 OFFSET 600 LIMIT 1)
                    FROM walk WHERE id IS NOT NULL)
                TABLE walk$$);

-- Statements other than SELECT
CREATE TABLE copied (LIKE sales);
SELECT verify('INSERT INTO copied SELECT * FROM sales ORDER BY clerk, id RETURNING *');
SELECT verify('CREATE TABLE made AS SELECT * FROM sales ORDER BY item, id', then_ => '{TABLE made}');
SELECT verify('CREATE MATERIALIZED VIEW made AS SELECT * FROM sales ORDER BY item DESC, id',
              then_ => '{TABLE made, REFRESH MATERIALIZED VIEW made, TABLE made}');
SELECT verify($$DELETE FROM stock WHERE id = ANY (ARRAY(SELECT id FROM stock ORDER BY clerk, id LIMIT 50))
                RETURNING id$$);
SELECT verify('SELECT id FROM sales ORDER BY clerk, id LIMIT 5 FOR UPDATE', 'LockRows(GpuSort',
              then_ => ARRAY['SELECT id FROM sales WHERE NOT xmax = 0']);
SELECT verify('DECLARE c CURSOR FOR SELECT id FROM sales ORDER BY item, id FOR UPDATE', 'LockRows(GpuSort',
              then_ => '{FETCH 3 FROM c, DELETE FROM sales WHERE CURRENT OF c RETURNING id}');

-- COPY and functions have no plan of their own to show, but the statistics count their sorts.
CREATE FUNCTION last_ids(wanted int) RETURNS SETOF int LANGUAGE plpgsql AS $$
DECLARE
    found_id int;
BEGIN
    FOR found_id IN SELECT id FROM sales WHERE id <= wanted ORDER BY id DESC LOOP
        RETURN NEXT found_id;
    END LOOP;
    RETURN QUERY SELECT id FROM sales WHERE id <= wanted ORDER BY -id;
END $$;
SELECT sorts AS before FROM gpusort_stats \gset
COPY (SELECT id FROM sales WHERE id < 4 ORDER BY id DESC) TO STDOUT;
SELECT array_agg(id) FROM last_ids(3) id;
SELECT sorts - :before FROM gpusort_stats;

DROP FUNCTION last_ids;
DROP TABLE sales, stock, ledger, copied;
