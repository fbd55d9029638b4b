/*
 * icu_key.c
 *	  ICU sort keys, from the server's own collator.
 *
 * ICU needs hundreds of nanoseconds for a key, so the keys of ASCII strings are
 * put together from parts that it has made before.  A key is the primary weights
 * of the characters, and then a tail that holds the lower levels:
 *
 *		"Ab c"	->	2A 2C 04 2E   01 08 01 DC 07
 *
 * The root collation has no contraction of ASCII characters, so each has the same
 * weights in any context.  Call one plain if its lower weights are those of "a"
 * or of "A", and ICU does not compress a run of its primary weight.  The tail of a
 * string of plain characters then depends only on its length and on where the
 * capitals are.  Tails are remembered by that pattern, each taken from a real key
 * whose beginning was found to be as predicted.  The result is byte for byte what
 * ICU would make, so the two ways can be mixed.
 *
 * The keys of other strings are remembered whole, for columns with few values.
 */
#include "postgres.h"

#include "keys/collation.h"

#ifdef USE_ICU

#include <unicode/ucnv.h>
#include <unicode/ucol.h>
#include <unicode/uiter.h>
#include <unicode/uset.h>

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define LEVEL_SEPARATOR 1
#define ASCII_CHARS 128
#define MAX_PLAIN_LENGTH 128
#define TAIL_CACHE_BITS 9

/* Up to this length, the tail of ordinary text fits the cache. */
#define QUICK_LENGTH 64

/* A remembered key takes 2 kB at most, and all of them a quarter of work_mem. */
#define MAX_KNOWN_LENGTH 1024
#define KNOWN_KEYS Min(work_mem / 8, 4096)

typedef struct AsciiWeights
{
	uint8 primary[2];
	uint8 length; /* 0 if the character is not plain */
	uint8 capital;
} AsciiWeights;

typedef struct Tail
{
	uint64 capitals[2];
	uint8 characters;
	uint8 length; /* 0 in an unused place of the cache */
	uint8 bytes[46];
} Tail;

typedef struct KnownKey
{
	uint32 string_length;
	uint32 key_length;
	uint8 bytes[FLEXIBLE_ARRAY_MEMBER]; /* the string, and then its key */
} KnownKey;

typedef struct KnownPlace
{
	uint32 hash;   /* of the last string that came here */
	KnownKey *key; /* of the last that came twice in a row */
} KnownPlace;

struct IcuKeyMaker
{
	const UCollator *collator;
	MemoryContext context;
	MemoryContext scratch;
	Tail *tails;	   /* NULL unless the collator is trusted */
	KnownPlace *known; /* made on first use */
	uint32 nknown;
	AsciiWeights ascii[256];
};

static void
check_status(UErrorCode status, const char *function)
{
	if (U_FAILURE(status))
		ereport(ERROR, (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
						errmsg("%s failed: %s", function, u_errorName(status))));
}

/* A build of ICU may lack the text of its rules, but the set is costly to make. */
static bool
is_tailored(const UCollator *collator)
{
	UErrorCode status = U_ZERO_ERROR;
	int32_t length;
	USet *set;
	bool tailored;

	ucol_getRules(collator, &length);
	if (length > 0 || ucol_getReorderCodes(collator, NULL, 0, &status) > 0)
		return true;
	set = ucol_getTailoredSet(collator, &status);
	check_status(status, "ucol_getTailoredSet");
	tailored = !uset_isEmpty(set);
	uset_close(set);
	return tailored;
}

bool
icu_keys_are_trusted(pg_locale_t locale)
{
	static const struct
	{
		UColAttribute attribute;
		UColAttributeValue value;
	} defaults[] = {
		{UCOL_FRENCH_COLLATION, UCOL_OFF},
		{UCOL_ALTERNATE_HANDLING, UCOL_NON_IGNORABLE},
		{UCOL_CASE_FIRST, UCOL_OFF},
		{UCOL_CASE_LEVEL, UCOL_OFF},
		{UCOL_NORMALIZATION_MODE, UCOL_OFF},
		{UCOL_STRENGTH, UCOL_TERTIARY},
		{UCOL_NUMERIC_COLLATION, UCOL_OFF},
	};
	const UCollator *collator = locale->info.icu.ucol;

	for (size_t i = 0; i < lengthof(defaults); i++)
	{
		UErrorCode status = U_ZERO_ERROR;

		if (ucol_getAttribute(collator, defaults[i].attribute, &status) !=
			defaults[i].value)
			return false;
	}
	return !is_tailored(collator);
}

