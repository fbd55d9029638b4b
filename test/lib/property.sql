-- random_case(seed) draws a table, settings and queries, and verifies each query.
-- It needs verify.sql.

-- Each expression makes a value from the bigint h and a number s from 0 to 63.
-- "Plain" says that equal values look the same.
CREATE TABLE generators (expression text, plain bool, kind text DEFAULT 'encoded');
INSERT INTO generators VALUES
    ('h >> s', true),
    ('(h >> 32 >> s / 2)::int4', true),
    ('(h >> 48 >> s / 4)::int2', true),
    ('h < 0', true),
    ('(h >> 56)::int4::"char"', true),
    ('(h & 4294967295)::oid', true),
    ('(h >> 8 >> s)::money', true),
    ($$format('%s/%s', to_hex(s * 60000000::int8), to_hex(h & 4294967295))::pg_lsn$$, true),
    ('(h::numeric + 9223372036854775808)::text::xid8', true),
    ($$format('(%s,%s)', (h & 4294967295) >> s, h >> 40 & 65535)::tid$$, true),
    ($$CASE WHEN s < 6 THEN ('{nan,inf,-inf,-0,0,-nan}'::float8[])[s + 1] ELSE h * 2 ^ (s * 20 - 700)::float8 END$$, false),
    ($$CASE WHEN s < 6 THEN ('{nan,inf,-inf,-0,0,-nan}'::float4[])[s + 1] ELSE (h % 999 / 7.0)::float4 END$$, false),
    ('((h >> 26 >> s / 2) / 100.0)::numeric(12, 2)', true),
    ($$CASE WHEN s < 3 THEN ('{nan,inf,-inf}'::numeric[])[s + 1] ELSE format('%se%s', h >> s, h % 30)::numeric END$$, false),
    ('round(h % 20 / 8.0, s % 7)', false),
    ($$format('%se%s', h % 100, h / 100 % 1100)::numeric + s % 2$$, false),
    ($$CASE s WHEN 0 THEN 'infinity' WHEN 1 THEN '-infinity' ELSE date '2000-01-01' + ((h >> s) % 2000000)::int END$$, true),
    ($$timestamptz '2000-01-01 00:00+00' + (h >> 12 >> s) * interval '1 us'$$, true),
    ($$time '00:00' + (h >> 20) * interval '1 us'$$, true),
    ($$format('%s:30%s', h & 15, to_char(s / 4 - 8, 'SG00'))::timetz$$, true),
    ('make_interval(months => (h >> 32 >> s)::int, days => (h % 4)::int * 15, hours => s % 3 * 360)', false),
    ($$spell(h, '0000000000008fff', 32)::uuid$$, true),
    ($$spell(h, '0000000000008fff', 12)::macaddr$$, true),
    ($$spell(h, '0000000000008fff', 16)::macaddr8$$, true),
    ($$set_masklen('128.0.0.0'::inet + (h >> 32 >> s / 2), (h & 31)::int)$$, true),
    ($$set_masklen(CASE WHEN s < 9 THEN '::1:0:0:0' ELSE '8000::' END::inet + (h >> 20), (h & 127)::int)$$, true),
    ($$decode(spell(h, '000000000011112f', s / 8 * 2), 'hex')$$, true),
    ('substring(h::bit(64) FOR s / 3)::varbit', true),
    ('(enum_range(NULL::rank))[s % 5 + 1]', true);
INSERT INTO generators VALUES
    ($$spell(h, 'abcdefghijklmnop', s / 4)$$, true, 'string'),
    ($$spell(h, 'aAbBaAbB -_.0129', s / 8)$$, true, 'string'),
    ($$spell(h, U&'eE\00E9\00C9\0301s\00DF \0001\0436\4E00\+01F600\200Dch1', s / 8)$$, true, 'string'),
    ($$repeat('Path/', (h & 3)::int * 34) || spell(h, 'aAbBaAbB -_.0129', s / 16)$$, true, 'string'),
    ($$repeat('zy', (h & 1)::int * 1500) || spell(h, 'aAbBaAbB -_.0129', s / 16)$$, true, 'string'),
    ($$spell(h, U&'eE\00E9\00C9\0301s\00DF \0001\0436\4E00\+01F600\200Dch1', s / 2) || repeat(U&'\0436', s * 20)$$, true, 'string'),
    ($$spell(h, E'aA  b  \t\n aA  b ', s / 10)::bpchar$$, false, 'string'),
    ($$spell(h, 'aAbBaAbB -_.0129', s / 8)::name$$, true, 'string'),
    ('(ARRAY[h % 2, nullif(h % 3, 0), h % 5])[:s % 4]', true, 'comparator'),
    ('to_jsonb(h % 9)', true, 'comparator'),
    ('int8range(h % 4, h % 4 + s % 3)', true, 'comparator');

