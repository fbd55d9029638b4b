/*
 * read.c
 *	  Reads a finished sort, a page at a time.
 *
 * Only the service knows how many rows fit a page.  So the reads that are sent
 * ahead say "go on from where the last one ended", and fill every slot that is not
 * held.  A jump lets those arrive, and then asks for a row by its number.
 *
 * A step back guesses where a page that holds the row might begin, and reads on
 * from there if it guessed too early.  With random access the page before the
 * latest is kept too, as a merge join often restores a mark just across the end.
 */
#include "postgres.h"

#include "client/client_private.h"

static bool
holds(const HeldPage *held, uint64 position)
{
	return position - held->first < held->rows;
}

static uint64
end_of(const HeldPage *held)
{
	return held->first + held->rows;
}

static bool
reads_are_due(const SortClient *client)
{
	return client->channel.sent != client->channel.answered;
}

static bool
has_free_slot(const Reader *reader)
{
	return reader->busy_slots != (1U << LANE_SLOTS) - 1;
}

static void
ask(SortClient *client, uint64 first, uint64 end)
{
	Reader *reader = &client->reader;
	uint32 slot = ffs((int) ~reader->busy_slots) - 1;

	channel_send(
		&client->channel,
		(Request){.type = REQUEST_READ, .slot = slot, .first = first, .end = end}, -1);
	reader->busy_slots |= 1U << slot;
	reader->asked[client->channel.sent % LANE_SLOTS] = slot;
}

static void
let_go(Reader *reader, HeldPage *held)
{
	if (held->rows > 0)
		reader->busy_slots &= ~(1U << held->slot);
	held->rows = 0;
}

/* The slot may hold anything, such as a page of the sort that had it before. */
static void
check_page(const SortClient *client, const SortPage *page, const Reply *reply,
		   uint64 first)
{
	uint32 rows = reply->read.rows;

	if (reply->read.first != first || rows > client->reader.rows - first ||
		page->kind != PAGE_ROWS || page->rows != rows ||
		page->bytes != reply->read.bytes || page->bytes > client->channel.page_bytes ||
		page->tail < sizeof(SortPage) || page->tail > page->bytes ||
		(page->bytes != page->tail && page->bytes - page->tail != rows))
		elog(ERROR, "the gpusort service sent a page that was not asked for");
}

/* Waits for the oldest read.  Its page has no rows if it began at its end. */
static HeldPage
receive_page(SortClient *client, uint64 first)
{
	Reader *reader = &client->reader;
	HeldPage held = {.first = first};
	Reply reply;

	client_await(client, WAIT_READ, &reply);
	held.slot = reader->asked[reply.sequence % LANE_SLOTS];
	held.page = channel_slot(&client->channel, held.slot);
	held.rows = reply.read.rows;
	if (held.rows > 0)
		check_page(client, held.page, &reply, first);
	else
		reader->busy_slots &= ~(1U << held.slot);
	return held;
}

static void
hold(Reader *reader, HeldPage held)
{
	if (held.rows == 0)
		return;
	let_go(reader, &reader->previous);
	reader->previous = reader->latest;
	reader->latest = held;
	if (!reader->random_access)
		let_go(reader, &reader->previous);
}

static void
read_from(SortClient *client, uint64 first, uint64 end)
{
	HeldPage held;

	ask(client, first, end);
	held = receive_page(client, first);
	if (held.rows == 0)
		elog(ERROR, "the gpusort service sent an empty page");
	hold(&client->reader, held);
}

static void
move_forward(SortClient *client, uint64 position, uint64 limit, uint64 end)
{
	Reader *reader = &client->reader;

	while (reads_are_due(client) && !holds(&reader->latest, position))
		hold(reader, receive_page(client, end_of(&reader->latest)));
	if (!holds(&reader->latest, position))
		read_from(client, position, end);
	while (end_of(&reader->latest) < limit && has_free_slot(reader))
		ask(client, READ_ONWARD, limit);
}

static void
move_back(SortClient *client, uint64 position, uint64 end)
{
	Reader *reader = &client->reader;
	uint64 rows_per_page = (uint64) reader->latest.rows * client->channel.page_bytes /
						   reader->latest.page->bytes;
	uint64 first = end_of(&reader->latest);

	while (reads_are_due(client))
	{
		HeldPage unwanted = receive_page(client, first);

		first = end_of(&unwanted);
		let_go(reader, &unwanted);
	}
	first = position - Min(position, rows_per_page * 3 / 4);
	do
	{
		read_from(client, first, end);
		first = end_of(&reader->latest);
	} while (first <= position);
}

const SortPage *
client_read(SortClient *client, uint64 position, uint64 limit, uint64 *first)
{
	Reader *reader = &client->reader;
	const HeldPage *held = &reader->latest;
	uint64 end = position < limit ? limit : reader->rows;

	if (holds(&reader->previous, position) && !holds(held, position))
		held = &reader->previous;
	else if (position >= reader->rows ||
			 (position < held->first && !reader->random_access))
		elog(ERROR, "cannot read row " UINT64_FORMAT " of the sort", position);
	else if (position < held->first)
		move_back(client, position, end);
	else if (position >= end_of(held))
		move_forward(client, position, Min(limit, reader->rows), end);
	*first = held->first;
	return held->page;
}
