/*
 * shapes.c
 *	  Generates tables with keys of many shapes.
 */
#include "table.h"

/* Fills the bytes with zeros and then the number, or as much of it as fits. */
static void
put_number(uint8_t *key, uint32_t bytes, uint64_t number)
{
	for (; bytes > 0; number >>= 8)
		key[--bytes] = (uint8_t) number;
}

/* The same seed gives the same bytes. */
static void
put_noise(uint8_t *key, uint32_t bytes, uint64_t seed)
{
	for (uint32_t i = 0; i < bytes; i += 8)
	{
		seed = scramble(seed);
		memcpy(key + i, &seed, bytes - i < 8 ? bytes - i : 8);
	}
}

static uint32_t
put_text(uint8_t *key, uint32_t bytes)
{
	uint32_t length = random_between(0, random_between(0, bytes - 1));

	for (uint32_t i = 0; i < length; i++)
		key[i] = (uint8_t) "aaaaab\xC3"[random_between(0, 6)];
	key[length] = 0;
	return length + 1;
}

static uint32_t
put_path(uint8_t *key, uint32_t bytes)
{
	uint64_t choices = 0;
	uint32_t length = 0;

	while (length < bytes - 1 && random_between(0, 15) > 0)
	{
		choices = scramble(choices + random_between(0, random_between(0, 3)));
		for (uint64_t i = choices % 24 + 1; i > 0 && length < bytes - 1; i--)
			key[length++] = (uint8_t) ('a' + (choices >> 2 * i) % 26);
	}
	key[length] = 0;
	return length + 1;
}

/* Strides through the table, so that each group's rows lie far apart. */
static void
put_group(uint8_t *key, uint32_t bytes, const Shape *shape, uint32_t row)
{
	uint32_t groups = (shape->rows + shape->group_rows - 1) / shape->group_rows;
	uint32_t shared = bytes < 12 ? bytes : 12;

	put_noise(key, shared, row % groups);
	put_number(key + shared, bytes - shared,
			   random_word() % (2 * (uint64_t) shape->group_rows));
}

static void
put_stair(uint8_t *key, uint32_t bytes)
{
	uint32_t shared = random_between(0, bytes + bytes / 8);

	memset(key, 0x55, bytes);
	if (shared < bytes)
		put_noise(key + shared, bytes - shared, random_word());
}

/* Returns the length. */
static uint32_t
put_key(uint8_t *key, uint32_t bytes, const Shape *shape, uint32_t row)
{
	switch (shape->keys)
	{
		case KEYS_RANDOM:
			put_noise(key, bytes, random_word());
			break;
		case KEYS_EQUAL:
			put_noise(key, bytes, 0);
			break;
		case KEYS_SORTED:
			put_number(key, bytes, row);
			break;
		case KEYS_REVERSED:
			put_number(key, bytes, ~(uint64_t) row);
			break;
		case KEYS_REVERSED_TIES:
			put_number(key, bytes, ~(uint64_t) (row / 3));
			break;
		case KEYS_NEARLY_SORTED:
			put_number(key, bytes,
					   random_between(0, 999) > 0 ? row : random_between(0, row));
			break;
		case KEYS_FEW:
			put_noise(key, bytes, random_between(1, 3));
			break;
		case KEYS_SKEWED:
			put_number(key, bytes, random_word() >> random_between(0, 63));
			break;
		case KEYS_SPARSE:
			for (uint32_t i = 0; i < bytes; i++)
				key[i] = (uint8_t) ((random_between(0, 15) == 0) << i % 8);
			break;
		case KEYS_TEXT:
			return put_text(key, bytes);
		case KEYS_PATHS:
			return put_path(key, bytes);
		case KEYS_GROUPS:
			put_group(key, bytes, shape, row);
			break;
		default:
			put_stair(key, bytes);
			break;
	}
	return bytes;
}

static uint64_t
hash_key(const uint8_t *key, uint32_t bytes)
{
	uint64_t hash = bytes;

	for (uint32_t i = 0; i < bytes; i++)
		hash = hash * 1000003 + key[i];
	return scramble(hash);
}

Table
table_generate(Shape shape)
{
	uint8_t key[ENTRY_MAX_KEY_BYTES];
	Table table = {0};

	shape.key_bytes = shape.key_bytes ? shape.key_bytes : 8;
	shape.group_rows = shape.group_rows ? shape.group_rows : 50;
	describe("%u rows, keys of kind %d with %u + %u bytes, groups of %u, %u%% inexact, "
			 "rows up to %u bytes",
			 shape.rows, shape.keys, shape.prefix_bytes, shape.key_bytes,
			 shape.group_rows, shape.inexact_percent, shape.max_row_bytes);
	CHECK(shape.prefix_bytes + shape.key_bytes <= sizeof(key));
	put_noise(key, shape.prefix_bytes, random_word());

	for (uint32_t row = 0; row < shape.rows; row++)
	{
		uint32_t bytes = shape.prefix_bytes + put_key(key + shape.prefix_bytes,
													  shape.key_bytes, &shape, row);
		uint64_t hash = hash_key(key, bytes);
		uint64_t id = shape.ties_alike ? hash : row;
		uint64_t row_bytes =
			shape.max_row_bytes ? scramble(id) % (shape.max_row_bytes + 1) : 4;

		table_add(&table, key, bytes, hash % 100 < shape.inexact_percent,
				  (uint32_t) row_bytes, id, NULL);
	}
	return table;
}

Shape
random_shape(uint32_t rows)
{
	Shape shape = {.rows = rows};

	shape.keys = (Keys) random_between(0, KEYS_KINDS - 1);
	shape.prefix_bytes = random_between(0, 1) ? random_between(0, 40) : 0;
	shape.key_bytes = random_between(1, random_between(0, 3) ? 24 : 200);
	shape.group_rows = random_between(1, random_between(0, 1) ? 70 : 5000);
	shape.max_row_bytes = random_between(0, 1) ? random_between(1, 150) : 0;
	shape.inexact_percent = random_between(0, 2) * random_between(0, 50);
	return shape;
}
