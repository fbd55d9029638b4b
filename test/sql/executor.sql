-- What the executor may ask of a sort: limits, scrolling, rescans and errors.
\a\t
SET gpusort.min_rows = 0;

CREATE TABLE tickets AS
SELECT id, nullif(pick(id, 1, 60), 0) AS queue, spell(id, 'aAbB -12aAbB -12', 5) AS title,
       repeat('.', pick(id, 2, 400)) COLLATE "C" AS body
FROM generate_series(1, 6000) id;
ANALYZE tickets;

SELECT clause, verify('SELECT * FROM tickets ORDER BY queue DESC, id ' || clause)
FROM unnest('{LIMIT 1, LIMIT 4999, LIMIT 6001, LIMIT ALL, LIMIT NULL, LIMIT 4294967297,
              OFFSET 0, OFFSET 1, OFFSET 5999, OFFSET 6000, OFFSET 7000 LIMIT 1, OFFSET NULL LIMIT 2,
              OFFSET 3000 LIMIT 3, OFFSET 5990 LIMIT 9223372036854775807,
              OFFSET 9223372036854775807 LIMIT 9223372036854775807}'::text[]) clause;
SELECT verify('SELECT queue FROM tickets ORDER BY queue FETCH FIRST 3 ROWS WITH TIES');
SELECT verify('SELECT title FROM tickets ORDER BY title OFFSET 2000 FETCH FIRST 700 ROWS WITH TIES');
-- The range begins and ends inside groups that a comparator finishes.
SELECT verify('SELECT id FROM tickets ORDER BY queue, ARRAY[title], id OFFSET 2950 LIMIT 120');
-- Nodes in between need more rows than the limit names, or fewer.
SELECT verify('SELECT * FROM (SELECT id FROM tickets ORDER BY title, id OFFSET 0) s WHERE id % 500 = 0 OFFSET 2 LIMIT 5');
SELECT verify('SELECT id, generate_series(1, id % 4) FROM tickets ORDER BY title, id OFFSET 5 LIMIT 9');
SELECT verify($$SELECT * FROM ((SELECT id FROM tickets WHERE id < 9 ORDER BY title, id) UNION ALL
                               (SELECT id FROM tickets ORDER BY queue, id)) s OFFSET 5 LIMIT 9$$);
-- The rows that OFFSET skips are still computed above the sort.
CREATE SEQUENCE stamps;
SELECT id > 0, nextval('stamps') FROM tickets ORDER BY title, id OFFSET 10 LIMIT 2;

-- Moves to, past and back from both ends, and across pages.
SELECT ARRAY(SELECT move || ' FROM c' FROM unnest('{FETCH PRIOR, FETCH 2, FETCH BACKWARD 4, FETCH NEXT,
    FETCH LAST, FETCH 2, FETCH NEXT, FETCH PRIOR, FETCH BACKWARD 3, FETCH ABSOLUTE 40, FETCH RELATIVE 0,
    MOVE 5000, FETCH RELATIVE -2, FETCH ABSOLUTE -3, FETCH BACKWARD ALL, FETCH FIRST, MOVE ALL,
    MOVE BACKWARD 20, FETCH ALL}'::text[]) move) AS moves \gset
SELECT clause, verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM tickets ' || clause, then_ => :'moves')
FROM unnest(ARRAY['ORDER BY title, id', 'ORDER BY queue, ARRAY[title], id', 'WHERE id < 0 ORDER BY id',
                  'WHERE id = 1 ORDER BY title', 'ORDER BY queue, id OFFSET 100',
                  'ORDER BY queue, id OFFSET 100 LIMIT 50', 'ORDER BY queue, id OFFSET 5990 LIMIT 50',
                  'ORDER BY queue, id OFFSET 6000', 'ORDER BY queue, ARRAY[id] OFFSET 77 LIMIT 300']) clause;
-- The same where core's sort has the rows: large groups of ties, or a small input.
SET work_mem = '64kB';
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM tickets ORDER BY id > 3000, ARRAY[queue], id',
              then_ => :'moves');
RESET work_mem;
SET gpusort.min_rows = 5000;
SELECT verify('DECLARE c SCROLL CURSOR FOR SELECT * FROM tickets WHERE id <= 900 ORDER BY title, id OFFSET 7',
              'GpuSort[', then_ => :'moves');
-- A lone column is sorted without its row.
SELECT key, verify(format('DECLARE c SCROLL CURSOR FOR SELECT %s FROM tickets WHERE id <= 900 ORDER BY 1 DESC', key),
                   'GpuSort[', then_ => :'moves')
FROM unnest('{queue, title}'::text[]) key;
SET gpusort.min_rows = 0;
SELECT verify($$DECLARE c SCROLL CURSOR FOR SELECT lpad(title, id % 3 * 300, '.') COLLATE "C" FROM tickets ORDER BY 1$$,
              then_ => :'moves');
