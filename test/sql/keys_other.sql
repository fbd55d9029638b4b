-- The remaining encoded types, and those that only a comparator can order.
\a\t
SET gpusort.min_rows = 0;

SELECT verify_key($$thrice('{f,t}'::bool[])$$, 'v');
SELECT verify_key($$thrice('{0,1,127,-128,-1}'::int[])$$, 'v::"char"');
SELECT verify_key($$thrice('{0,2147483647,2147483648,4294967295}'::oid[])$$, 'v');
SELECT verify_key($$thrice('{0/0,0/FFFFFFFF,1/0,7FFFFFFF/0,80000000/0}'::pg_lsn[])$$, 'v');
SELECT verify_key($$thrice('{3,4294967296,9223372036854775808,18446744073709551615}'::xid8[])$$, 'v');
SELECT verify_key($$thrice('{"(0,1)","(0,256)","(0,65535)","(1,0)","(65536,1)","(4294967295,1)"}'::tid[])$$, 'v');

-- A network comes before those that it contains, whatever its host bits.
CREATE TABLE addresses AS
SELECT * FROM thrice('{0.0.0.0/0, 255.0.0.0/0, 172.16.9.9/12, 172.16.0.1/13, 172.16.0.0/12,
    172.31.0.0/12, 172.24.0.0/13, 172.16.0.1, 128.0.0.0/1, 255.255.255.255, ::/0, ::ffff:1.2.3.4,
    fe80::9/10, fe80::1/64, fe80::1/127, fe80::/128}'::inet[]);
SELECT verify_key('addresses', 'v');
SELECT verify_key('addresses', 'network(v)');

CREATE TABLE things AS
SELECT id, pick(id, 1, 4) AS part, nullif(pick(id, 2, 41) - 20, 3) AS n,
       spell(id, '00000000007f80ff', 32) AS hex
FROM generate_series(1, 1500) id;
SELECT verify_key('things', 'hex::uuid');
SELECT verify_key('things', 'left(hex, 12)::macaddr');
SELECT verify_key('things', 'left(hex, 16)::macaddr8');

CREATE DOMAIN small_number AS int CHECK (VALUE < 100);
SELECT verify_key('things', 'n::small_number');
SELECT verify('SELECT id FROM things ORDER BY n USING > NULLS LAST, id USING <');

-- Labels added later are out of OID order.  So many in one place renumber the rest.
CREATE TYPE size AS ENUM ('s', 'xl');
ALTER TYPE size ADD VALUE 'xs' BEFORE 's';
DO $$ BEGIN FOR i IN 1..30 LOOP
    EXECUTE format('ALTER TYPE size ADD VALUE %L AFTER %L', 'm' || i, 's');
END LOOP; END $$;
CREATE TABLE shirts AS SELECT * FROM thrice(enum_range(NULL::size));
SELECT verify_key('shirts', 'v');
SELECT verify('SELECT id FROM shirts ORDER BY nullif(v, v), id');
-- A plan that is kept must know a label that is added afterwards.
PREPARE by_size AS SELECT DISTINCT v FROM (SELECT v FROM shirts ORDER BY v DESC NULLS LAST LIMIT 5) s ORDER BY v;
SELECT verify('EXECUTE by_size');
ALTER TYPE size ADD VALUE 'l' BEFORE 'xl';
INSERT INTO shirts VALUES (0, 'l');
EXECUTE by_size;

-- As later keys, other types are finished by their comparators.
CREATE TYPE couple AS (n int, hex text);
SELECT verify($$SELECT id FROM things ORDER BY part, (ARRAY[n % 2, n % 3, n])[:id % 4] DESC, id$$);
SELECT verify($$SELECT id FROM things ORDER BY part DESC, (n % 3, nullif(left(hex, 1), 'f'))::couple, id$$);
SELECT verify($$SELECT id FROM things ORDER BY part, ROW(n, id) USING *>$$);
SELECT verify($$SELECT id FROM things ORDER BY part, int4range(n, n + id % 3) NULLS FIRST, id$$);
SELECT verify($$SELECT id FROM things ORDER BY n, (ARRAY['[]', 'null', '{}', '2', '2.0', '"2"'])[id % 7]::jsonb, id$$);
SELECT verify($$SELECT ROW(n, hex) FROM things ORDER BY part, ARRAY[n], id OFFSET 370 LIMIT 10$$);
-- One group of ties that is larger than work_mem.
SET work_mem = '64kB';
SELECT verify($$SELECT id, repeat(hex, 9) FROM things ORDER BY part / 4, ARRAY[hex], id$$);
RESET work_mem;
-- As the first key they stay with core.
SELECT verify('SELECT id FROM things ORDER BY ARRAY[n], id', '(Sort');

-- Another operator class for a known type: integers by their last digit.
CREATE FUNCTION digit_order(int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN abs($1 % 10) - abs($2 % 10);
CREATE FUNCTION digit_less(int, int) RETURNS bool LANGUAGE sql IMMUTABLE RETURN digit_order($1, $2) < 0;
CREATE FUNCTION digit_same(int, int) RETURNS bool LANGUAGE sql IMMUTABLE RETURN digit_order($1, $2) = 0;
CREATE OPERATOR <% (LEFTARG = int, RIGHTARG = int, FUNCTION = digit_less);
CREATE OPERATOR =% (LEFTARG = int, RIGHTARG = int, FUNCTION = digit_same);
CREATE OPERATOR CLASS digit_ops FOR TYPE int USING btree AS
    OPERATOR 1 <%, OPERATOR 3 =%, FUNCTION 1 digit_order(int, int);
SELECT verify('SELECT id FROM things ORDER BY n USING <%, id', '(Sort');
SELECT verify('SELECT id FROM things ORDER BY part, n USING <%, n DESC, id');

-- An undetermined collation gets core's error.
CREATE TABLE mixed (a text COLLATE "C", b text COLLATE "POSIX");
INSERT INTO mixed VALUES ('a', 'b'), ('c', 'd');
\set VERBOSITY sqlstate
SELECT a FROM mixed ORDER BY a || b;

SET client_min_messages = warning;
DROP TABLE addresses, things, shirts, mixed;
DROP TYPE small_number, size, couple;
DROP OPERATOR FAMILY digit_ops USING btree;
DROP FUNCTION digit_order CASCADE;
