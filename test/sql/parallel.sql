-- Workers that feed one sort, and sorts inside workers.
\a\t
SET gpusort.min_rows = 0;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;

CREATE TYPE grade AS ENUM ('good', 'poor');
ALTER TYPE grade ADD VALUE 'fair' BEFORE 'poor';
CREATE TABLE readings AS
SELECT id, nullif(pick(id, 1, 300), 0) AS sensor, pick(id, 2, 1000) / 8::float8 AS level,
       spell(id, 'aAbB -12aAbB -12', 6) AS site, (enum_range(NULL::grade))[id % 4] AS grade
FROM generate_series(1, 20000) id;
CREATE TABLE sensors AS SELECT id AS sensor, md5(id::text) AS model FROM generate_series(1, 280) id;
CREATE TABLE archive (LIKE readings) PARTITION BY LIST (grade);
CREATE TABLE archive_good PARTITION OF archive FOR VALUES IN ('good');
CREATE TABLE archive_rest PARTITION OF archive DEFAULT;
INSERT INTO archive TABLE readings;
ANALYZE readings, sensors, archive;

\set fed 'GpuSort(Gather(.*Feed'
\set launched '@."Workers Launched" > 0'
SELECT verify('SELECT * FROM readings ORDER BY sensor DESC, id', :'fed', :'launched');
SELECT verify('SELECT id FROM readings ORDER BY grade, site, id', :'fed', :'launched');
SELECT verify($$SELECT id FROM readings ORDER BY repeat('-', id % 20 / 19 * 600) || site COLLATE "C", id$$, :'fed');
SELECT verify('SELECT id, level * 2 FROM readings WHERE sensor < 99 ORDER BY 2, id OFFSET 5000 LIMIT 99', :'fed');
SELECT verify('SELECT id FROM readings WHERE abs(id - 10000) > 9998 ORDER BY site', :'fed');
SELECT verify('SELECT id FROM readings WHERE abs(id) < 0 ORDER BY site', :'fed');
SELECT verify('SELECT id, repeat(site, id / 19998 * 400000) AS s FROM readings ORDER BY sensor, 2, id', :'fed');
SELECT verify('SELECT id FROM archive ORDER BY level, id', :'fed' || '(Append');
SELECT verify('SELECT id, model FROM readings JOIN sensors USING (sensor) ORDER BY model, id', :'fed' || '(Hash Join');
SELECT verify('SELECT id FROM readings WHERE level > (SELECT avg(level) FROM readings) ORDER BY site, id');

-- Core gives these no workers, but they are done before the first row is returned.
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM readings ORDER BY site, id', :'fed', :'launched',
              '{FETCH 3 FROM c, DELETE FROM sensors, FETCH LAST FROM c, FETCH BACKWARD 9 FROM c, FETCH FIRST FROM c}');
CREATE TABLE copied (LIKE readings);
SELECT verify('INSERT INTO copied SELECT * FROM readings ORDER BY level, id RETURNING id', :'fed', :'launched');
SELECT verify('CREATE TABLE made AS SELECT * FROM readings ORDER BY level, id', :'fed', :'launched',
              '{SELECT id FROM made ORDER BY ctid}');

-- What workers cannot do, the leader does alone.
\set alone 'GpuSort(Seq Scan)'
CREATE FUNCTION unsafe(id int) RETURNS bool LANGUAGE plpgsql PARALLEL UNSAFE AS $$
BEGIN
    RETURN set_config('application_name', 'unsafe', true) <> '';
END $$;
CREATE TEMP TABLE nearby AS TABLE readings;
SELECT verify('DECLARE c CURSOR FOR SELECT id FROM readings WHERE unsafe(id) ORDER BY site, id', :'alone',
              then_ => '{FETCH 5 FROM c}');
SELECT verify('SELECT id FROM nearby ORDER BY site, id', :'alone');
SELECT verify('SELECT id FROM readings ORDER BY site, id LIMIT 3 FOR SHARE', :'alone');

