\echo Use "CREATE EXTENSION gpusort" to load this file. \quit

--
-- Array functions
--

-- None is strict, since a NULL nulls_first means the same as descending.

CREATE FUNCTION gpu_sort("array" anyarray,
	descending boolean DEFAULT false, nulls_first boolean DEFAULT NULL)
RETURNS anyarray
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50;

COMMENT ON FUNCTION gpu_sort(anyarray, boolean, boolean)
IS 'sort an array along its first dimension, stably';

CREATE FUNCTION gpu_argsort("array" anyarray,
	descending boolean DEFAULT false, nulls_first boolean DEFAULT NULL)
RETURNS integer[]
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50;

COMMENT ON FUNCTION gpu_argsort(anyarray, boolean, boolean)
IS 'list the subscripts of an array in the stable order of its elements';

CREATE FUNCTION gpu_sort_by_key(vals anyarray, keys anycompatiblearray,
	descending boolean DEFAULT false, nulls_first boolean DEFAULT NULL)
RETURNS anyarray
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50;

COMMENT ON FUNCTION gpu_sort_by_key(anyarray, anycompatiblearray, boolean, boolean)
IS 'arrange one array in the stable order of another';

CREATE FUNCTION gpu_merge(a anycompatiblearray, b anycompatiblearray,
	descending boolean DEFAULT false, nulls_first boolean DEFAULT NULL)
RETURNS anycompatiblearray
AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 50;

COMMENT ON FUNCTION gpu_merge(anycompatiblearray, anycompatiblearray, boolean, boolean)
IS 'merge two sorted arrays, taking ties from the first one first';


--
-- Monitoring
--

CREATE FUNCTION gpusort_get_devices(
    OUT device text,
    OUT name text,
    OUT state text,
    OUT reason text,
    OUT sorts integer,
    OUT used_bytes bigint,
    OUT budget_bytes bigint,
    OUT total_bytes bigint,
    OUT service_pid integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 2;

CREATE FUNCTION gpusort_get_activity(
    OUT pid integer,
    OUT datid oid,
    OUT device text,
    OUT phase text,
    OUT processes integer,
    OUT rows bigint,
    OUT runs bigint,
    OUT memory_bytes bigint,
    OUT disk_bytes bigint,
    OUT sort_start timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 100;

CREATE FUNCTION gpusort_get_stats(
    OUT sorts bigint,
    OUT gpu_sorts bigint,
    OUT cpu_sorts bigint,
    OUT rows bigint,
    OUT total_time double precision,
    OUT spills bigint,
    OUT spill_bytes bigint,
    OUT fallbacks bigint,
    OUT fallback_few_rows bigint,
    OUT fallback_disabled bigint,
    OUT fallback_starting bigint,
    OUT fallback_no_service bigint,
    OUT fallback_no_memory bigint,
    OUT fallback_version bigint,
    OUT fallback_locale bigint,
    OUT fallback_order bigint,
    OUT service_failures bigint,
    OUT gpu_faults bigint,
    OUT stats_reset timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE ROWS 1;

CREATE FUNCTION gpusort_stats_reset() RETURNS void
AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL SAFE;

CREATE VIEW gpusort_devices AS SELECT * FROM gpusort_get_devices();

CREATE VIEW gpusort_activity AS
    SELECT a.pid, a.datid, d.datname, a.device, a.phase, a.processes, a.rows, a.runs,
           a.memory_bytes, a.disk_bytes, a.sort_start
    FROM gpusort_get_activity() AS a
    LEFT JOIN pg_catalog.pg_database AS d ON d.oid OPERATOR(pg_catalog.=) a.datid;

CREATE VIEW gpusort_stats AS SELECT * FROM gpusort_get_stats();

GRANT SELECT ON gpusort_devices, gpusort_activity, gpusort_stats TO PUBLIC;
REVOKE ALL ON FUNCTION gpusort_stats_reset() FROM PUBLIC;

COMMENT ON VIEW gpusort_devices IS
    'devices that can sort, their memory budgets, and why any is not in use';
COMMENT ON VIEW gpusort_activity IS 'progress of the sorts that are on a device now';
COMMENT ON VIEW gpusort_stats IS 'totals of sorts and fallbacks, for the whole server';
COMMENT ON FUNCTION gpusort_get_devices() IS 'rows of the view gpusort_devices';
COMMENT ON FUNCTION gpusort_get_activity() IS 'rows of the view gpusort_activity';
COMMENT ON FUNCTION gpusort_get_stats() IS 'the row of the view gpusort_stats';
COMMENT ON FUNCTION gpusort_stats_reset() IS 'sets the totals of gpusort_stats to zero';


--
-- Activation
--

-- A missing library must lock nobody out, so this is not written in C.
CREATE FUNCTION gpusort_load() RETURNS event_trigger
	LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
	LOAD 'gpusort';
EXCEPTION WHEN OTHERS THEN
	RAISE WARNING 'gpusort is not active in this connection'
		USING DETAIL = SQLERRM, HINT = 'Install gpusort on this server.';
END
$$;
REVOKE ALL ON FUNCTION gpusort_load() FROM PUBLIC;
COMMENT ON FUNCTION gpusort_load() IS 'loads the gpusort library, or warns that it cannot';

-- The library has to be loaded for a drop to undo gpusort_activate().
CREATE EVENT TRIGGER gpusort_drop ON ddl_command_start
	WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA')
	EXECUTE FUNCTION gpusort_load();
ALTER EVENT TRIGGER gpusort_drop ENABLE ALWAYS;

DO $$
BEGIN
	IF pg_catalog.current_setting('server_version_num')::int >= 170000 THEN
		CREATE EVENT TRIGGER gpusort_login ON login EXECUTE FUNCTION gpusort_load();
		ALTER EVENT TRIGGER gpusort_login ENABLE ALWAYS;
	END IF;
END
$$;

CREATE FUNCTION gpusort_activate(despite_standbys boolean DEFAULT true) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C STRICT VOLATILE PARALLEL UNSAFE;
REVOKE ALL ON FUNCTION gpusort_activate(boolean) FROM PUBLIC;
COMMENT ON FUNCTION gpusort_activate(boolean) IS
	'has every later connection to this database load gpusort';

SELECT gpusort_activate(despite_standbys => false);
