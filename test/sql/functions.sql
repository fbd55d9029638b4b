-- The array functions' interface, edge cases and errors.
\pset format unaligned
\pset tuples_only on
\pset null (null)
CREATE SCHEMA functions;
SET search_path = functions, public;

SELECT proname, provolatile, proisstrict, proparallel, obj_description(oid, 'pg_proc') <> ''
FROM pg_proc WHERE proname LIKE 'gpu\_%' ORDER BY proname COLLATE "C";

-- Defaults, names and NULL arguments
\set a '''{2,NULL,3,1}''::int[]'
SELECT gpu_sort(:a), gpu_sort(:a, true), gpu_sort(:a, true, false), gpu_sort(:a, true, NULL);
SELECT gpu_sort(nulls_first => true, "array" => :a), gpu_argsort(:a, nulls_first => true);
SELECT gpu_sort_by_key(keys => :a, vals => '{a,b,c,d}'::text[], descending => true);
SELECT gpu_merge(b => '{NULL,2}'::int[], a => '{NULL,1,3}'::int[], nulls_first => true);
SELECT gpu_sort(NULL::int[]), gpu_sort(:a, NULL), gpu_argsort(NULL::int[]), gpu_argsort(:a, NULL);
SELECT gpu_sort_by_key(NULL::int[], :a), gpu_sort_by_key(:a, NULL::int[]), gpu_sort_by_key(:a, :a, NULL);
SELECT gpu_merge(NULL, ARRAY[1]), gpu_merge(ARRAY[1], NULL), gpu_merge(ARRAY[1], ARRAY[1], NULL);

-- One call site, with a direction that changes from row to row
SELECT gpu_sort(:a, d, n) FROM (VALUES (false, false), (true, false), (false, true), (true, true)) v(d, n);

-- One call site, with a type that changes from row to row
CREATE TABLE sampled AS SELECT v::int2 AS i, -v::float8 AS f FROM unnest('{2,2,2,2,1,1,1,3,3}'::int[]) v;
ANALYZE sampled;
SELECT most_common_vals, gpu_argsort(most_common_vals) FROM pg_stats WHERE tablename = 'sampled' ORDER BY attname;

-- Empty and short arrays, and bounds
SELECT gpu_sort(a), gpu_argsort(a), gpu_sort_by_key(a, a), gpu_merge(gpu_sort(a), gpu_sort(a))
FROM (VALUES ('{}'::int[]), ('{NULL}'), ('{NULL,NULL}'), ('[7:7]={1}'), ('[-1:1]={3,NULL,1}')) v(a);
SELECT gpu_sort(a), gpu_argsort(a)
FROM (VALUES ('[2147483645:2147483646]={2,1}'::int[]), ('[-2147483648:-2147483647]={2,1}')) v(a);
SELECT gpu_sort_by_key('[5:6]={a,b}'::text[], '[0:1]={2,1}'::int[]);
SELECT gpu_merge('{}'::int[], '[3:4]={1,2}'), gpu_merge('[3:4]={1,2}'::int[], '{}');
SELECT gpu_sort('3 1 2'::int2vector), gpu_argsort('3 1 2'::oidvector), gpu_argsort(''::int2vector);
SELECT gpu_merge('{1,3}'::int[], '{2.5}'::numeric[]);

-- A bitmap may outlive the last NULL.
CREATE TABLE filled AS SELECT :a AS a;
UPDATE filled SET a[2] = 0;
SELECT gpu_sort(a), gpu_argsort(a), gpu_sort(a) = '{0,1,2,3}' FROM filled;

-- Several dimensions
\set m '''[5:8][-1:0]={{b,NULL},{b,a},{NULL,a},{b,a}}''::text[]'
SELECT gpu_sort(:m), gpu_sort(:m, true), gpu_sort(:m, false, true), gpu_argsort(:m, true);
SELECT gpu_sort('{{{2},{1}},{{1},{3}}}'::int2[]);
SELECT gpu_sort_by_key(:m, :a), gpu_sort_by_key(:a, :m);
SELECT gpu_merge('{{1,2},{3,NULL}}'::int[], '{{1,5},{3,0}}');

-- Records, and values with no ordering
CREATE TYPE pair AS (n int, t text);
SELECT gpu_sort(ARRAY[(2, 'a'), NULL, (1, NULL), (1, 'b')]::pair[]);
SELECT gpu_sort(ARRAY[ROW(2, 1), ROW(1, 2)]);
CREATE DOMAIN list AS int[];
SELECT gpu_sort('{"{2}",NULL,"{1,5}","{}"}'::list[]);
SELECT gpu_sort_by_key(ARRAY[point(1, 1), NULL, point(3, 3)], ARRAY[3, 2, 1]);
SELECT gpu_sort('{}'::point[]), gpu_sort(ARRAY[point(1, 1)]), gpu_argsort(ARRAY[point(1, 1)]);

-- Only the keys' collation counts, whatever that of the values is.
CREATE COLLATION english (locale = 'en_US.UTF-8');
CREATE TABLE words (bytes text[] COLLATE "C", english text[] COLLATE english);
INSERT INTO words VALUES ('{b,C,a}', '{b,C,a}');
SELECT gpu_sort(bytes), gpu_sort(english), gpu_sort(english COLLATE "C") FROM words;
SELECT gpu_sort_by_key(bytes, english), gpu_sort_by_key(english, bytes),
	gpu_sort_by_key(keys => english, vals => bytes)
FROM words;