CREATE TYPE rank AS ENUM ('second', 'fourth');
ALTER TYPE rank ADD VALUE 'first' BEFORE 'second';
ALTER TYPE rank ADD VALUE 'third' BEFORE 'fourth';
ALTER TYPE rank ADD VALUE 'fifth';

DO $$
BEGIN
    CREATE COLLATION natural_numbers (PROVIDER = icu, LOCALE = 'und-u-kn');
    CREATE COLLATION any_case (PROVIDER = icu, LOCALE = 'und-u-ks-level2', DETERMINISTIC = false);
    CREATE COLLATION any_spelling (PROVIDER = icu, LOCALE = 'und', DETERMINISTIC = false);
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;

CREATE TABLE collations AS
SELECT collname::text AS name, collisdeterministic AS plain FROM pg_collation
WHERE collname IN ('default', 'C', 'C.utf8', 'en_US.utf8', 'pg_c_utf8', 'en-US-x-icu', 'fr-CA-x-icu',
                   'natural_numbers', 'any_case', 'any_spelling')
ORDER BY 1;

CREATE FUNCTION one_of(VARIADIC choices anyarray) RETURNS anyelement LANGUAGE sql
AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';

CREATE FUNCTION below(bound float8) RETURNS int LANGUAGE sql RETURN floor(random() * bound);

CREATE TYPE drawn_column AS (name text, definition text, key text, plain bool, encoded bool);

CREATE FUNCTION draw_column(number int, rows int) RETURNS drawn_column LANGUAGE plpgsql AS $$
DECLARE
    wanted text := CASE WHEN number = 1 THEN one_of('encoded'::text, 'string')
                   ELSE one_of('encoded'::text, 'encoded', 'encoded', 'string', 'string', 'comparator') END;
    generator generators := one_of(VARIADIC ARRAY(SELECT g FROM generators g WHERE kind = wanted));
    ordering collations := one_of(VARIADIC ARRAY(SELECT c FROM collations c));
    other_ordering text := one_of(VARIADIC ARRAY(SELECT name FROM collations));
    distinct_values int := one_of(1, 2, 5, 40, 1000, 2000000000);
    stream int := below(1e9);
    value_number text := one_of(format('pick(id, %s, %s)', stream, distinct_values),
                                format('pick(id, %s, %s)', stream, distinct_values),
                                format('id::int8 * %s / %s', distinct_values, rows + 1));
BEGIN
    RETURN ('c' || number,
            format('(SELECT %s FROM (SELECT h, pick(h, 0, 64) AS s FROM (SELECT hashint8extended(%s, %s) AS h) a OFFSET 0) b
                     WHERE pick(id, %s, 100) >= %s) %s AS c%s',
                   generator.expression, value_number, stream, stream + 1, one_of(0, 0, 1, 30, 95),
                   CASE WHEN wanted = 'string' THEN 'COLLATE ' || quote_ident(ordering.name) END, number),
            format(CASE WHEN wanted <> 'string' THEN 'c%s'
                   ELSE one_of('c%s'::text, 'c%s', 'c%s COLLATE "C"', 'c%s COLLATE %I, c%1$s') END,
                   number, other_ordering),
            generator.plain AND (wanted <> 'string' OR ordering.plain),
            wanted <> 'comparator')::drawn_column;
END $$;

