-- The array functions against ORDER BY, and array_sort where it exists, on seeded
-- random arrays.  Results are compared as text, which tells -0 from 0 and 1.0
-- from 1.00, and so shows whether ties kept their order.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA functions_property;
SET search_path = functions_property, public;
SET jit = off;

CREATE FUNCTION stock_order(a anyarray, descending bool, nulls_first bool) RETURNS int[]
LANGUAGE plpgsql SET gpusort.enabled = off AS $$
BEGIN
	IF array_ndims(a) > 1 THEN
		RETURN ARRAY(SELECT i FROM generate_subscripts(a, 1) i
			ORDER BY CASE WHEN NOT descending THEN a[i:i] END,
				CASE WHEN descending THEN a[i:i] END DESC, i);
	END IF;
	RETURN ARRAY(SELECT n + array_lower(a, 1) - 1 FROM unnest(a) WITH ORDINALITY u(v, n)
		ORDER BY (v IS NULL) <> nulls_first, CASE WHEN NOT descending THEN v END,
			CASE WHEN descending THEN v END DESC, n);
END $$;

-- The items of a at the given subscripts, with a lower bound of 1.
CREATE FUNCTION pick(a anyarray, subscripts int[]) RETURNS anyarray LANGUAGE plpgsql AS $$
BEGIN
	IF array_ndims(a) > 1 THEN
		RETURN (SELECT array_agg(ARRAY(SELECT unnest(a[i:i]))) FROM unnest(subscripts) i);
	END IF;
	-- This expands the array, so that each subscript takes constant time.
	a[array_lower(a, 1)] := a[array_lower(a, 1)];
	RETURN ARRAY(SELECT a[i] FROM unnest(subscripts) i);
END $$;

-- The names of the functions that disagree with stock.  Makes four calls.
CREATE FUNCTION disagreements(a anyarray, descending bool, nulls_first bool) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	low int := array_lower(a, 1);
	high int := array_upper(a, 1);
	split int := low + floor(random() * (high - low));
	expected int[] := stock_order(a, descending, nulls_first);
	sorted text := pick(a, expected);
	labels text[] := ARRAY(SELECT nullif(repeat('x', i % 5) || i, '0') FROM generate_series(low, high) i);
	first_part a%TYPE := pick(a, ARRAY(SELECT i FROM unnest(expected) i WHERE i <= split));
	second_part a%TYPE := pick(a, ARRAY(SELECT i FROM unnest(expected) i WHERE i > split));
	result a%TYPE := gpu_sort(a, descending, nulls_first);
	like_array_sort bool := true;
BEGIN
	IF current_setting('server_version_num')::int >= 180000 THEN
		like_array_sort := result = array_sort(a, descending, nulls_first);
	END IF;
	RETURN (SELECT string_agg(name, ', ') FROM (VALUES
		('gpu_sort', result[:]::text = sorted AND array_dims(result) = array_dims(a)),
		('array_sort', like_array_sort),
		('gpu_argsort', gpu_argsort(a, descending, nulls_first) = expected),
		('gpu_sort_by_key', gpu_sort_by_key(labels, a, descending, nulls_first) =
			pick(labels, ARRAY(SELECT i - low + 1 FROM unnest(expected) i))),
		('gpu_merge', gpu_merge(first_part, second_part, descending, nulls_first)::text = sorted)
	) checks(name, passed) WHERE passed IS NOT TRUE);
END $$;

CREATE FUNCTION device_sorts() RETURNS bigint LANGUAGE sql AS 'SELECT sorts FROM gpusort_stats';

-- Draws an array of "element", an expression of k, and checks it.  Equal k give equal
-- elements, and r is for ways in which those may still differ.  Returns how many
-- of the four calls reached a device.
CREATE FUNCTION try(element text, seed int, length int, min_rows int) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
	before bigint := device_sorts();
	failed text;
BEGIN
	PERFORM setseed(seed / 1000.0), set_config('gpusort.min_rows', min_rows::text, true);
	EXECUTE format($q$
		WITH drawn AS MATERIALIZED (
			SELECT floor((random() - 0.5) * $2)::int AS k, floor(random() * 3)::int AS r,
				i > 2 AND random() < $3 AS missing
			FROM generate_series(1, $1) i)
		SELECT disagreements(with_lower_bound(array_agg(%s), $4), $5, $6) FROM drawn$q$,
		CASE WHEN element LIKE 'ARRAY%' THEN element
			ELSE format('CASE WHEN NOT missing THEN %s END', element) END)
	INTO failed
	USING length, (ARRAY[3, 60, 30000])[1 + floor(random() * 3)],
		(ARRAY[0, 0, 0.1, 0.8])[1 + floor(random() * 4)], floor(random() * 7)::int - 3,
		seed % 2 = 1, seed % 4 >= 2;
	IF failed IS NOT NULL THEN
		RAISE WARNING '% failed: try(%, %, %, %)', failed, quote_literal(element), seed, length, min_rows;
	END IF;
	RETURN device_sorts() - before;
END $$;

