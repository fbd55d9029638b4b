/*
 * host_memory_units.c
 *	  Sets of numbered units of memory, for host_memory.c.
 */
#include <stdlib.h>

#include "engine/host_memory_units.h"

bool
units_create(UnitSet *set, size_t chunks)
{
	set->bits = calloc(chunks * CHUNK_UNITS / 64, sizeof(uint64_t));
	set->counts = calloc(chunks, sizeof(uint16_t));
	return set->bits != NULL && set->counts != NULL;
}

void
units_destroy(UnitSet *set)
{
	free(set->bits);
	free(set->counts);
}

size_t
units_assign(UnitSet *set, size_t first, size_t end, bool member)
{
	size_t total = 0;

	for (size_t unit = first; unit < end; unit += 64 - unit % 64)
	{
		uint64_t *word = &set->bits[unit / 64];
		uint64_t range =
			end - unit < 64 ? ((uint64_t) 1 << (end - unit)) - 1 : UINT64_MAX;
		uint64_t changes = range << unit % 64 & (member ? ~*word : *word);
		int changed = __builtin_popcountll(changes);

		*word ^= changes;
		set->counts[unit / CHUNK_UNITS] += member ? changed : -changed;
		total += (size_t) changed;
	}
	return total;
}

size_t
units_next(const UnitSet *set, size_t first, size_t end, bool member)
{
	size_t hopeless = member ? 0 : CHUNK_UNITS;
	size_t unit = first;

	while (unit < end)
	{
		uint64_t matches;

		if (set->counts[unit / CHUNK_UNITS] == hopeless)
		{
			unit += CHUNK_UNITS - unit % CHUNK_UNITS;
			continue;
		}
		matches = (member ? set->bits[unit / 64] : ~set->bits[unit / 64]) >> unit % 64;
		if (matches != 0)
		{
			unit += (size_t) __builtin_ctzll(matches);
			break;
		}
		unit += 64 - unit % 64;
	}
	return unit < end ? unit : end;
}

size_t
units_find(const UnitSet *set, size_t count, size_t end, bool member)
{
	size_t first = units_next(set, 0, end, member);

	while (count <= end - first)
	{
		size_t obstacle = units_next(set, first, first + count, !member);

		if (obstacle == first + count)
			return first;
		first = units_next(set, obstacle, end, member);
	}
	return end;
}
