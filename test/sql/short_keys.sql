-- Keys end early where making them whole would cost more than their ties do.
\a\t
\set short '@."Short Keys" == true'
\set whole '@."Short Keys" == false'
SET gpusort.min_rows = 1000;
SET max_parallel_workers_per_gather = 0;

-- "nearly" repeats now and then.  Most bodies are out of line.
CREATE TABLE letters (id int, nearly int, few int, body text, path text);
ALTER TABLE letters ALTER body SET STORAGE EXTERNAL;
INSERT INTO letters
SELECT id, pick(id, 1, 100000), id % 3,
       CASE WHEN id % 50 > 0 THEN md5(id::text) || repeat('x', 12000 * sign(id % 20)::int) END,
       repeat('/srv', 60) || md5(id::text)
FROM generate_series(1, 3000) id;
ANALYZE letters;

-- A toasted column is not read for its key, unless the ones before it tie.
SELECT verify('SELECT id FROM letters ORDER BY nearly, body, id', having_ => :'short');
SELECT verify('SELECT id FROM letters ORDER BY nearly DESC, body COLLATE "C" DESC, id OFFSET 77', having_ => :'short');
SELECT verify('SELECT id FROM letters ORDER BY md5(nearly::text), body, id', having_ => :'short');
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT id FROM letters ORDER BY nearly, body, id', having_ => :'short',
              then_ => '{FETCH LAST FROM c, FETCH BACKWARD ALL FROM c}');
SELECT verify('SELECT id FROM letters ORDER BY id - (id % 5 = 0)::int, body, id', having_ => :'short');
SELECT verify('SELECT id FROM letters ORDER BY nearly, CASE id % 9 WHEN 0 THEN body ELSE path END, id',
              having_ => :'short');
SELECT verify('SELECT id FROM letters ORDER BY id / 1000, body, id', having_ => :'whole');
SELECT verify('SELECT id FROM letters ORDER BY few, body, id', having_ => :'whole');
SELECT verify('SELECT id FROM letters ORDER BY body, id', having_ => :'whole');
SELECT verify('SELECT id FROM letters ORDER BY nearly, path COLLATE "C"', having_ => :'whole');

-- Processes whose samples disagree still make keys of one reach.
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = 0;
SET parallel_setup_cost = 0;
SET parallel_leader_participation = off;
SELECT verify('SELECT id FROM letters ORDER BY nearly, body, id', 'GpuSort(Gather(Feed', :'short');
CREATE TABLE mixed (LIKE letters INCLUDING STORAGE) PARTITION BY LIST ((id % 2));
CREATE TABLE toasted PARTITION OF mixed FOR VALUES IN (0) WITH (parallel_workers = 0);
CREATE TABLE plain PARTITION OF mixed FOR VALUES IN (1) WITH (parallel_workers = 0);
INSERT INTO mixed (id, nearly, body)
SELECT 2 * id + n, nearly, CASE n WHEN 0 THEN body ELSE md5(body) END FROM letters, generate_series(0, 1) n;
ANALYZE mixed;
SELECT verify('SELECT id FROM mixed WHERE id > 3 OR pg_sleep(0.2) IS NOT NULL ORDER BY nearly, body, id',
              'GpuSort(Gather(Feed');

DROP TABLE letters, mixed;
