/*
 * libc_key.c
 *	  Approximate sort keys for libc collations.
 *
 * strxfrm() is slow, and its keys are long and do not always order as strcoll()
 * does.  Since the service checks the order anyway, a key need only be nearly
 * right, and the same for the same string in every process.  So strxfrm() is
 * asked once about each character, and a key imitates the four levels at which
 * glibc compares:
 *
 *	 letters	  the first-level weights, and 0
 *	 accents	  the place and weight of each, and 0; an earlier one sorts later
 *	 case		  a bit for each letter
 *	 punctuation  the place and rank of each character that has no first-level
 *				  weight, and then the place of the string's end
 *	 a hash		  if the rest may fit other strings too, so that the rows of each
 *				  stay together; the byte before it says whether there is one
 *
 * The weights of the ASCII characters are replaced by even one-byte codes.  Any
 * other weight is written out, after the odd code of the gap that it falls in.
 * Contractions and rules that depend on context are missed, and left to repair.
 *
 * Some locales order by code point.  There the bytes serve as the letters.
 */
#include "postgres.h"

#include <locale.h>

#include "common/hashfn.h"
#include "mb/pg_wchar.h"

#include "keys/collation.h"
#include "keys/column.h"

/* A key depends on no more of a string than the service is sure to be sent. */
#define MAX_STRING_BYTES 1024
#define MAX_LETTER_BYTES 200
#define MAX_ACCENTS 8
#define MAX_MARKS 16
#define HASH_BYTES 2

#define ASCII_CHARS 127 /* NUL aside */
#define TRANSFORM_BYTES 64
#define LEVEL_SEPARATOR "\1"
#define CHAR_CACHE_BITS 11
#define FIRST_MARK 2
#define OTHER_MARK 0xFF

/* What strxfrm() makes of one character. */
typedef struct Transform
{
	char bytes[TRANSFORM_BYTES];
	uint8 character; /* if it is ASCII */
} Transform;

typedef struct AsciiWeights
{
	uint8 code;
	uint8 letters;	/* 0 or 1 */
	int8 late_case; /* all ones or zero */
	uint8 mark;
} AsciiWeights;

typedef struct CharWeights
{
	uint32 character; /* its bytes; 0 in an unused place of the cache */
	uint8 letters[9];
	uint8 nletters;
	uint8 accent; /* 0 for none */
	int8 late_case;
} CharWeights;

struct LibcKeyMaker
{
	locale_t locale;
	MemoryContextCallback cleanup;
	MemoryContext context;
	bool bytewise;
	int encoding;
	uint8 no_accent;  /* the second-level weight of a plain letter */
	uint8 early_case; /* the third-level weight of the case that comes first */
	AsciiWeights ascii[ASCII_CHARS + 1];
	CharWeights *cache; /* made at the first other character */
	int nanchors;
	Transform anchors[ASCII_CHARS]; /* the ASCII first-level weights, in order */
};

/* A place among the letters, and what stands there. */
typedef struct Placed
{
	uint8 place;
	uint8 weight;
} Placed;

StaticAssertDecl(MAX_LETTER_BYTES + sizeof(CharWeights) + 2 + sizeof(uint64) +
						 (MAX_ACCENTS + MAX_MARKS + 1) * sizeof(Placed) + HASH_BYTES <=
					 LIBC_KEY_BYTES,
				 "a key must fit its buffer");

static void
transform(const LibcKeyMaker *maker, const char *string, Transform *result)
{
	if (strxfrm_l(result->bytes, string, TRANSFORM_BYTES, maker->locale) >=
		TRANSFORM_BYTES)
		result->bytes[0] = '\0';
}

/* The first weight of a level other than "skip", or 0.  Levels count from 1. */
static uint8
first_weight(const Transform *transformed, int level, uint8 skip)
{
	for (const char *byte = transformed->bytes; *byte != '\0' && level > 0; byte++)
	{
		if (*byte == LEVEL_SEPARATOR[0])
			level--;
		else if (level == 1 && (uint8) *byte != skip)
			return (uint8) *byte;
	}
	return 0;
}

static int8
late_case(const LibcKeyMaker *maker, const Transform *transformed)
{
	return first_weight(transformed, 3, 0) > maker->early_case ? -1 : 0;
}

