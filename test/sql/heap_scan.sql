-- The scan that reads a table's pages straight into a sort, and privileges.
\a\t
SET gpusort.min_rows = 0;
\set fused '@."Fused Scan" == true'
\set unfused '@."Fused Scan" == false'

CREATE TABLE parcels (lost text, id int NOT NULL, flag bool, weight int8, gone int2,
                      label text, code uuid, price numeric) WITH (fillfactor = 70, autovacuum_enabled = off);
INSERT INTO parcels
SELECT repeat('l', id % 5), id, nullif(id % 3, 0) = 1, nullif(pick(id, 1, 50), 0), 1,
       nullif(repeat(spell(id, 'abcdefghabcdefgh', 3), pick(id, 2, 60)), ''),
       CASE WHEN id % 11 > 0 THEN md5(id::text)::uuid END, nullif(pick(id, 3, 99), 0) / 4.0
FROM generate_series(1, 3000) id;
SELECT verify('SELECT * FROM parcels ORDER BY weight, id', having_ => :'fused');
SELECT verify('SELECT price, id, code, id FROM parcels ORDER BY code DESC, id', having_ => :'fused');

-- Old rows keep their dropped columns, and lack the added ones.
ALTER TABLE parcels DROP lost, DROP gone, ADD zone int8 DEFAULT 7, ADD note text DEFAULT 'none', ADD spare int;
INSERT INTO parcels (id, weight, zone, note, spare)
SELECT id, id % 50, nullif(id % 12, 0), nullif(chr(108 + id % 4), 'l'), id FROM generate_series(3001, 3500) id;
SELECT verify('SELECT * FROM parcels ORDER BY zone, id', having_ => :'fused');
SELECT verify('SELECT note, id FROM parcels ORDER BY note DESC, spare, id', having_ => :'fused');
SELECT verify('SELECT zone FROM parcels ORDER BY zone', having_ => :'fused');
CREATE TABLE grown AS SELECT id, weight FROM parcels;
ALTER TABLE grown ADD zone int DEFAULT 3;
UPDATE grown SET zone = weight WHERE id % 4 = 0;
SELECT verify('SELECT * FROM grown ORDER BY zone, id', having_ => :'fused');

-- Filters, expressions, whole rows and system columns
SELECT verify($$SELECT id FROM parcels WHERE label LIKE 'a%' OR zone > 8 ORDER BY price, id$$, having_ => :'fused');
SELECT verify('SELECT id FROM parcels WHERE weight <> 25 AND 100 / (weight - 25) > 5 ORDER BY label, id', having_ => :'fused');
SELECT verify('SELECT id FROM parcels WHERE weight > (SELECT avg(weight) FROM grown) ORDER BY label, id', having_ => :'fused');
SELECT verify('SELECT id, upper(label) FROM parcels ORDER BY length(label), id', having_ => :'unfused');
SELECT verify('SELECT parcels FROM parcels ORDER BY weight, id', having_ => :'unfused');
SELECT verify('SELECT id, tableoid::regclass FROM parcels ORDER BY ctid DESC', having_ => :'unfused');
SELECT verify('SELECT id FROM parcels WHERE NOT xmin = 0 AND length(parcels::text) > 60 ORDER BY weight, id', having_ => :'fused');
SELECT verify('SELECT id FROM parcels TABLESAMPLE BERNOULLI (30) REPEATABLE (1) ORDER BY weight, id', having_ => :'unfused');

-- At the top of a statement, a key that only relabels a column travels once.
SELECT clause, verify('DECLARE c CURSOR FOR SELECT id, label, note FROM parcels ORDER BY ' || clause,
                      then_ => '{FETCH ALL FROM c}')
FROM unnest(ARRAY['label COLLATE "C", id', 'note COLLATE "C" DESC, label COLLATE "POSIX", id::oid OFFSET 9 LIMIT 900',
                  'label COLLATE "C", weight, id', 'weight, label COLLATE "C", id',
                  'label COLLATE "C", id::oid FETCH FIRST 9 ROWS WITH TIES']) clause;

-- A lone column may then have several keys, here in groups of ties.
CREATE TABLE padded AS SELECT repeat('.', 600) || id % 3 || repeat(' ', id % 5) AS label
FROM generate_series(1, 100) id;
SELECT verify('DECLARE c CURSOR FOR SELECT label FROM padded ORDER BY label::bpchar COLLATE "C", label DESC',
              then_ => '{FETCH ALL FROM c}');

-- Dead, updated and aborted rows, empty pages, and pages that are all visible
DELETE FROM parcels WHERE id % 5 = 0 OR id BETWEEN 1000 AND 1400;
UPDATE parcels SET weight = -weight WHERE id % 7 = 0;
BEGIN;
UPDATE parcels SET weight = 0;
ROLLBACK;
SELECT verify('SELECT * FROM parcels ORDER BY weight, id', having_ => :'fused');
VACUUM (FREEZE) parcels;
SELECT verify('SELECT * FROM parcels ORDER BY weight, id', having_ => :'fused');
-- A cursor sees neither of the changes that follow it.
SELECT verify('DECLARE c CURSOR FOR SELECT * FROM parcels ORDER BY weight, id',
              then_ => '{DELETE FROM parcels WHERE flag, UPDATE parcels SET weight = 1, FETCH ALL FROM c}');
SELECT verify('INSERT INTO grown SELECT * FROM grown ORDER BY weight, id RETURNING *', having_ => :'fused');

-- An idle cursor keeps no page pinned, which would hold up VACUUM and recovery.
CREATE EXTENSION pg_buffercache;
BEGIN;
DECLARE idle CURSOR FOR SELECT id FROM grown WHERE id > 0 ORDER BY id;
FETCH idle;
SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('grown') AND pinning_backends > 0;
COMMIT;
DROP EXTENSION pg_buffercache;

-- Sorted rows take no more room in a table than any others.
SELECT verify('CREATE TABLE made AS SELECT id, id a, id b, id c, id d, id e, id f, id g, code FROM parcels ORDER BY id',
              then_ => '{SELECT ctid FROM made}');

CREATE TEMP TABLE nearby AS TABLE grown;
SELECT verify('SELECT * FROM nearby ORDER BY weight, id', having_ => :'fused');

-- Row security filters before the user's own conditions see a row.
CREATE ROLE regress_courier;
GRANT SELECT (id, weight, zone) ON parcels TO regress_courier;
ALTER TABLE parcels ENABLE ROW LEVEL SECURITY;
CREATE POLICY light ON parcels USING (weight < 20);
CREATE FUNCTION peek(weight int8) RETURNS bool LANGUAGE plpgsql COST 0.0001 AS $$
BEGIN
    ASSERT weight < 20, 'saw a hidden row';
    RETURN true;
END $$;
SET ROLE regress_courier;
SELECT verify('SELECT id, weight FROM parcels WHERE peek(weight) ORDER BY weight DESC, id', having_ => :'fused');
SELECT weight FROM parcels ORDER BY weight DESC NULLS FIRST LIMIT 1;
SELECT id FROM parcels ORDER BY label;
SELECT label FROM parcels ORDER BY id;
RESET ROLE;

DROP FUNCTION peek;
DROP TABLE parcels, grown;
DROP ROLE regress_courier;
