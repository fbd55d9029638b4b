-- verify() runs a statement with gpusort off and on, and answers "ok" if the rows
-- are the same, in the same order, and a device did every sort of the plan.

-- A plan as nested names, such as Limit(GpuSort(Seq Scan)).  Nodes that never ran
-- are left out.  A GpuSort that used no device is followed by its reason in [].
CREATE FUNCTION plan_outline(node jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text := coalesce(node ->> 'Custom Plan Provider', node ->> 'Node Type');
    children text;
BEGIN
    IF name = 'GpuSort' AND coalesce(node ->> 'Device', '') !~ '^(CPU|GPU \d+)$' THEN
        name := format('%s[%s]', name, node ->> 'Reason');
    END IF;
    SELECT string_agg(plan_outline(child), ', ') INTO children
    FROM jsonb_array_elements(node -> 'Plans') child
    WHERE (child ->> 'Actual Loops')::numeric > 0;
    RETURN name || coalesce('(' || children || ')', '');
END $$;

CREATE FUNCTION is_query(statement text) RETURNS bool LANGUAGE sql
RETURN statement ~* '^\s*(SELECT|WITH|TABLE)\M';

-- Reading a query as a subquery, and not through a cursor, allows parallel plans.
CREATE FUNCTION hashing_query(statement text) RETURNS text LANGUAGE sql
RETURN format('SELECT array_agg(hashtextextended(whole::text COLLATE "C", 0)) FROM (%s) whole',
              statement);

-- The plan of a statement, which is run and undone.
CREATE FUNCTION executed_plan(statement text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ' ||
        CASE WHEN is_query(statement) THEN hashing_query(statement) ELSE statement END
    INTO plan;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN plan -> 0 -> 'Plan';
END $$;

-- A hash of each row that the statements return.  They are undone.
CREATE FUNCTION row_hashes(statements text[], enabled bool) RETURNS int8[]
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
    hashes int8[] := '{}';
    more int8[];
    fetched record;
BEGIN
    PERFORM set_config('gpusort.enabled', enabled::text, true);
    IF statements[1] ~* '^EXECUTE' THEN
        DISCARD PLANS;
    END IF;
    FOREACH statement IN ARRAY statements LOOP
        IF is_query(statement) THEN
            EXECUTE hashing_query(statement) INTO more;
            hashes := hashes || more;
        ELSIF statement ~* '^\s*(FETCH|EXECUTE)\M|\mRETURNING\M' THEN
            FOR fetched IN EXECUTE statement LOOP
                hashes := hashes || hashtextextended(fetched::text COLLATE "C", 0);
            END LOOP;
        ELSE
            EXECUTE statement;
        END IF;
        hashes := hashes || 0::int8;
    END LOOP;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN hashes;
END $$;

-- shape    A regular expression that the outline of the plan must match, in which
--          "(" and "[" stand for themselves.  Only if it names Sort or GpuSort[ may a
--          sort be left to core.
-- having_  A JSON path filter that some node of the plan must pass.
-- then_    Statements to run next, whose rows are compared too.
CREATE FUNCTION verify(statement text, shape text DEFAULT 'GpuSort',
                       having_ text DEFAULT NULL, then_ text[] DEFAULT '{}')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    left_to_core CONSTANT text := '\mSort\M|GpuSort\[';
    stock int8[] := row_hashes(statement || then_, false);
    ours int8[] := row_hashes(statement || then_, true);
    plan jsonb := executed_plan(statement);
    outline text := plan_outline(plan);
BEGIN
    IF ours <> stock THEN
        RETURN format('row %s differs, of %s where stock has %s: %s',
                      (SELECT min(n) FROM unnest(ours, stock) WITH ORDINALITY u (a, b, n)
                       WHERE a IS DISTINCT FROM b),
                      cardinality(ours) - 1, cardinality(stock) - 1, outline);
    END IF;
    IF outline !~ regexp_replace(shape, '([][()])', '\\\1', 'g') OR
       (outline ~ left_to_core AND shape !~ left_to_core) THEN
        RETURN 'unexpected plan: ' || outline;
    END IF;
    IF having_ IS NOT NULL AND NOT plan @? format('strict $.** ? (%s)', having_)::jsonpath THEN
        RETURN format('no node has %s: %s', having_, plan);
    END IF;
    RETURN 'ok';
END $$;

-- Verifies a sort of a table by one key in all four directions, with its column
-- "id" to show that ties pass to the next key.
CREATE FUNCTION verify_key(source text, key text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    direction text;
    answer text;
BEGIN
    FOREACH direction IN ARRAY '{ASC, DESC, ASC NULLS FIRST, DESC NULLS LAST}'::text[] LOOP
        answer := verify(format('SELECT id, %s AS key FROM %s ORDER BY key %s, id', key, source, direction));
        IF answer <> 'ok' THEN
            RETURN direction || ': ' || answer;
        END IF;
    END LOOP;
    RETURN 'ok';
END $$;

-- Numbers each value of an array, and a NULL, three times over in a mixed order.
CREATE FUNCTION thrice(vals anyarray, OUT id int, OUT v anyelement) RETURNS SETOF record
LANGUAGE sql AS $$
    SELECT hashint4(i), vals[i % (cardinality(vals) + 1)]
    FROM generate_series(1, 3 * cardinality(vals) + 3) i
$$;

-- A repeatable random number from 0 to below "bound".
CREATE FUNCTION pick(seed int8, stream int, bound int) RETURNS int LANGUAGE sql
IMMUTABLE PARALLEL SAFE
RETURN (hashint8extended(seed, stream) & 2147483647) % bound;

-- A repeatable random string of up to 32 characters, from an alphabet of 16.
CREATE FUNCTION spell(seed int8, alphabet text, length int) RETURNS text LANGUAGE sql
IMMUTABLE PARALLEL SAFE
RETURN translate(left(md5(seed::text), length), '0123456789abcdef', alphabet);