-- The planner folds the first keys to a constant, and puts each branch's column in
-- place of the second.  Either way the expression loses its collation.
SELECT gpu_sort_by_key(ARRAY[1, 2, 3], coalesce('{b,C,a}', bytes)) FROM words;
SELECT count(*) FROM (SELECT bytes FROM words UNION ALL SELECT '{b,C,a}') u(keys)
WHERE gpu_sort_by_key(ARRAY[1, 2, 3], keys) = '{2,3,1}';
-- If the values are strings too, either might have had the one that was lost.
SELECT gpu_sort_by_key(ARRAY['x', 'y', 'z'], coalesce('{b,C,a}', bytes)) FROM words;
SELECT gpu_sort_by_key(english, coalesce('{b,C,a}', bytes)) FROM words;
SELECT gpu_sort_by_key(ARRAY['x', 'y', 'z'], coalesce('{b,C,a}'::text[] COLLATE "C", bytes)) FROM words;

-- An argument is never overwritten, however it is stored.
SET gpusort.min_rows = 0;
CREATE TABLE stored (short int[], compressed int[], external int[], inline int[]);
ALTER TABLE stored ALTER external SET STORAGE EXTERNAL, ALTER inline SET STORAGE PLAIN;
INSERT INTO stored SELECT a[1:5], a, a, a[1:100]
FROM (SELECT array_agg(-i / 4 % 50 ORDER BY i) FROM generate_series(1, 600000) i) v(a);
SELECT s[1], a[1], cardinality(s)
FROM stored, LATERAL (VALUES (short), (compressed), (external), (inline)) v(a), gpu_sort(a) s;
DO $$
DECLARE
	expanded int[] := '{3,2}';
BEGIN
	expanded[3] := 1;
	RAISE NOTICE '% %', gpu_sort(expanded), expanded;
END $$;
RESET gpusort.min_rows;

-- Errors
CREATE FUNCTION error_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	detail text;
BEGIN
	EXECUTE 'SELECT ' || call;
	RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
	RETURN concat_ws(' / ', SQLSTATE, SQLERRM, nullif(detail, ''));
END $$;
SELECT error_of($$gpu_sort(ARRAY[point(1, 1), NULL])$$);
SELECT error_of($$gpu_argsort('{{1},{2}}'::xid[])$$);
SELECT error_of($$gpu_sort_by_key(ARRAY[1, 2], '{1,2}'::json[])$$);
SELECT error_of($$gpu_merge('{1}'::json[], '{2}'::json[])$$);
SELECT error_of($$gpu_sort(bytes || english) FROM words$$);
SELECT error_of($$gpu_merge(bytes[1:1], english[1:1]) FROM words$$);
SELECT error_of($$gpu_sort_by_key(ARRAY[1, 2, 3], ARRAY[1, 2])$$);
SELECT error_of($$gpu_sort_by_key('{}'::int[], ARRAY[[1, 2]])$$);
SELECT error_of($$gpu_merge('[4:6]={1,3,2}'::int[], '{}')$$);
SELECT error_of($$gpu_merge(ARRAY[1], ARRAY[NULL, 1])$$);
SELECT error_of($$gpu_merge(ARRAY[2, 1, NULL], ARRAY[1], true)$$);
SELECT error_of($$gpu_merge(ARRAY[[2, 1], [1, 2]], ARRAY[[1, 1]])$$);
SELECT error_of($$gpu_merge(ARRAY[[1, 2]], ARRAY[1, 2])$$);
SELECT error_of($$gpu_merge(ARRAY[[1, 2]], ARRAY[[1, 2, 3]])$$);
SELECT error_of($$gpu_merge(ARRAY[[1, 2]], '[1:1][0:1]={{1,2}}')$$);

-- Plain numbers have a check of their own.  It must accept just the arrays that a sort
-- leaves as they are, here of all triples, padded so that NULLs pass a byte of the bitmap.
CREATE FUNCTION misjudged(vals anyarray) RETURNS bigint LANGUAGE sql AS $$
	SELECT count(*)
	FROM unnest(vals) x, unnest(vals) y, unnest(vals) z,
		LATERAL (SELECT array_fill(x, '{8}') || y || z) v(a),
		unnest('{f,t}'::bool[]) d, unnest('{f,t}'::bool[]) n
	WHERE (gpu_sort(a, d, n) = a) <> (error_of(format(
		'gpu_merge(%L::%s, ''{}'', %L, %L)', a, pg_typeof(vals), d, n)) = 'no error')
$$;
SELECT misjudged('{f,t,NULL}'::bool[]), misjudged('{-1,1,256,NULL}'::int2[]),
	misjudged('{-1,1,65536,NULL}'::int4[]), misjudged('{-1,1,4294967296,NULL}'::int8[]),
	misjudged('{1,4294967295}'::oid[]), misjudged('{-2,-1,0,-0,nan}'::float4[]),
	misjudged('{-2,-1,0,-0,inf,nan}'::float8[]);

-- Core words these two, and its wording varies.
SELECT left(error_of($$gpu_merge('[2147483645:2147483646]={1,2}'::int[], '{3}')$$), 5);
SELECT left(error_of($$gpu_merge(a, a) FROM array_fill(NULL::int, ARRAY[1, 70000000]) a$$), 5);

-- A pending cancel stops the call, which would otherwise go on to divide by zero.
SELECT cardinality(gpu_sort(:a, pg_cancel_backend(pg_backend_pid()))) / 0;

SET client_min_messages = warning;
DROP SCHEMA functions CASCADE;
