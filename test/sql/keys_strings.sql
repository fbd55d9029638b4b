-- Strings as sort keys: in byte order and the database's collation, plain and toasted.
\a\t
SET gpusort.min_rows = 0;

-- Every length around a word, bytes below space, and bytes with the high bit.
CREATE TABLE words AS
SELECT * FROM thrice(ARRAY['', ' ', E'\x01', 'w', 'w ', 'w  ', E'w\n', E'w \n', 'wW', 'www',
                           'wwww', 'wwwwwww', 'wwwwwwww', 'wwwwwwwww', 'wwwwwww ', 'W', '~',
                           U&'\00FF', U&'w\00E9', U&'\FFFD', U&'\+01F600']);
SELECT verify_key('words', 'v COLLATE "C"');
SELECT verify_key('words', 'v::varchar(4) COLLATE "POSIX"');
SELECT verify_key('words', 'v::bpchar COLLATE "C"');
SELECT verify_key('words', 'v::char(12) COLLATE ucs_basic');
SELECT verify_key('words', 'v::name COLLATE "C"');
SELECT verify_key('words', 'v');
SELECT verify_key('words', 'v::char(12)');
SELECT verify_key('words', 'v::name COLLATE "default"');
SELECT verify('SELECT id FROM words ORDER BY v USING ~<~, id');
SELECT verify('SELECT id FROM words ORDER BY v::char(12) USING ~>~, id');

SELECT verify_key($$thrice('{"", \\x00, \\x0000, \\x0001, \\x00ff, \\x01, \\x0100, \\x0101, \\x0102,
                             \\x02, \\x7f, \\x80, \\xff, \\xff00, \\xffff}'::bytea[])$$, 'v');
SELECT verify_key($$thrice('{"", 0, 00, 1, 10, 0000000, 00000000, 000000000, 00000001,
                             000000010, 11111111, 111111110}'::varbit[])$$, 'v');
SELECT verify_key('words', 'id::bit(11)');

-- Keys that end just before, at and after the length limit.  A later key must not
-- decide between strings that differ beyond it.
CREATE TABLE long_words AS
SELECT id, repeat('/', 490 + pick(id, 1, 24)) || spell(id, 'aaaaaaaabbbbbbbb', pick(id, 2, 3)) AS v,
       nullif(pick(id, 3, 3), 0) AS n
FROM generate_series(1, 600) id;
SELECT verify_key('long_words', 'v COLLATE "C"');
SELECT verify_key('long_words', 'v::bytea');
SELECT verify_key('long_words', $$replace(v, '/', 'x')$$);
SELECT verify('SELECT id FROM long_words ORDER BY v COLLATE "C", n DESC, id::text, id');
SELECT verify($$SELECT id FROM long_words ORDER BY left(v, 490 + n * 5) COLLATE "C", v DESC, id$$);

-- In the usual libc collations these differ only in accents, case and punctuation,
-- and many are out of place until they are repaired.
CREATE TABLE labels AS
SELECT id, nullif(spell(id, U&'oO\00F6\00D6s\00DF\0301 ._-01\0416\4E2Dt', pick(id, 1, 6)), 't') AS v,
       spell(-id, 'nN nN-nN.nN1nN2 ', pick(id, 2, 4)) AS w
FROM generate_series(1, 3000) id;
SELECT verify_key('labels', 'v');
SELECT verify('SELECT v FROM labels ORDER BY v');
SELECT verify('SELECT id FROM labels ORDER BY w DESC, id % 3, v NULLS FIRST, id');
SELECT verify('SELECT id FROM labels ORDER BY left(w, 1) COLLATE "C", v, id OFFSET 1000 LIMIT 77');
-- More collated keys than the service compares.
SELECT verify($$SELECT id FROM labels ORDER BY left(w, 1), substr(w, 2, 1) DESC, left(v, 1),
                                               substr(w, 3), substr(v, 2) DESC, v, id$$);

-- One string ties with itself however it is stored.
CREATE TABLE stored (id serial, v text, padded bpchar, bytes bytea, n numeric, bits varbit);
CREATE FUNCTION store() RETURNS void LANGUAGE sql AS $$
    INSERT INTO stored (v, padded, bytes, n, bits)
    SELECT repeat('t', size) || tail, 't' || repeat(' ', size) || left(tail, 1),
           decode(repeat('0001', size) || tail, 'hex'), ('0' || repeat('8', size) || tail)::numeric,
           repeat('10', size * 2)::varbit || length(tail)::bit(3)
    FROM unnest('{0, 120, 130, 2500, 5000}'::int[]) size, unnest('{"", 12, 21}'::text[]) tail
$$;
SELECT store();
ALTER TABLE stored ALTER v SET STORAGE EXTERNAL, ALTER padded SET STORAGE EXTERNAL,
    ALTER bytes SET STORAGE EXTERNAL, ALTER n SET STORAGE EXTERNAL, ALTER bits SET STORAGE EXTERNAL;
SELECT store();
SELECT count(pg_column_compression(v)) > 0 AS compressed,
       (SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE relname = 'stored') AS outside
FROM stored;
SELECT verify_key('stored', 'v COLLATE "C"');
SELECT verify_key('stored', 'padded COLLATE "C"');
SELECT verify_key('stored', 'bytes');
SELECT verify_key('stored', 'n');
SELECT verify_key('stored', 'bits');
SET work_mem = '64kB';
SELECT verify_key('stored', 'v');
SELECT verify('SELECT * FROM stored ORDER BY padded DESC, v, id');
RESET work_mem;

-- A table made from sorted rows has values of its own, not pointers to the source's.
SELECT verify('CREATE TABLE kept AS SELECT * FROM stored ORDER BY id DESC',
              then_ => '{DROP TABLE stored CASCADE, TABLE kept}');

DROP FUNCTION store;
DROP TABLE words, long_words, labels, stored;