-- Concatenation keeps the lower bound of its left side.
CREATE FUNCTION with_lower_bound(a anyarray, low int) RETURNS anyarray LANGUAGE plpgsql AS $$
DECLARE
	head a%TYPE;
BEGIN
	IF array_ndims(a) > 1 THEN
		head[low:low][1:array_length(a, 2)] := a[1:1];
	ELSE
		head[low] := a[1];
	END IF;
	RETURN array_cat(head, a[2:]);
END $$;

CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
CREATE DOMAIN amount AS int8;
DO $$
BEGIN
	CREATE COLLATION english (provider = icu, locale = 'en');
	CREATE COLLATION natural_order (provider = icu, locale = 'und-u-kn');
	CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
	-- A server without ICU runs those cases in byte order.
	CREATE COLLATION english FROM "C";
	CREATE COLLATION natural_order FROM "C";
	CREATE COLLATION any_case FROM "C";
END $$;
CREATE FUNCTION word(k int) RETURNS text LANGUAGE sql
RETURN translate(k::text, '-01234567', ' aAbé-zÖ.');

CREATE TABLE elements (name text, element text);
INSERT INTO elements VALUES
	('bool', 'k % 2 = 0'),
	('"char"', '(k % 128)::"char"'),
	('int2', 'k::int2'),
	('int4', 'k * 140001'),
	('int8', 'k * 600000000000001'),
	('oid', 'k::oid'),
	('float4', $$(CASE k WHEN 0 THEN (ARRAY['0', '-0', '0'])[r + 1] WHEN 1 THEN 'NaN'
		WHEN 2 THEN 'Infinity' WHEN 3 THEN '-Infinity' ELSE k || 'e-3' END)::float4$$),
	('float8', $$(CASE k WHEN 0 THEN (ARRAY['0', '-0', '0'])[r + 1] WHEN 1 THEN 'NaN'
		WHEN 2 THEN 'Infinity' WHEN 3 THEN '-Infinity' ELSE k || 'e200' END)::float8$$),
	('date', $$date '2000-01-01' + k$$),
	('timestamptz', 'to_timestamp(k * 100000.5)'),
	('domain', 'k::amount'),
	('numeric', 'round(k * 7.0, r)'),
	('interval', 'make_interval(months => r, days => k - 30 * r)'),
	('timetz', $$timetz '12:00+00' + k * interval '1 s'$$),
	('uuid', 'md5(k::text)::uuid'),
	('macaddr', 'left(md5(k::text), 12)::macaddr'),
	('enum', '(enum_range(NULL::size))[1 + abs(k) % 3]'),
	('inet', $$inet '10.1.0.0' + k$$),
	('bytea', 'substr(int4send(k), 1 + abs(k) % 5)'),
	('name', 'word(k)::name'),
	('bpchar', $$(word(k) || repeat(' ', r))::bpchar$$),
	('text, C', 'word(k) COLLATE "C"'),
	('text, default', 'word(k)'),
	('text, ICU', 'word(k) COLLATE english'),
	('text, tailored', $$('v' || k) COLLATE natural_order$$),
	('text, nondeterministic', 'word(k) COLLATE any_case'),
	('long text, C', $$(abs(k) % 4 || repeat('-', abs(k) % 3 * 400) || k) COLLATE "C"$$),
	('long text, default', $$abs(k) % 4 || repeat('y', abs(k) % 3 * 400) || word(k)$$),
	('jsonb', 'to_jsonb(round(k, r))'),
	('range', 'int4range(k, k + 1 + r)'),
	('slices of int8', 'ARRAY[k % 3, k, r]::int8[]'),
	('slices of numeric', 'ARRAY[k % 2, CASE WHEN NOT missing THEN round(k, r) END]'),
	('slices of text', 'ARRAY[CASE WHEN NOT missing THEN word(k % 5) END, word(k)]');

-- Device sorts of 16 calls below min_rows, and of 16 above it
SELECT name,
	(SELECT sum(try(element, 4 * n::int + i, (ARRAY[2, 9, 40, 300])[1 + (n / 4 + i) % 4], 1000))
		FROM generate_series(0, 3) i),
	(SELECT sum(try(element, 400 + 4 * n::int + i, (ARRAY[2, 65, 200, 700])[1 + (n + i) % 4], 0))
		FROM generate_series(0, 3) i)
FROM (SELECT *, row_number() OVER () FROM elements) e(name, element, n);

-- Many pages, and tie groups that span them, in memory and spilled
SELECT name, try(element, 900, 80000, 0) FROM elements WHERE name = 'float8';
SET gpusort.sort_memory = '1MB';
SELECT name, try(element, 901, 30000, 0) FROM elements WHERE name IN ('int4', 'text, default');
SELECT try($$(k % 2 || repeat('-', 520) || k) COLLATE "C"$$, 902, 15000, 0);

-- Strings that differ only past what a page can carry of them
SELECT fallback_order AS corrected FROM gpusort_stats \gset
SELECT try($$repeat('z', 5000) || word(k)$$, 903, 50, 0);
SELECT fallback_order > :corrected FROM gpusort_stats;

SET client_min_messages = warning;
DROP SCHEMA functions_property CASCADE;