CREATE FUNCTION draw_query(columns drawn_column[], rows int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    first int := one_of(VARIADIC ARRAY(SELECT n FROM generate_subscripts(columns, 1) n WHERE columns[n].encoded));
    keys drawn_column[] := (columns[first:] || columns[:first - 1])[:1 + below(cardinality(columns))];
    names text;
    ordering text;
    plain bool;
BEGIN
    SELECT string_agg(k.name, ', '), bool_and(k.plain),
           string_agg(k.key || one_of(''::text, ' DESC') || one_of(''::text, ' NULLS FIRST', ' NULLS LAST'), ', ')
    INTO names, plain, ordering FROM unnest(keys) k;

    -- Rows that tie must look the same.
    IF NOT plain OR random() < 0.7 THEN
        names := one_of('id'::text, '*', '-id AS computed');
        ordering := ordering || one_of(', id'::text, ', id DESC');
    END IF;
    RETURN format('SELECT %s FROM drawn %s ORDER BY %s %s %s', names,
                  one_of(''::text, '', 'WHERE id % 3 > 0'), ordering,
                  one_of(''::text, '', 'OFFSET ' || below(rows * 1.1)),
                  one_of(''::text, '', 'LIMIT ' || 1 + below(10), 'LIMIT ' || 1 + below(rows * 1.1)));
END $$;

CREATE FUNCTION draw_moves(rows int) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT one_of('FETCH ' || below(40), 'FETCH BACKWARD ' || below(40), 'FETCH LAST',
                           'FETCH ABSOLUTE ' || below(rows * 1.1), 'FETCH RELATIVE -' || below(rows)) || ' FROM c'
             FROM generate_series(1, 8));

-- Returns "ok", or what went wrong and with which statements.
CREATE FUNCTION random_case(seed int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows int;
    min_rows int;
    columns drawn_column[];
    script text;
    statement text;
    moves text[];
    answer text := 'ok';
BEGIN
    PERFORM setseed(seed / 2147483648.0);
    rows := CASE WHEN random() < 0.04 THEN 3000 + below(20000) ELSE below(2 ^ (random() * 11)) END;
    min_rows := CASE WHEN random() < 0.15 THEN below(rows) ELSE 0 END;
    columns := ARRAY(SELECT draw_column(n, rows) FROM generate_series(1, 1 + below(5)) n);
    script := format('CREATE UNLOGGED TABLE drawn AS SELECT id, %s FROM generate_series(1, %s) id;
                      SET LOCAL gpusort.min_rows = %s; SET LOCAL min_parallel_table_scan_size = 0;
                      SET LOCAL parallel_setup_cost = 0; SET LOCAL max_parallel_workers_per_gather = %s;
                      SET LOCAL gpusort.sort_memory = %s; SET LOCAL work_mem = %s',
                     (SELECT string_agg(definition, ', ') FROM unnest(columns)), rows, min_rows,
                     CASE WHEN random() < 0.1 OR rows > 3000 THEN below(4) ELSE 0 END,
                     one_of(-1, 1024, 1024 + below(3000)), one_of(64, 4096));
    EXECUTE script;
    FOR i IN 1..2 LOOP
        statement := draw_query(columns, rows);
        moves := '{}';
        IF random() < 0.2 THEN
            statement := 'DECLARE c SCROLL CURSOR FOR ' || statement;
            moves := draw_moves(rows);
        ELSIF random() < 0.3 THEN
            -- verify() would make it a subquery, and some plans are made only at the top.
            statement := 'DECLARE c NO SCROLL CURSOR FOR ' || statement;
            moves := '{FETCH ALL FROM c}';
        END IF;
        -- Long texts that differ only beyond what the service is sent may go back to core.
        answer := verify(statement, 'GpuSort(|GpuSort[keys did not settle' ||
                         CASE WHEN min_rows > 0 THEN '|GpuSort[too few rows|Sort(' ELSE '' END,
                         then_ => moves);
        EXIT WHEN answer <> 'ok';
    END LOOP;
    DROP TABLE drawn;
    RETURN CASE answer WHEN 'ok' THEN answer ELSE concat_ws(E'\n', answer, script, statement, moves) END;
EXCEPTION WHEN OTHERS THEN
    RETURN concat_ws(E'\n', SQLERRM, script, statement, moves);
END $$;