/* Converts as core does, whose function for it is private from 18 on. */
static UChar *
convert(const IcuKeyMaker *maker, const char *string, uint32 length, int32_t *units)
{
	static UConverter *converter;
	UErrorCode status = U_ZERO_ERROR;
	int32_t capacity = (int32_t) length + 1;
	UChar *result;

	if (converter == NULL)
	{
		const char *name = get_encoding_name_for_icu(GetDatabaseEncoding());

		if (name == NULL)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("encoding \"%s\" not supported by ICU",
								   GetDatabaseEncodingName())));
		converter = ucnv_open(name, &status);
		check_status(status, "ucnv_open");
	}

	/* No server encoding has a character with fewer bytes than UTF-16 units. */
	result = MemoryContextAllocHuge(maker->scratch, capacity * sizeof(UChar));
	*units =
		ucnv_toUChars(converter, result, capacity, string, (int32_t) length, &status);
	check_status(status, "ucnv_toUChars");
	return result;
}

/* Unlike ucol_getSortKey(), ucol_nextSortKeyPart() stops reading once it has enough. */
uint32
icu_key_prefix(const IcuKeyMaker *maker, const char *string, uint32 length, uint8 *key,
			   uint32 wanted)
{
	UErrorCode status = U_ZERO_ERROR;
	uint32_t state[2] = {0, 0};
	UCharIterator iterator;
	UChar *converted = NULL;
	int32_t written;

	CHECK_FOR_INTERRUPTS();
	if (GetDatabaseEncoding() == PG_UTF8)
		uiter_setUTF8(&iterator, string, (int32_t) length);
	else
	{
		int32_t units;

		converted = convert(maker, string, length, &units);
		uiter_setString(&iterator, converted, units);
	}
	written = ucol_nextSortKeyPart(maker->collator, &iterator, state, key,
								   (int32_t) wanted, &status);
	check_status(status, "ucol_nextSortKeyPart");
	if (converted != NULL)
		pfree(converted);
	return (uint32) written;
}

static uint32
ask_icu(IcuKeyMaker *maker, const char *string, uint32 length, uint8 *key)
{
	KnownPlace *place;
	KnownKey *known;
	uint32 key_length;
	uint32 hash;

	if (length > MAX_KNOWN_LENGTH)
		return icu_key_prefix(maker, string, length, key, ICU_KEY_BYTES);
	if (maker->known == NULL)
	{
		maker->nknown = KNOWN_KEYS;
		maker->known =
			MemoryContextAllocZero(maker->context, maker->nknown * sizeof(KnownPlace));
	}
	hash = hash_bytes((const uint8 *) string, (int) length);
	place = &maker->known[hash % maker->nknown];
	known = place->key;
	if (known != NULL && known->string_length == length &&
		memcmp(known->bytes, string, length) == 0)
	{
		memcpy(key, known->bytes + length, known->key_length);
		return known->key_length;
	}

	key_length = icu_key_prefix(maker, string, length, key, ICU_KEY_BYTES);
	if (place->hash == hash)
	{
		place->key =
			MemoryContextAlloc(maker->context, sizeof(KnownKey) + length + key_length);
		*place->key = (KnownKey){length, key_length};
		memcpy(place->key->bytes, string, length);
		memcpy(place->key->bytes + length, key, key_length);
		if (known != NULL)
			pfree(known);
	}
	place->hash = hash;
	return key_length;
}

/* The key of a string of one or two characters, split after its primary weights. */
typedef struct Sample
{
	char bytes[ICU_KEY_BYTES + 1];
	size_t primary;
} Sample;

static void
sample_make(const IcuKeyMaker *maker, char character, uint32 times, Sample *sample)
{
	const char string[] = {character, character};
	const char separator[] = {LEVEL_SEPARATOR, '\0'};

	sample->bytes[icu_key_prefix(maker, string, times, (uint8 *) sample->bytes,
								 ICU_KEY_BYTES)] = '\0';
	sample->primary = strcspn(sample->bytes, separator);
}

static bool
same_tail(const Sample *a, const Sample *b)
{
	return strcmp(a->bytes + a->primary, b->bytes + b->primary) == 0;
}