-- A variable may point into a temporary table, which workers cannot read.
CREATE TEMP TABLE sites AS SELECT string_agg(md5(n::text), ',') AS list FROM generate_series(1, 200) n;
BEGIN;
SET LOCAL plan_cache_mode = force_generic_plan;
DO $$
DECLARE
    wanted text;
    reading record;
    rows int := 0;
BEGIN
    SELECT list INTO wanted FROM sites;
    FOR reading IN SELECT id FROM readings WHERE strpos(wanted, id::text) >= 0 ORDER BY site, id LOOP
        rows := rows + 1;
    END LOOP;
    RAISE NOTICE 'read all: %', rows = (SELECT count(*) FROM readings);

    DROP TABLE sites;
    FOR reading IN SELECT id FROM readings WHERE wanted IS NOT NULL ORDER BY site, id LOOP
        rows := rows - 1;
    END LOOP;
    RAISE NOTICE 'and again without the table: %', rows = 0;
END $$;
COMMIT;

-- A cursor keeps the privileges of the function that opened it.
CREATE ROLE regress_visitor;
CREATE FUNCTION open_readings(c refcursor) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    OPEN c FOR SELECT id FROM readings ORDER BY id DESC;
END $$;
BEGIN;
SET LOCAL ROLE regress_visitor;
SELECT open_readings('c');
FETCH 2 FROM c;
COMMIT;

-- It also outlives its view.
CREATE VIEW newest AS SELECT id FROM readings;
BEGIN;
DECLARE c CURSOR FOR SELECT id FROM newest ORDER BY id DESC;
DROP VIEW newest;
FETCH 2 FROM c;
COMMIT;

-- One load of a cursor's sort has no workers, and the next has.
BEGIN;
DECLARE c NO SCROLL CURSOR FOR
SELECT id FROM generate_series(1, 2) n,
    LATERAL (SELECT id FROM (SELECT id FROM readings ORDER BY id OFFSET 0) s WHERE id > n LIMIT 1) l;
SET LOCAL max_parallel_workers_per_gather = 0;
FETCH c;
SET LOCAL max_parallel_workers_per_gather = 2;
FETCH 1 FROM c;
COMMIT;

-- Workers would not know that this transaction may write.
SET default_transaction_read_only = on;
BEGIN READ WRITE;
SELECT verify('INSERT INTO copied SELECT * FROM readings ORDER BY level, id RETURNING id', :'fed');
COMMIT;
RESET default_transaction_read_only;

-- An error in a worker ends the query, and the next one works.
SET parallel_leader_participation = off;
\set VERBOSITY terse
SELECT id FROM readings ORDER BY 1 / (id - 15000);
SELECT verify('SELECT * FROM readings ORDER BY grade DESC, id', :'fed', :'launched');
SET max_parallel_workers = 0;
SELECT verify('SELECT * FROM readings ORDER BY grade DESC, id', :'fed', '@."Workers Launched" == 0');
RESET max_parallel_workers;
RESET parallel_leader_participation;

SET enable_material = off;
SELECT verify($$SELECT n, id FROM generate_series(1, 3) n
                LEFT JOIN (SELECT * FROM readings ORDER BY site, id OFFSET 0) s ON sensor < n$$,
              'Nested Loop(Function Scan, .*' || :'fed');
RESET enable_material;

SET gpusort.sort_memory = '1MB';
SET work_mem = '64kB';
SELECT verify('SELECT *, md5(site) FROM readings ORDER BY site, id', :'fed', '@.Disk > 0');
RESET gpusort.sort_memory;
RESET work_mem;

-- Each process has a sort of its own below a partial aggregate or a merge join.
SET parallel_tuple_cost = 0.1;
SET enable_hashagg = off;
SELECT verify('SELECT grade, count(*), sum(id) FROM readings GROUP BY 1 ORDER BY 1',
              'Gather Merge(Aggregate(GpuSort', :'launched');
SET enable_hashjoin = off;
SET enable_nestloop = off;
SELECT verify('SELECT sum(id), max(model) FROM readings JOIN sensors USING (sensor)',
              'Gather(.*Merge Join(GpuSort', :'launched');

DROP FUNCTION unsafe, open_readings;
DROP TABLE readings, sensors, archive, copied, nearby;
DROP TYPE grade;
DROP ROLE regress_visitor;
