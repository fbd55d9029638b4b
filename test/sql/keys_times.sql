-- Dates, times and intervals as sort keys.
\a\t
SET gpusort.min_rows = 0;

SELECT verify_key($$thrice('{-infinity,4713-11-25 BC,0001-12-31 BC,1999-12-31,2000-01-01,
                             5874897-12-31,infinity}'::date[])$$, 'v');
CREATE TABLE moments AS
SELECT * FROM thrice('{-infinity,4000-01-01 BC,1999-12-31 23:59:59.999999,2000-01-01,
                       2000-01-01 00:00:00.000001,294000-01-01,infinity}'::timestamp[]);
SELECT verify_key('moments', 'v');
SELECT verify_key('moments', $$v AT TIME ZONE 'UTC'$$);
SELECT verify_key($$thrice('{00:00,00:00:00.000001,11:59,23:59:59.999999,24:00}'::time[])$$, 'v');

-- The zone orders equal instants, and instants do not wrap around midnight.
SELECT verify_key($$thrice('{09:00+00,10:00+01,06:00-03,14:45+05:45,09:00:07+00:00:07,
                             00:00+15,01:00+04,23:00-04,24:00-15}'::timetz[])$$, 'v');

-- Different spellings of one span tie, and spans may need more than 64 bits.
SELECT verify_key($$thrice('{0,1 mon -30 days,2 days,48:00,3 days -24:00,60 days,2 mons,
    -1 us,1 us,1 year,361 days,292271 years,296534 years,600000 years,-600000 years,
    2147483647 mons 2147483647 days,-2147483647 mons -2147483647 days,
    2147483647 mons 2147483647 days 1 us}'::interval[] ||
    CASE WHEN current_setting('server_version_num')::int >= 170000
         THEN '{infinity,-infinity}' ELSE '{}' END::interval[])$$, 'v');

CREATE TABLE periods AS
SELECT id, make_interval(months => pick(id, 1, 5) - 2, days => pick(id, 2, 121) - 60,
                         hours => (pick(id, 3, 9) - 4) * 6) AS span,
       nullif(date '1990-01-01' + pick(id, 4, 30) * 400, '1990-01-01') AS day
FROM generate_series(1, 2500) id;
SELECT verify_key('periods', 'span');
SELECT verify('SELECT id FROM periods ORDER BY day DESC, day + span, id');

DROP TABLE moments, periods;
