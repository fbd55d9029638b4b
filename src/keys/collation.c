/*
 * collation.c
 *	  Finds out how a collation compares.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "common/page.h"
#include "compat.h"
#include "keys/collation.h"

static char *
catalog_text(int cache, Oid oid, AttrNumber attribute)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(oid));
	Datum value;
	bool isnull;
	char *result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for the locale of object %u", oid);
	value = SysCacheGetAttr(cache, tuple, attribute, &isnull);
	result = isnull ? "" : TextDatumGetCString(value);
	ReleaseSysCache(tuple);
	return result;
}

Collation *
collation_lookup(Oid oid)
{
	Collation *collation = palloc0(sizeof(Collation));
	pg_locale_t locale;

	/* Core's sort reports an undetermined collation. */
	if (!OidIsValid(oid))
		return collation;
	if (collation_is_bytewise(oid))
	{
		collation->kind = COLLATION_BYTEWISE;
		return collation;
	}

	/* Until 18, the result is NULL for a database's own libc collation. */
	locale = pg_newlocale_from_collation(oid);
	if (locale == NULL || locale->provider == COLLPROVIDER_LIBC)
	{
		const char *name =
			oid == DEFAULT_COLLATION_OID
				? catalog_text(DATABASEOID, MyDatabaseId, Anum_pg_database_datcollate)
				: catalog_text(COLLOID, oid, Anum_pg_collation_collcollate);

		/* An empty name means the environment's locale, which the service lacks. */
		if (name[0] != '\0' && strlen(name) < SORT_LOCALE_NAME_BYTES)
			collation->kind = COLLATION_LIBC;
		collation->libc_name = name;
	}
	else if (locale->provider == COLLPROVIDER_ICU)
	{
		collation->kind = COLLATION_ICU;
		collation->icu_locale = locale;
	}
	return collation;
}