static void
keep_first_level(Transform *transformed)
{
	transformed->bytes[strcspn(transformed->bytes, LEVEL_SEPARATOR)] = '\0';
}

static int
compare_transforms(const void *a, const void *b)
{
	return strcmp(((const Transform *) a)->bytes, ((const Transform *) b)->bytes);
}

static void
weigh_ascii(LibcKeyMaker *maker)
{
	Transform *all = maker->anchors;

	for (int i = 0; i < ASCII_CHARS; i++)
	{
		char string[2] = {(char) (i + 1)};

		transform(maker, string, &all[i]);
		all[i].character = (uint8) (i + 1);
	}
	maker->no_accent = first_weight(&all['a' - 1], 2, 0);
	maker->early_case =
		Min(first_weight(&all['a' - 1], 3, 0), first_weight(&all['A' - 1], 3, 0));
	qsort(all, ASCII_CHARS, sizeof(Transform), compare_transforms);

	/* The anchors overwrite the part of the array that has been read. */
	for (int i = 0; i < ASCII_CHARS; i++)
	{
		Transform next = all[i];
		AsciiWeights *weights = &maker->ascii[next.character];
		int8 late = late_case(maker, &next);

		keep_first_level(&next);
		if (next.bytes[0] == '\0')
		{
			weights->mark = (uint8) (FIRST_MARK + i);
			continue;
		}
		if (maker->nanchors == 0 ||
			compare_transforms(&all[maker->nanchors - 1], &next) != 0)
			all[maker->nanchors++] = next;
		*weights = (AsciiWeights){(uint8) (2 * maker->nanchors), 1, late};
	}
}

/* Turns first-level weights into letters, as far as there is room. */
static void
spell_letters(const LibcKeyMaker *maker, const char *weights, CharWeights *result)
{
	bool in_gap = false;

	while (*weights != '\0' && result->nletters < sizeof(result->letters))
	{
		int below = maker->nanchors;
		const char *anchor;

		if (in_gap)
		{
			result->letters[result->nletters++] = (uint8) *weights++;
			continue;
		}
		while (below > 0 && strcmp(maker->anchors[below - 1].bytes, weights) > 0)
			below--;
		anchor = below > 0 ? maker->anchors[below - 1].bytes : NULL;
		if (anchor != NULL && strncmp(anchor, weights, strlen(anchor)) == 0)
			weights += strlen(anchor);
		else
			in_gap = true;
		result->letters[result->nletters++] = (uint8) (2 * below + in_gap);
	}
}

/* Consumes a character that is not ASCII, or what the string has left of one. */
static const CharWeights *
weigh_other(LibcKeyMaker *maker, const uint8 **next, const uint8 *end)
{
	int length = pg_encoding_mblen(maker->encoding, (const char *) *next);
	uint32 character = 0;
	CharWeights *weights;

	for (int i = 0; i < length && *next < end; i++)
		character |= (uint32) * (*next)++ << (8 * i);
	if (maker->cache == NULL)
		maker->cache = MemoryContextAllocZero(maker->context, sizeof(CharWeights)
																  << CHAR_CACHE_BITS);
	weights = &maker->cache[murmurhash32(character) >> (32 - CHAR_CACHE_BITS)];
	if (weights->character != character)
	{
		char string[sizeof(character) + 1] = "";
		Transform transformed;

		memcpy(string, &character, sizeof(character));
		transform(maker, string, &transformed);
		*weights = (CharWeights){
			.character = character,
			.accent = first_weight(&transformed, 2, maker->no_accent),
			.late_case = late_case(maker, &transformed),
		};
		keep_first_level(&transformed);
		spell_letters(maker, transformed.bytes, weights);
	}
	return weights;
}

static void
free_locale(void *locale)
{
	freelocale(locale);
}

static bool
orders_by_code_point(const LibcKeyMaker *maker, const char *name)
{
	const char *probe = "aB -";
	Transform transformed;

	transform(maker, probe, &transformed);
	return strncmp(name, "C.", 2) == 0 || strcmp(transformed.bytes, probe) == 0;
}

