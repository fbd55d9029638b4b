/*
 * activation.c
 *	  Having every connection to a database load the library.
 *
 * Where the server has login triggers, the install script makes one that loads
 * the library, and only warns if it is missing.  Elsewhere the library goes into
 * the database's session_preload_libraries, which has two hazards:
 *
 * - It hides the server-wide list, so the entries in force are copied into it.
 * - It refuses logins wherever the library is missing, and is replicated.  So a
 *	 server with standbys waits until the administrator says that they are ready.
 *
 * Settings are not members of an extension, so a hook takes the entry out again
 * when the extension is dropped.  That is needed with login triggers too, since
 * pg_upgrade carries the setting over.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "activation.h"
#include "client/client.h"
#include "compat.h"

#define LIBRARY "gpusort"
#define LOGIN_TRIGGER "gpusort_login"
#define SETTING "session_preload_libraries"

/* What ALTER DATABASE has stored for a database, or ALTER ROLE ALL for OID 0. */
#define STORED_SETTING_QUERY                                                           \
	"SELECT substr(entry, strpos(entry, '=') + 1) "                                    \
	"FROM pg_db_role_setting, unnest(setconfig) entry "                                \
	"WHERE setdatabase = %u AND setrole = 0 AND starts_with(entry, '" SETTING "=')"

/*
 * The files may have changed since the last reload, so they count only if this
 * session's value is not the server's.  Their last entry is taken, because none
 * is "applied" while there is a mistake anywhere in them.
 */
#define SERVER_SETTING_QUERY                                                           \
	"SELECT coalesce((SELECT reset_val FROM pg_settings WHERE name = '" SETTING "' "   \
	"AND source IN ('default', 'configuration file', 'command line')), "               \
	"(SELECT (array_agg(setting))[count(*)] FROM pg_file_settings "                    \
	"WHERE lower(name) = '" SETTING "'), '')"

/* Logical replication does not carry settings. */
#define STANDBY_QUERY                                                                  \
	"SELECT 1 FROM pg_replication_slots WHERE slot_type = 'physical' UNION ALL "       \
	"SELECT 1 FROM pg_stat_replication WHERE NOT EXISTS "                              \
	"(SELECT FROM pg_replication_slots WHERE active_pid = pid)"

#define CLEAR_LOGIN_FLAG_QUERY                                                         \
	"UPDATE pg_database SET dathasloginevt = false WHERE oid = %u RETURNING oid"

static object_access_hook_type previous_object_access_hook;

PG_FUNCTION_INFO_V1(gpusort_activate);

