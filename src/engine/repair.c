/*
 * repair.c
 *	  The true order of entries whose keys only approximate a libc collation.
 *
 * No key reproduces strcoll; not even strxfrm does.  So the device sorts by a
 * cheap approximation, and the result goes through a merge sort with the real
 * comparison, which skips halves that are in order already.  On clean input that
 * is just the check of each adjacent pair.  Misplaced rows are found and moved by
 * galloping, so a block of identical strings costs a logarithm of its size.
 * However bad the keys, the result is right, in O(n log n) comparisons.
 */
#include "engine/parallel.h"
#include "engine/repair.h"

#define CHUNK_ROWS 4096U
#define PREFETCH_ROWS 8U

/* One round of work: pieces of "width" rows. */
typedef struct Round
{
	Repair *repair;
	uint64_t width;
} Round;

bool
locales_open(Locales *locales, int count, const char *const *names)
{
	for (locales->count = 0; locales->count < count; locales->count++)
	{
		locale_t handle =
			newlocale(LC_COLLATE_MASK, names[locales->count], (locale_t) 0);

		if (handle == (locale_t) 0)
			return false;
		locales->handles[locales->count] = handle;
	}
	return true;
}

void
locales_close(Locales *locales)
{
	while (locales->count > 0)
		freelocale(locales->handles[--locales->count]);
}

static const char *
text_string(const EntryText *text)
{
	return (const char *) (text + 1);
}

static const EntryText *
text_next(const EntryText *text)
{
	return (const EntryText *) ((const char *) text + entry_text_bytes(text->length));
}

static bool
texts_are_valid(const Locales *locales, const Entry *entry)
{
	const EntryTexts *texts = entry_texts(entry);
	const EntryText *text;
	uint32_t key_start = 0;
	uint32_t left;

	if (texts == NULL)
		return true;
	text = (const EntryText *) (texts + 1);
	left = texts->bytes - (uint32_t) sizeof(EntryTexts);
	for (uint32_t i = 0; i < texts->count; i++, text = text_next(text))
	{
		if (left < sizeof(EntryText) || text->length >= left - sizeof(EntryText) ||
			text_string(text)[text->length] != '\0' || text->locale >= locales->count ||
			text->key_start < key_start ||
			text->key_start + ENTRY_HEAD_BYTES > entry_key_words(entry) * 8)
			return false;
		key_start = text->key_start;
		left -= entry_text_bytes(text->length);
	}
	return true;
}

bool
repair_page_is_valid(const Locales *locales, const SortPage *page)
{
	for (uint32_t i = 0; i < page->rows; i++)
	{
		if (!page_entry_is_valid(page, i) ||
			!texts_are_valid(locales, page_entry(page, i)))
			return false;
	}
	return true;
}

/* As in PostgreSQL, bytes decide between strings that collate alike. */
static int
text_compare(const Locales *locales, const EntryText *a, const EntryText *b)
{
	int bytewise = strcmp(text_string(a), text_string(b));
	int result;

	if (bytewise == 0)
		return 0;
	result = strcoll_l(text_string(a), text_string(b), locales->handles[a->locale]);
	if (result == 0)
		result = bytewise;
	return (result < 0) != (a->descending != 0) ? -1 : 1;
}

int
entry_compare(const Locales *locales, const Entry *a, const Entry *b)
{
	const EntryTexts *a_texts = entry_texts(a);
	const EntryTexts *b_texts = entry_texts(b);

	if (locales->count > 0 && a_texts != NULL && b_texts != NULL)
	{
		const EntryText *left = (const EntryText *) (a_texts + 1);
		const EntryText *right = (const EntryText *) (b_texts + 1);

		for (uint32_t i = 0; i < a_texts->count && i < b_texts->count; i++)
		{
			int result;

			/* A text counts only if all before it is the same. */
			if (left->key_start != right->key_start ||
				memcmp((const char *) a + ENTRY_HEAD_BYTES,
					   (const char *) b + ENTRY_HEAD_BYTES, left->key_start) != 0)
				break;
			result = text_compare(locales, left, right);
			if (result != 0)
				return result;
			left = text_next(left);
			right = text_next(right);
		}
	}
	return entry_compare_keys(a, b, 0);
}

static int
compare_rows(const Repair *repair, uint32_t a, uint32_t b)
{
	return entry_compare(repair->locales, index_entry(repair->pages, a),
						 index_entry(repair->pages, b));
}

/*
 * Counts the rows, from rows[0] on in steps of "step", whose comparison with the
 * pivot, times step, is below "bound".  The first is known to be one of them.
 */
