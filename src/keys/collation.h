/*
 * collation.h
 *	  Finds out how a collation compares, and makes sort keys for it.
 */
#ifndef GPUSORT_COLLATION_H
#define GPUSORT_COLLATION_H

#include "utils/pg_locale.h"

typedef enum CollationKind
{
	COLLATION_UNSUPPORTED,
	COLLATION_BYTEWISE,
	COLLATION_LIBC,
	COLLATION_ICU,
} CollationKind;

typedef struct Collation
{
	CollationKind kind;
	const char *libc_name;
	pg_locale_t icu_locale;
} Collation;

extern Collation *collation_lookup(Oid oid);

/* Room enough for any approximation. */
#define LIBC_KEY_BYTES 288

typedef struct LibcKeyMaker LibcKeyMaker;

extern LibcKeyMaker *libc_key_maker_create(const char *name, MemoryContext context);

/* Writes a string's approximate key, and returns its length. */
extern uint32 libc_key_make(LibcKeyMaker *maker, const char *string, uint32 length,
							uint8 *key);

/* Room enough for the part of a sort key that can matter. */
#define ICU_KEY_BYTES 512

typedef struct IcuKeyMaker IcuKeyMaker;

/* Do the collator's sort keys surely order as its comparisons do? */
extern bool icu_keys_are_trusted(pg_locale_t locale);
extern IcuKeyMaker *icu_key_maker_create(pg_locale_t locale, MemoryContext context,
										 MemoryContext scratch);

/* Writes up to ICU_KEY_BYTES of a sort key, none zero, and returns how many. */
extern uint32 icu_key_make(IcuKeyMaker *maker, const char *string, uint32 length,
						   uint8 *key);

/* Writes up to "wanted" bytes of a sort key, and returns how many. */
extern uint32 icu_key_prefix(const IcuKeyMaker *maker, const char *string,
							 uint32 length, uint8 *key, uint32 wanted);

/* Is the string's key likely to be made without asking ICU? */
extern bool icu_key_is_quick(const IcuKeyMaker *maker, const char *string,
							 uint32 length);

#endif