-- Rows that tie stay in their places when a group that spills is sorted again.
SET work_mem = '128kB';
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT id FROM tickets ORDER BY id = 1, ARRAY[id % 5];
FETCH ABSOLUTE 700 FROM c \gset first_
MOVE LAST IN c;
FETCH ABSOLUTE 700 FROM c \gset
SELECT :first_id = :id;
COMMIT;
RESET work_mem;
-- A cursor over a sort goes backward even without SCROLL.
SELECT verify('DECLARE c CURSOR FOR SELECT id FROM tickets ORDER BY title, id', then_ => :'moves');
-- Two cursors take turns, a few rows at a time.
SELECT verify('DECLARE c NO SCROLL CURSOR FOR SELECT * FROM tickets ORDER BY title, id',
              then_ => 'DECLARE d NO SCROLL CURSOR FOR SELECT * FROM tickets ORDER BY queue, id'::text ||
                       ARRAY(SELECT unnest('{FETCH 70 FROM c, FETCH 97 FROM d}'::text[]) FROM generate_series(1, 90)));

-- Held cursors outlive their transaction, and an error in a savepoint spares others.
SELECT verify('DECLARE held SCROLL CURSOR WITH HOLD FOR SELECT id FROM tickets ORDER BY id DESC');
BEGIN;
DECLARE held SCROLL CURSOR WITH HOLD FOR SELECT id FROM tickets ORDER BY id DESC;
DECLARE onward NO SCROLL CURSOR WITH HOLD FOR SELECT id FROM tickets ORDER BY id DESC OFFSET 1000;
DECLARE unread CURSOR WITH HOLD FOR SELECT id FROM tickets ORDER BY id DESC;
SAVEPOINT first;
FETCH 2 FROM held;
FETCH 2 FROM onward;
SELECT id FROM tickets ORDER BY 1 / (id - 5500);
ROLLBACK TO first;
SELECT 1 / (id - 500) FROM (SELECT id FROM tickets ORDER BY id DESC OFFSET 0) s;
ROLLBACK TO first;
FETCH held;
FETCH onward;
COMMIT;
FETCH BACKWARD 2 FROM held;
FETCH LAST FROM held;
FETCH onward;
FETCH unread;
CLOSE ALL;

-- Rescans with other rows, keys, limits and offsets, some before the last row was read.
SELECT verify($$SELECT ARRAY(SELECT id FROM tickets WHERE id <= n ORDER BY title, id)
                FROM unnest('{6000, 1, 0, NULL, 3000, 3000, 5}'::int[]) n$$);
SELECT verify($$SELECT ARRAY(SELECT id FROM tickets ORDER BY queue % n, id * n LIMIT 4)
                FROM unnest('{3, -3, 50}'::int[]) n$$);
SELECT verify($$SELECT ARRAY(SELECT id FROM tickets ORDER BY title, id OFFSET skip LIMIT take)
                FROM unnest('{0, 0, 900, 3, NULL, 5999, 0}'::int[], '{2, 900, 1, 0, NULL, 9, 3}'::int[]) u (skip, take)$$);
SELECT verify($$SELECT n, l.id FROM generate_series(55, 62) n
                LEFT JOIN LATERAL (SELECT id FROM tickets WHERE queue = n ORDER BY title DESC, id LIMIT 3) l ON true$$);
-- Rescans with nothing changed.
SET enable_material = off;
SELECT verify($$SELECT n, id FROM generate_series(1, 4) n
                LEFT JOIN (SELECT * FROM tickets ORDER BY title, id OFFSET 30) s ON queue < n$$,
              'Nested Loop(Function Scan, .*GpuSort');
SELECT verify($$SELECT (SELECT id FROM (SELECT * FROM tickets ORDER BY title, id OFFSET 0) s WHERE queue = n LIMIT 1)
                FROM unnest('{7, 99, 8, 7}'::int[]) n$$);
RESET enable_material;

SET plan_cache_mode = force_generic_plan;
PREPARE page (int, int, int) AS SELECT id FROM tickets WHERE queue > $1 ORDER BY title, id OFFSET $2 LIMIT $3;
SELECT verify('EXECUTE page(0, 4000, 10)'), verify('EXECUTE page(99, 0, 10)'), verify('EXECUTE page(30, 1, NULL)');

-- A plan that is kept decides anew from the rows that arrive.
SET gpusort.min_rows = 2000;
PREPARE first_ids (int) AS SELECT id FROM tickets WHERE id <= $1 ORDER BY title, id;
SELECT verify('EXECUTE first_ids(5000)'), verify('EXECUTE first_ids(10)', 'GpuSort[');

DROP SEQUENCE stamps;
DROP TABLE tickets;
