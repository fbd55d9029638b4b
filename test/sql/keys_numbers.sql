-- Integers, floats, money and numeric as sort keys.
\a\t
SET gpusort.min_rows = 0;

-- No value may share its code with NULL, or with its neighbour across a byte.
SELECT verify_key($$thrice('{-32768,-32767,-256,-1,0,1,255,256,32766,32767}'::int2[])$$, 'v');
SELECT verify_key($$thrice('{-2147483648,-65536,-1,0,1,65535,65536,2147483647}'::int4[])$$, 'v');
SELECT verify_key($$thrice('{-9223372036854775808,-4294967296,-1,0,1,2147483648,
                             4294967295,4294967296,9223372036854775807}'::int8[])$$, 'v');
SELECT verify_key($$thrice('{-92233720368547758.08,-0.01,0,0.01,92233720368547758.07}'::money[])$$, 'v');

-- The zeros tie, and so do all NaNs, whatever their sign.  Each comes back as it was.
CREATE TABLE floats AS
SELECT * FROM thrice('{-inf,-1.7e308,-2,-1e-320,-0,0,1e-320,2,2.0000000000000004,1.7e308,inf,nan}'::float8[]
                     || -'nan'::float8 || 'inf'::float8 * 0);
SELECT verify_key('floats', 'v');
SELECT verify('SELECT float8send(v) FROM floats ORDER BY v, id');
SELECT verify_key($$thrice('{-inf,-3e38,-1e-44,-0,0,1e-44,1,1.0000001,3e38,inf,nan}'::float4[]
                           || -'nan'::float4)$$, 'v');

-- Both sides of each limit of the fixed-point form, and of the stored short form.
CREATE TABLE decimals AS
SELECT thrice.* FROM (
    SELECT array_agg(sign * n) FROM unnest('{1,-1}'::int[]) sign, unnest('{
        0, 0.00, 1e-16383, 1e-260, 1e-256, 0.00000001, 0.00009999, 0.0001, 0.00010001,
        0.5, 0.50, 5, 5.0000, 5.00000001, 5.000000000001, 5.000000010001, 9999, 10000,
        999999999999, 999999999999.9999, 999999999999.99999, 1e12, 1000000000000.0001,
        1000000000001, 18446744073709551616, 1e252, 1e256, 1e131071, inf, nan}'::numeric[]) n
) a (vals), thrice(vals);
SELECT verify_key('decimals', 'v');
SELECT verify_key('decimals', 'v + 0.0');

CREATE TABLE numbers AS
SELECT id, nullif(pick(id, 1, 9) - 4, 2)::int2 AS small,
       nullif(hashint8extended(id, 2) >> pick(id, 3, 64), -1) AS big,
       hashint4(id) * 10::float8 ^ (pick(id, 4, 500) - 250) AS real,
       ((pick(id, 5, 20000) - 10000) / 100.0)::numeric(12, 2) AS price,
       round((hashint4(id) % 300)::numeric / 7, pick(id, 6, 24)) AS ratio,
       (repeat('73', 520) || pick(id, 7, 40))::numeric AS longer_than_a_key
FROM generate_series(1, 2500) id;
SELECT verify_key('numbers', 'big');
SELECT verify_key('numbers', 'real');
SELECT verify_key('numbers', 'price');
SELECT verify_key('numbers', 'ratio');
SELECT verify('SELECT id FROM numbers ORDER BY longer_than_a_key, id');
SELECT verify('SELECT id FROM numbers ORDER BY -longer_than_a_key, id');
SELECT verify('SELECT big FROM numbers ORDER BY big DESC');
SELECT verify('SELECT id FROM numbers ORDER BY small NULLS FIRST, ratio DESC, big, id');

DROP TABLE floats, decimals, numbers;
