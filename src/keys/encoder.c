/*
 * encoder.c
 *	  Builds the keys of a batch of rows, a column at a time.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "keys/collation.h"
#include "keys/encoder.h"
#include "keys/ordering.h"

static uint8
locale_number(KeyProperties *properties, const char *name)
{
	for (int i = 0; i < properties->nlocales; i++)
	{
		if (strcmp(properties->locales[i], name) == 0)
			return (uint8) i;
	}
	properties->locales[properties->nlocales] = name;
	return (uint8) properties->nlocales++;
}

/* Returns false if the key must end before this column. */
static bool
add_column(KeyEncoder *encoder, Oid sort_operator, Oid collation, bool nulls_first)
{
	KeyProperties *properties = &encoder->properties;
	ColumnEncoder *column = &encoder->columns[encoder->encodable_columns];

	if (ordering_lookup(sort_operator, collation, column) == KEY_UNENCODABLE)
		return false;
	if (column->encode == encode_libc_string)
	{
		if (encoder->libc_columns == KEY_MAX_TEXTS)
			return false;
		encoder->libc_columns++;
		column->locale = locale_number(properties, column->collation->libc_name);
	}
#ifdef USE_ICU
	column->needs_check = column->encode == encode_icu_string &&
						  !icu_keys_are_trusted(column->collation->icu_locale);
#endif

	column->nulls_first = nulls_first;
	column->context = CurrentMemoryContext;
	column->scratch = encoder->scratch;
	encoder->encodable_columns++;
	return true;
}

KeyEncoder *
key_encoder_create(int ncolumns, const Oid *sort_operators, const Oid *collations,
				   const bool *nulls_first)
{
	KeyEncoder *encoder = palloc(sizeof(KeyEncoder));

	memset(encoder, 0, offsetof(KeyEncoder, keys));
	encoder->columns = palloc0(ncolumns * sizeof(ColumnEncoder));
	encoder->scratch = AllocSetContextCreate(CurrentMemoryContext, "gpusort keys",
											 ALLOCSET_SMALL_SIZES);

	/* Each column takes a byte at least, so no key reaches any further. */
	for (int i = 0; i < Min(ncolumns, (int) ENTRY_MAX_KEY_BYTES); i++)
	{
		if (!add_column(encoder, sort_operators[i], collations[i], nulls_first[i]))
			break;
	}
	if (encoder->encodable_columns == 0)
		elog(ERROR, "cannot encode a sort key for operator %u", sort_operators[0]);
	encoder->sort_columns = ncolumns;
	key_encoder_set_reach(encoder, (KeyReach){(uint16) encoder->encodable_columns});
	return encoder;
}

void
key_encoder_set_reach(KeyEncoder *encoder, KeyReach reach)
{
	KeyProperties *properties = &encoder->properties;

	Assert(reach.columns > 0 && reach.columns <= encoder->encodable_columns);
	properties->columns = reach.columns;
	properties->shortened =
		reach.columns < encoder->encodable_columns || reach.prefix > 0;
	properties->needs_check = false;
	encoder->partial = reach.columns < encoder->sort_columns || reach.prefix > 0;
	for (int i = 0; i < reach.columns; i++)
	{
		encoder->columns[i].prefix = i == reach.columns - 1 ? reach.prefix : 0;
		properties->needs_check |= encoder->columns[i].needs_check;
	}
}

const KeyProperties *
key_encoder_properties(const KeyEncoder *encoder)
{
	return &encoder->properties;
}

struct varlena *
column_detoast(const ColumnEncoder *column, struct varlena *value, int32 wanted)
{
	MemoryContext previous;
	struct varlena *copy;

	CHECK_FOR_INTERRUPTS();
	previous = MemoryContextSwitchTo(column->scratch);
	copy = wanted == WHOLE_VALUE ? detoast_attr(value)
								 : detoast_attr_slice(value, 0, wanted);
	MemoryContextSwitchTo(previous);
	return copy;
}

/* Only the strings that keys list stay detoasted until the next batch. */
static int
rows_that_fit(const KeyEncoder *encoder, const KeyColumn *columns, int rows)
{
	size_t bytes = (size_t) work_mem * 1024 / 4 / encoder->libc_columns;

	for (int i = 0; i < encoder->properties.columns; i++)
	{
		if (encoder->columns[i].encode == encode_libc_string)
			rows =
				libc_strings_that_fit(&encoder->columns[i], &columns[i], rows, bytes);
	}
	return rows;
}

int
key_encode(KeyEncoder *encoder, const KeyColumn *columns, int rows, const Key **keys)
{
	Assert(rows <= KEY_BATCH_ROWS);
	MemoryContextReset(encoder->scratch);
	if (encoder->libc_columns > 0)
		rows = rows_that_fit(encoder, columns, rows);

	for (int i = 0; i < rows; i++)
		memset(&encoder->keys[i], 0, offsetof(Key, bytes));
	for (int i = 0; i < encoder->properties.columns; i++)
	{
		ColumnEncoder *column = &encoder->columns[i];

		column->encode(column, &columns[i], encoder->keys, rows);
	}
	if (encoder->partial)
	{
		for (int i = 0; i < rows; i++)
			encoder->keys[i].inexact = true;
	}
	*keys = encoder->keys;
	return rows;
}
