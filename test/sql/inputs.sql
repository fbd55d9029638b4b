-- Inputs of awkward size and shape, in memory and spilled.
\a\t
SET gpusort.min_rows = 0;

CREATE TABLE series AS
SELECT id, hashint8extended(id, 0) AS k, spell(id, 'aAbB .-1aAbB .-2', 9) AS label
FROM generate_series(1, 33000) id;
ANALYZE series;

SELECT size, verify(format('SELECT id FROM series WHERE id <= %s ORDER BY k', size))
FROM unnest('{0, 1, 2, 63, 64, 65, 2047, 2048, 2049, 32768, 32769}'::int[]) size;
SELECT verify('SELECT id FROM series ORDER BY id');
SELECT verify('SELECT id FROM series ORDER BY -id');
SELECT verify('SELECT id FROM series ORDER BY id % 33000');
SELECT verify('SELECT id FROM series ORDER BY least(id, 33000 - id), id');
SELECT verify('SELECT k >> 56 << 56 FROM series ORDER BY 1');
SELECT verify('SELECT k & 3 FROM series ORDER BY 1 DESC');
SELECT verify('SELECT FROM series ORDER BY k');
-- Where all keys tie, every row must still come back once.
SELECT verify('SELECT count(*), sum(k) FROM (SELECT k FROM series ORDER BY sign(id) OFFSET 0) s');
SELECT verify('SELECT count(*), sum(k) FROM (SELECT k FROM series ORDER BY nullif(k, k) OFFSET 0) s');

-- So many keys that the last are beyond the length limit, and still decide.
SELECT verify(format('SELECT id FROM series WHERE id <= 500 ORDER BY %s, id',
                     string_agg(format('nullif(pick(id, %s, 150) / 148, -1)::int8 %s', i,
                                       (ARRAY['ASC', 'DESC'])[i % 2 + 1]), ', ')))
FROM generate_series(1, 70) i;

-- As many columns as a table can have.
SELECT format('CREATE TABLE broad AS SELECT %s, id FROM generate_series(1, 40) id',
              string_agg(format('nullif(pick(id, %s, 400) / 398, id %% 7 + 1)::int2 AS c%s', i, i), ', ')) AS command,
       string_agg('c' || i, ', ') AS columns
FROM generate_series(1, 1599) i \gset
:command;
SELECT verify('SELECT * FROM broad ORDER BY c1599, id DESC');
SELECT verify('SELECT * FROM broad ORDER BY ' || :'columns' || ', id');

-- Rows of megabytes among small ones, as payload and as keys.
CREATE VIEW giants AS
SELECT id, k, repeat(CASE WHEN id % 7 = 0 THEN 'giant' ELSE '' END, 900000) || label AS body
FROM series WHERE id <= 22;
SELECT verify('SELECT * FROM (SELECT * FROM giants OFFSET 0) g ORDER BY k');
SELECT verify('SELECT id FROM giants ORDER BY body COLLATE "C" DESC, id');
SELECT verify('SELECT id FROM giants ORDER BY k::text || left(body, 300000), id');
-- These differ only beyond what the service is sent, so the backend checks and may sort again.
SELECT verify('SELECT id FROM giants ORDER BY left(body, 70000) || k, id', 'GpuSort|GpuSort[');
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM (SELECT * FROM giants OFFSET 0) g ORDER BY k',
              then_ => '{FETCH LAST FROM c, FETCH BACKWARD ALL FROM c}');

SET gpusort.sort_memory = '1MB';
SET work_mem = '64kB';
\set spilled '@.Disk > 0'
SELECT verify('SELECT * FROM series ORDER BY k', having_ => :'spilled');
SELECT verify('SELECT id FROM series ORDER BY label DESC, id', having_ => :'spilled');
SELECT verify('SELECT * FROM series ORDER BY k & 1, ARRAY[k]', having_ => :'spilled');
SELECT verify('SELECT * FROM series ORDER BY k OFFSET 30000 LIMIT 2000', having_ => :'spilled');
SELECT verify('SELECT * FROM (SELECT * FROM giants OFFSET 0) g ORDER BY k');
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM series ORDER BY label, k',
              having_ => :'spilled',
              then_ => '{FETCH ABSOLUTE 20000 FROM c, FETCH BACKWARD 3000 FROM c,
                         FETCH LAST FROM c, FETCH FIRST FROM c, FETCH 10 FROM c}');
SET enable_hashjoin = off;
SET enable_nestloop = off;
SET enable_material = off;
SELECT verify($$SELECT count(*), sum(a.k / 7 - b.id), max(b.label) FROM series a JOIN series b
                ON a.id % 9000 = b.k % 9000$$, 'Merge Join', :'spilled');

DROP VIEW giants;
DROP TABLE series, broad;
