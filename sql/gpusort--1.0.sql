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