static void
weigh_ascii(IcuKeyMaker *maker)
{
	Sample small;
	Sample capital;

	sample_make(maker, 'a', 1, &small);
	sample_make(maker, 'A', 1, &capital);
	for (int i = 1; i < ASCII_CHARS; i++)
	{
		AsciiWeights *weights = &maker->ascii[i];
		Sample once;
		Sample twice;

		sample_make(maker, (char) i, 1, &once);
		sample_make(maker, (char) i, 2, &twice);
		if (once.primary > sizeof(weights->primary) ||
			twice.primary != 2 * once.primary ||
			!(same_tail(&once, &small) || same_tail(&once, &capital)))
			continue;
		memcpy(weights->primary, once.bytes, once.primary);
		weights->length = (uint8) once.primary;
		weights->capital = same_tail(&once, &capital);
	}
}

IcuKeyMaker *
icu_key_maker_create(pg_locale_t locale, MemoryContext context, MemoryContext scratch)
{
	IcuKeyMaker *maker = MemoryContextAllocZero(context, sizeof(IcuKeyMaker));

	maker->collator = locale->info.icu.ucol;
	maker->context = context;
	maker->scratch = scratch;
	if (icu_keys_are_trusted(locale))
	{
		maker->tails = MemoryContextAllocZero(context, sizeof(Tail) << TAIL_CACHE_BITS);
		weigh_ascii(maker);
	}
	return maker;
}

/*
 * Writes the primary weights, and returns their length, or 0 if a character is
 * not plain.  Sets a bit for each capital.
 */
static inline uint32
predict_primaries(const IcuKeyMaker *maker, const char *string, uint32 length,
				  uint8 *key, uint64 *capitals)
{
	uint32 at = 0;

	for (uint32 start = 0; start < length; start += 64)
	{
		uint32 end = Min(length, start + 64);
		uint64 bits = 0;

		for (uint32 i = start; i < end; i++)
		{
			const AsciiWeights *weights = &maker->ascii[(uint8) string[i]];

			if (unlikely(weights->length == 0))
				return 0;
			bits = 2 * bits + weights->capital;
			memcpy(key + at, weights->primary, sizeof(weights->primary));
			at += weights->length;
		}
		capitals[start / 64] = bits;
	}
	return at;
}

/* Replaces the predicted primary weights in "key" by ICU's whole key. */
static uint32
learn_tail(IcuKeyMaker *maker, const char *string, uint32 length, uint8 *key,
		   uint32 primary, const uint64 *capitals, Tail *tail)
{
	uint8 predicted[MAX_PLAIN_LENGTH * sizeof(maker->ascii[0].primary)];
	uint32 total;

	memcpy(predicted, key, primary);
	total = ask_icu(maker, string, length, key);
	if (total <= primary || key[primary] != LEVEL_SEPARATOR ||
		memcmp(key, predicted, primary) != 0)
		elog(ERROR, "ICU sort key of an ASCII string is not as predicted");
	if (total - primary <= sizeof(tail->bytes))
	{
		memcpy(tail->capitals, capitals, sizeof(tail->capitals));
		tail->characters = (uint8) length;
		tail->length = (uint8) (total - primary);
		memcpy(tail->bytes, key + primary, tail->length);
	}
	return total;
}

bool
icu_key_is_quick(const IcuKeyMaker *maker, const char *string, uint32 length)
{
	uint8 key[QUICK_LENGTH * sizeof(maker->ascii[0].primary)];
	uint64 capitals[2];

	return length <= QUICK_LENGTH &&
		   predict_primaries(maker, string, length, key, capitals) > 0;
}

uint32
icu_key_make(IcuKeyMaker *maker, const char *string, uint32 length, uint8 *key)
{
	const uint64 golden_ratio = UINT64CONST(0x9E3779B97F4A7C15);
	uint64 capitals[2] = {0, 0};
	uint32 primary = 0;
	uint64 hash;
	Tail *tail;

	if (length <= MAX_PLAIN_LENGTH)
		primary = predict_primaries(maker, string, length, key, capitals);
	if (primary == 0)
		return ask_icu(maker, string, length, key);

	hash = (capitals[0] * golden_ratio + capitals[1]) * golden_ratio + length;
	tail = &maker->tails[hash * golden_ratio >> (64 - TAIL_CACHE_BITS)];
	if (tail->characters != length || tail->capitals[0] != capitals[0] ||
		tail->capitals[1] != capitals[1])
		return learn_tail(maker, string, length, key, primary, capitals, tail);
	memcpy(key + primary, tail->bytes, sizeof(tail->bytes));
	return primary + tail->length;
}

#endif
