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
