/*
 * keys.h
 *	  Turns the sort columns of rows into byte strings in the same order.
 *
 * The memcmp order of two keys is PostgreSQL's order of their rows, and equal
 * rows have equal keys.  No exact key is a prefix of another.  There are three
 * exceptions, each of which the encoder reports:
 *
 * - A key is inexact if it ends early: at the length limit, at a column with no
 *	 encoding, or at its reach.  Rows with equal inexact keys need the real
 *	 comparator.
 * - Text in a libc collation is encoded approximately, and the string is listed
 *	 beside the key so that the service can check and repair the order.
 * - Some collations' keys can be neither trusted nor checked by the service.
 *	 The backend must then check the whole result with the real comparator.
 */
#ifndef GPUSORT_KEYS_H
#define GPUSORT_KEYS_H

#include "common/page.h"

#define KEY_BATCH_ROWS 64

/* Libc columns past this many end the key. */
#define KEY_MAX_TEXTS SORT_MAX_LOCALES

typedef struct KeyEncoder KeyEncoder;

/* One sort column of a batch of rows.  Values may be toasted. */
typedef struct KeyColumn
{
	const Datum *values;
	const bool *nulls; /* NULL if there are none */
} KeyColumn;

/* The source of an EntryText.  Listed if all key bytes before it fit the key. */
typedef struct KeyText
{
	const char *data; /* not NUL-terminated */
	uint32 length;
	uint16 key_start;
	uint8 locale;
	bool descending;
} KeyText;

typedef struct Key
{
	uint16 length;
	bool inexact;
	uint8 ntexts;

	/*
	 * Placed so that the first words of the struct are those of an entry, but for
	 * the head.  Zeros follow the key up to the end of its last word.  The slack
	 * lets encoders store whole words.
	 */
	uint8 bytes[ENTRY_MAX_KEY_BYTES + 32];
	KeyText texts[KEY_MAX_TEXTS];
} Key;

/* What the planner needs to know of an ordering. */
typedef enum KeyClass
{
	KEY_UNENCODABLE, /* cannot begin a key */
	KEY_FIXED,		 /* short, and of one length */
	KEY_VARIABLE,	 /* numeric, and strings in byte order */
	KEY_COLLATED,
} KeyClass;

typedef struct KeyProperties
{
	int columns;	  /* how many leading sort columns the encoder reads */
	bool needs_check; /* the third exception above */
	bool shortened;	  /* keys end sooner than they could */
	int nlocales;
	const char *locales[SORT_MAX_LOCALES]; /* names for newlocale() */
} KeyProperties;

/* How far keys go. */
typedef struct KeyReach
{
	uint16 columns;
	uint16 prefix; /* bytes of the last column's ICU sort key, or 0 for all of it */
} KeyReach;

/* A sample of more rows would tell little more. */
#define KEY_SAMPLE_ROWS 8192

/* Some of the rows of a sort. */
typedef struct KeySample
{
	int rows;
	double total_rows; /* that the sort is expected to have */
	int processes;	   /* that will make its keys */

	/* Sets the columns of a batch that begins at row "first", and returns its size. */
	int (*read)(const struct KeySample *sample, int first, KeyColumn *columns);
	void *source;
} KeySample;

extern KeyClass key_class(Oid sort_operator, Oid collation);

/*
 * The type, width and direction by which value_key() orders values as they lie in
 * an array.  The type is 0 if it cannot.
 */
extern ValueFormat key_value_format(Oid sort_operator);

/*
 * The arrays are those of a Sort node.  The first column must be encodable.
 * Every process that feeds one sort gets the same encoding.  The encoder lives
 * in the current memory context.
 */
extern KeyEncoder *key_encoder_create(int ncolumns, const Oid *sort_operators,
									  const Oid *collations, const bool *nulls_first);
extern const KeyProperties *key_encoder_properties(const KeyEncoder *encoder);

/*
 * Finds the reach beyond which keys would cost more to make than the ties that they
 * break.  The trials change the encoder's reach.  Every process that feeds one sort
 * must then set the same one, before its first key.
 */
extern KeyReach key_choose_reach(KeyEncoder *encoder, const KeySample *sample);
extern void key_encoder_set_reach(KeyEncoder *encoder, KeyReach reach);

/*
 * Encodes the first rows of a batch of up to KEY_BATCH_ROWS, and returns how
 * many: all, unless the detoasted texts would take much memory.  The keys are
 * valid until the next call, and as long as the values are.
 */
extern int key_encode(KeyEncoder *encoder, const KeyColumn *columns, int rows,
					  const Key **keys);

#endif