static uint32_t
gallop(const Repair *repair, const uint32_t *rows, ptrdiff_t step, uint32_t count,
	   uint32_t pivot, int bound)
{
	uint32_t low = 1;
	uint32_t high = count;
	bool widening = true;

	while (low < high)
	{
		uint32_t probe =
			widening && low < high / 2 ? low * 2 - 1 : low + (high - low) / 2;

		if (compare_rows(repair, rows[probe * step], pivot) * step < bound)
			low = probe + 1;
		else
		{
			high = probe;
			widening = false;
		}
	}
	return low;
}

/* Merges [first, middle) and [middle, end), each of which is in order. */
static void
join(Repair *repair, uint32_t first, uint32_t middle, uint32_t end)
{
	uint32_t *rows = repair->indices;
	uint32_t *saved = rows + repair->rows;
	uint32_t right = middle;
	uint32_t left;
	uint32_t out;

	if (compare_rows(repair, rows[middle - 1], rows[middle]) <= 0)
		return;
	__atomic_store_n(&repair->changed, true, __ATOMIC_RELAXED);
	left =
		middle - gallop(repair, &rows[middle - 1], -1, middle - first, rows[middle], 0);
	memcpy(&saved[left], &rows[left], (middle - left) * sizeof(uint32_t));
	out = left;

	/* The sides take turns, and the row that ends one's turn begins the other's. */
	for (uint32_t turn = 1; left < middle; turn++)
	{
		uint32_t count = gallop(repair, &rows[right], 1, end - right, saved[left], 0);

		memmove(&rows[out], &rows[right], count * sizeof(uint32_t));
		out += count;
		right += count;
		count = right == end
					? middle - left
					: gallop(repair, &saved[left], 1, middle - left, rows[right], 1);
		memcpy(&rows[out], &saved[left], count * sizeof(uint32_t));
		out += count;
		left += count;
		if (turn % 256 == 0 && control_cancelled(repair->control))
			return;
	}
}

/*
 * The text lies behind the row, and only the head tells where.  Always inlined,
 * or GCC sees a function without effects and drops the call.
 */
[[gnu::always_inline]] static inline void
prefetch_ahead(const Repair *repair, uint32_t row, uint32_t end)
{
	if (end - row > 2 * PREFETCH_ROWS)
	{
		const uint32_t *ahead = &repair->indices[row + PREFETCH_ROWS];
		const Entry *entry = index_entry(repair->pages, ahead[0]);

		__builtin_prefetch(index_entry(repair->pages, ahead[PREFETCH_ROWS]));
		__builtin_prefetch((const char *) entry + entry_bytes_before_texts(entry));
		__builtin_prefetch((const char *) entry + entry_bytes_before_texts(entry) + 48);
	}
}

/* A merge sort that joins each pair of halves as soon as it has passed them. */
static void
sort_chunk(void *arg, uint32_t chunk)
{
	Repair *repair = arg;
	uint32_t first = chunk * CHUNK_ROWS;
	uint32_t count =
		repair->rows - first < CHUNK_ROWS ? repair->rows - first : CHUNK_ROWS;

	for (uint32_t done = 1; done <= count; done++)
	{
		uint32_t end = first + done;

		if (done % 256 == 1 && control_cancelled(repair->control))
			return;
		prefetch_ahead(repair, end, first + count);
		for (uint32_t width = 1; done % (2 * width) == 0; width *= 2)
			join(repair, end - 2 * width, end - width, end);
	}

	/* What is left is a sorted piece for each bit of the count. */
	for (uint32_t middle = count & (count - 1); middle > 0; middle &= middle - 1)
		join(repair, first + (middle & (middle - 1)), first + middle, first + count);
}

static void
join_pair(void *arg, uint32_t pair)
{
	const Round *round = arg;
	Repair *repair = round->repair;
	uint64_t first = round->width * 2 * pair;
	uint64_t middle = first + round->width;
	uint64_t end = middle + round->width;

	if (middle < repair->rows && !control_cancelled(repair->control))
		join(repair, (uint32_t) first, (uint32_t) middle,
			 end < repair->rows ? (uint32_t) end : repair->rows);
}

void
repair_run(Repair *repair, int threads)
{
	uint32_t pieces = (repair->rows + CHUNK_ROWS - 1) / CHUNK_ROWS;

	parallel_for(threads, pieces, sort_chunk, repair);
	for (Round round = {repair, CHUNK_ROWS}; pieces > 1; round.width *= 2)
	{
		pieces = (pieces + 1) / 2;
		parallel_for(threads, pieces, join_pair, &round);
	}
}