/* The first value that a query on the catalogs returns, or NULL. */
static char *
query_value(const char *query)
{
	MemoryContext caller = CurrentMemoryContext;
	int guc_level = NewGUCNestLevel();
	char *value = NULL;

	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	if (SPI_execute(query, false, 1) < 0)
		elog(ERROR, "could not run query: %s", query);
	if (SPI_processed > 0)
		value = MemoryContextStrdup(
			caller, SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	AtEOXact_GUC(true, guc_level);
	return value;
}

/* NULL if there is none. */
static char *
stored_setting(Oid database)
{
	return query_value(psprintf(STORED_SETTING_QUERY, database));
}

/* What the database has without a setting of its own. */
static char *
inherited_setting(void)
{
	char *value = stored_setting(InvalidOid);

	return value != NULL ? value : query_value(SERVER_SETTING_QUERY);
}

static bool
is_our_library(const char *path)
{
	const char *separator = last_dir_separator(path);
	const char *name = separator != NULL ? separator + 1 : path;

	return strcmp(name, LIBRARY) == 0 || strcmp(name, LIBRARY DLSUFFIX) == 0;
}

/*
 * The libraries that a setting names apart from ours, as arguments for SET.
 * *has_ours, if asked for, tells whether it names ours too.
 */
static List *
other_libraries(const char *setting, bool *has_ours)
{
	List *paths;
	List *others = NIL;
	ListCell *cell;

	if (has_ours != NULL)
		*has_ours = false;

	/* The server loads nothing from a malformed list. */
	if (!SplitDirectoriesString(pstrdup(setting), ',', &paths))
		return NIL;

	foreach(cell, paths)
	{
		if (!is_our_library(lfirst(cell)))
			others = lappend(others, makeString(lfirst(cell)));
		else if (has_ours != NULL)
			*has_ours = true;
	}
	return others;
}

/* Sets the database's own list, or removes it if "libraries" is empty. */
static void
store_setting(List *libraries)
{
	VariableSetStmt *statement = makeNode(VariableSetStmt);
	ListCell *cell;

	statement->kind = libraries != NIL ? VAR_SET_VALUE : VAR_RESET;
	statement->name = SETTING;
	foreach(cell, libraries)
	{
		A_Const *argument = makeNode(A_Const);

		argument->val.sval = *lfirst_node(String, cell);
		statement->args = lappend(statement->args, argument);
	}
	shdepLockAndCheckObject(DatabaseRelationId, MyDatabaseId);
	AlterSetting(MyDatabaseId, InvalidOid, statement);
}

/* gpusort_activate(despite_standbys boolean) */
Datum
gpusort_activate(PG_FUNCTION_ARGS)
{
	char *setting;
	List *libraries;
	bool preloaded;

	client_start_service();

	other_libraries(shared_preload_libraries_string, &preloaded);
	if (preloaded || OidIsValid(get_event_trigger_oid(LOGIN_TRIGGER, true)))
		PG_RETURN_VOID();

	setting = stored_setting(MyDatabaseId);
	libraries =
		other_libraries(setting != NULL ? setting : inherited_setting(), &preloaded);
	if (preloaded)
		PG_RETURN_VOID();

	if (!PG_GETARG_BOOL(0) && query_value(STANDBY_QUERY) != NULL)
	{
		const char *schema =
			get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));

		ereport(WARNING, errmsg("gpusort is active in this connection only"),
				errdetail("This server has standbys, which would refuse connections to "
						  "this database if they had to load gpusort and lacked it."),
				errhint("Once gpusort is installed on every standby, run: "
						"SELECT %s.gpusort_activate();",
						quote_identifier(schema)));
		PG_RETURN_VOID();
	}

	PreventCommandIfReadOnly("gpusort_activate()");
	store_setting(lappend(libraries, makeString(LIBRARY)));
	PG_RETURN_VOID();
}

static void
deactivate(void)
{
	char *setting = stored_setting(MyDatabaseId);
	List *libraries;
	bool has_ours;

	if (setting == NULL)
		return;
	libraries = other_libraries(setting, &has_ours);
	if (!has_ours)
		return;

	/* A mere copy of the server's list would hide later changes to that. */
	if (equal(libraries, other_libraries(inherited_setting(), NULL)))
		libraries = NIL;
	store_setting(libraries);
}

/*
 * Core leaves a database flagged when its last login trigger goes, and has the next
 * login clear that.  On 17.10, for one, a standby tries that too, and so refuses
 * all logins until there has been one on the primary.
 */
static void
clear_login_flag(void)
{
	if (!SERVER_HAS_LOGIN_TRIGGERS || any_login_trigger())
		return;

	/* Whoever makes or enables a login trigger holds this lock until it commits. */
	LockSharedObject(DatabaseRelationId, MyDatabaseId, 0, AccessExclusiveLock);
	if (!any_login_trigger())
		(void) query_value(psprintf(CLEAR_LOGIN_FLAG_QUERY, MyDatabaseId));
}

static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id,
				 void *argument)
{
	const char *name;
	Oid user;
	int security_context;

	if (previous_object_access_hook != NULL)
		previous_object_access_hook(access, class_id, object_id, sub_id, argument);

	if (access != OAT_DROP || class_id != ExtensionRelationId)
		return;
	name = get_extension_name(object_id);
	if (name == NULL || strcmp(name, LIBRARY) != 0)
		return;

	/* The owner of its schema can drop the extension, but not change the setting. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security_context |
													  SECURITY_LOCAL_USERID_CHANGE |
													  SECURITY_RESTRICTED_OPERATION);
	deactivate();
	clear_login_flag();
	SetUserIdAndSecContext(user, security_context);
}

void
gpusort_install_drop_hook(void)
{
	previous_object_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