LibcKeyMaker *
libc_key_maker_create(const char *name, MemoryContext context)
{
	LibcKeyMaker *maker = MemoryContextAllocZero(context, sizeof(LibcKeyMaker));

	maker->context = context;
	maker->locale = newlocale(LC_COLLATE_MASK, name, (locale_t) 0);
	if (maker->locale == (locale_t) 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("could not create locale \"%s\": %m", name)));
	maker->cleanup = (MemoryContextCallback){free_locale, maker->locale};
	MemoryContextRegisterResetCallback(context, &maker->cleanup);

	/* An SQL_ASCII database may have any locale, which then defines the characters. */
	maker->encoding = GetDatabaseEncoding();
	if (maker->encoding == PG_SQL_ASCII)
	{
		int encoding = pg_get_encoding_from_locale(name, false);

		if (PG_VALID_BE_ENCODING(encoding))
			maker->encoding = encoding;
	}
	maker->bytewise = orders_by_code_point(maker, name);
	if (!maker->bytewise)
		weigh_ascii(maker);
	return maker;
}

static inline uint32
append_placed(uint8 *key, uint32 at, const Placed *list, uint32 count)
{
	for (uint32 i = 0; i < count; i++, at += sizeof(Placed))
		memcpy(key + at, &list[i], sizeof(Placed));
	return at;
}

/*
 * Writes all but the hash, and ends with whether one is needed.  ASCII characters
 * cause no branch.
 */
static inline uint32
make_levels(LibcKeyMaker *maker, const uint8 *next, const uint8 *end, uint8 *key)
{
	Placed accents[MAX_ACCENTS];
	Placed marks[MAX_STRING_BYTES];
	uint32 naccents = 0;
	uint32 nmarks = 0;
	uint32 letters = 0;
	uint64 case_bit = UINT64CONST(1) << 63;
	uint64 cases = 0;
	bool ambiguous = false;
	uint32 at;

	while (next < end && letters < MAX_LETTER_BYTES)
	{
		if (likely(!IS_HIGHBIT_SET(*next)))
		{
			AsciiWeights ascii = maker->ascii[*next++];

			key[letters] = ascii.code;
			marks[nmarks] = (Placed){(uint8) letters, ascii.mark};
			cases |= case_bit & (uint64) (int64) ascii.late_case;
			case_bit >>= ascii.letters;
			letters += ascii.letters;
			nmarks += 1 - ascii.letters;
		}
		else
		{
			const uint8 *rest = next;
			const CharWeights *other = weigh_other(maker, &rest, end);

			next = rest;
			ambiguous = true;
			memcpy(key + letters, other->letters, sizeof(other->letters));
			cases |= case_bit & (uint64) (int64) other->late_case;
			case_bit >>= other->nletters;
			letters += other->nletters;
			if (other->accent != 0 && naccents < MAX_ACCENTS)
				accents[naccents++] = (Placed){(uint8) ~letters, other->accent};
			else if (other->nletters == 0)
				marks[nmarks++] = (Placed){(uint8) letters, OTHER_MARK};
		}
	}

	key[letters] = 0;
	at = append_placed(key, letters + 1, accents, naccents);
	key[at++] = 0;
	cases = pg_hton64(cases);
	memcpy(key + at, &cases, sizeof(cases));
	at += Min((letters + 7) / 8, sizeof(cases));
	at = append_placed(key, at, marks, Min(nmarks, MAX_MARKS));
	ambiguous |= case_bit == 0 || nmarks > MAX_MARKS;
	return append_placed(key, at, &(Placed){(uint8) letters, ambiguous}, 1);
}

uint32
libc_key_make(LibcKeyMaker *maker, const char *string, uint32 length, uint8 *key)
{
	const uint8 *bytes = (const uint8 *) string;
	uint32 hash;
	uint32 at;

	length = Min(length, MAX_STRING_BYTES);
	if (maker->bytewise)
	{
		at = Min(length, MAX_LETTER_BYTES);
		copy_bytes(key, bytes, at, 0);
		key[at++] = 0;
		if (length < MAX_LETTER_BYTES)
			return at;
	}
	else
	{
		at = make_levels(maker, bytes, bytes + length, key);
		if (key[at - 1] == 0)
			return at;
	}

	hash = hash_bytes(bytes, (int) length);
	memcpy(key + at, &hash, HASH_BYTES);
	return at + HASH_BYTES;
}
