CREATE EXTENSION gpusort;
\set ECHO none
\getenv tests PG_ABS_SRCDIR
\i :tests/lib/verify.sql
