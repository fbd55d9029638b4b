/*
 * fuzz_target.c
 *	  Plays a leader and its workers against the service's message handling.
 *
 * The input is a script.  Each step picks a client and what it does next, builds
 * a valid message or page for that, and may then damage it.  Valid steps take the
 * service into its deeper states, where the damage is most telling.
 *
 * The service must not crash, must sort rightly if no page was damaged, and must
 * have let go of all its memory and descriptors once the clients have hung up.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "service/connection.h"
#include "service/devices.h"
#include "service/notice.h"
#include "service/watchdog.h"

#define CLIENTS 3
#define MAX_STEPS 400
#define DESCRIPTORS_CHECKED 64

#define CHECK(condition) ((condition) ? (void) 0 : fail(#condition))

typedef struct Client
{
	Connection connection; /* the service's side */
	int socket;			   /* or -1 */
	char *slots;
	uint32_t page_bytes;
	uint32_t sequence;
	uint64_t space_wanted;
	bool has_file;
} Client;

FuzzCounts fuzz_counts;

static Client clients[CLIENTS];
static const uint8_t *script;
static size_t script_left;

static uint64_t sort_id;
static uint64_t rows_sent;
static bool with_texts;
static bool damaged;

static void
fail(const char *condition)
{
	fprintf(stderr, "the service misbehaved: %s\n", condition);
	abort();
}

static uint32_t
next_byte(void)
{
	if (script_left == 0)
		return 0;
	script_left--;
	return *script++;
}

/* Returns the length to send, which may be wrong too. */
static size_t
damage(void *memory, size_t bytes)
{
	if (next_byte() != 255)
		return bytes;
	damaged = true;
	do
	{
		uint32_t place = next_byte() | next_byte() << 8;

		/* Headers and the first entries are at the front, offsets at the back. */
		place %= bytes > 256 && place % 2 ? 256 : bytes;
		((uint8_t *) memory)[next_byte() % 4 ? place : bytes - 1 - place] = next_byte();
	} while (next_byte() > 127);
	return next_byte() > 223 ? next_byte() % bytes : bytes;
}

static void
hang_up(Client *client)
{
	if (client->slots != NULL)
		munmap(client->slots, (size_t) LANE_SLOTS * client->page_bytes);
	close(client->socket);
	if (client->connection.job != NULL)
	{
		while (connection_serve(&client->connection))
			continue;
		connection_end(&client->connection);
	}
	close(client->connection.socket);
	*client = (Client){.socket = -1};
}

static Hello
make_hello(bool is_leader)
{
	Hello hello = {GREETING, is_leader ? PURPOSE_OPEN : PURPOSE_ATTACH, sort_id};
	uint32_t choices = next_byte();

	if (!is_leader)
		return hello;
	rows_sent = 0;
	with_texts = choices & 1;
	hello.options = (SortOptions){
		.memory_limit = choices & 2 ? SORT_MIN_MEMORY : 0,
		.wish = choices & 4 ? WISH_CPU : WISH_ANY,
		.feeders = CLIENTS,
		.presorted = choices & 8,
		.run_rows = choices & 16 ? 100 : 0,
		.memory_rows = choices & 32 ? 300 : 0,
		.nlocales = with_texts,
		.locales = {"C"},
	};
	snprintf(hello.options.libc_version, sizeof(hello.options.libc_version), "%s",
			 libc_version());
	return hello;
}

static void
connect_client(Client *client)
{
	Hello hello = make_hello(client == clients);
	size_t length = damage(&hello, sizeof(hello));
	Reply reply;
	int sockets[2];

	CHECK(socketpair(AF_UNIX, WIRE_SOCKET_TYPE, 0, sockets) == 0);
	client->socket = sockets[0];
	client->connection.socket = sockets[1];
	wire_send(client->socket, &hello, length, -1);
	if (connection_greet(&client->connection, false) != GREETED_FOR_SORT)
	{
		hang_up(client);
		return;
	}
	CHECK(wire_receive(client->socket, &reply, sizeof(reply), NULL) == sizeof(reply));
	sort_id = reply.sort_id;
}

/* Rows are a number in both kinds of page, and sort by it. */
static void
build_values(SortPage *page, uint32_t rows, uint32_t seed)
{
	ValueFormat *format = (ValueFormat *) (page + 1);
	uint32_t *values = (uint32_t *) (format + 1);
	uint32_t tail = sizeof(SortPage) + sizeof(ValueFormat) + rows * sizeof(uint32_t);

	*format = (ValueFormat){VALUE_UNSIGNED, sizeof(uint32_t)};
	for (uint32_t i = 0; i < rows; i++)
		values[i] = (seed + i) * 2654435761U % 1000;
	*page = (SortPage){PAGE_VALUES, rows, tail, tail};
}

static void
build_entries(SortPage *page, uint32_t rows, uint32_t seed)
{
	uint32_t words = with_texts ? 5 : 2;
	uint32_t flags = with_texts ? ENTRY_HAS_TEXTS | ENTRY_INEXACT : 0;
	uint32_t tail = sizeof(SortPage) + rows * words * 8;

	*page = (SortPage){PAGE_ENTRIES, rows, tail, tail + rows * sizeof(uint32_t)};
	memset(page + 1, 0, tail - sizeof(SortPage));
	for (uint32_t i = 0; i < rows; i++)
	{
		uint32_t offset = sizeof(SortPage) + i * words * 8;
		uint32_t *entry = (uint32_t *) ((char *) page + offset);
		uint32_t value = (seed + i) * 2654435761U % 1000;

		((uint32_t *) page_offsets(page))[i] = offset;
		entry[0] = entry_make_head(1, sizeof(value), flags);
		entry[1] = __builtin_bswap32(value);
		entry[2] = value;
		if (!with_texts)
			continue;
		*(EntryTexts *) &entry[4] = (EntryTexts){24, 1};
		*(EntryText *) &entry[6] = (EntryText){.length = 3};
		snprintf((char *) &entry[8], 8, "%03u", value);
	}
}

static void
fill_slot(Client *client, uint32_t slot)
{
	SortPage *page = (SortPage *) (client->slots + (size_t) slot * client->page_bytes);
	uint32_t rows = 1 + next_byte() * 2;

	(with_texts || sort_id % 2 ? build_entries : build_values)(page, rows, next_byte());
	damage(page, page->bytes);
	rows_sent += page->rows;
}

/* Mostly what a real client would send next. */
static RequestType
choose_request(const Client *client)
{
	uint32_t choice = next_byte();

	if (choice >= 252)
		/* NOLINTNEXTLINE(*EnumCastOutOfRange): invalid on purpose */
		return next_byte() % (REQUEST_GRANT + 2);
	if (client->space_wanted != 0 && choice < 230)
		return REQUEST_GRANT;
	if (client->connection.stage == STAGE_GREETED)
		return REQUEST_JOIN;
	if (client->connection.stage == STAGE_READING)
		return REQUEST_READ;
	if (client != clients)
		return choice < 128 ? REQUEST_ADD : REQUEST_LEAVE;
	return choice < 200 ? REQUEST_ADD : REQUEST_FINISH;
}

static void
send_request(Client *client)
{
	Request request = {
		choose_request(client), client->sequence + 1, client->sequence % LANE_SLOTS,
		next_byte() % 2,		READ_ONWARD,		  rows_sent};
	int fd = -1;

	if (request.type == REQUEST_ADD && client->slots != NULL)
		fill_slot(client, request.slot);
	if (request.type == REQUEST_READ && request.flag)
		request.first = rows_sent * next_byte() / 250;
	if (request.type == REQUEST_GRANT)
	{
		request.end = client->space_wanted;
		if (!client->has_file)
			fd = memfd_create("runs", 0);
		client->has_file = true;
		client->space_wanted = 0;
	}
	else
		client->sequence++;
	wire_send(client->socket, &request, damage(&request, sizeof(request)), fd);
	if (fd >= 0)
		close(fd);
}

static void
check_page(const Client *client, const Reply *reply)
{
	uint32_t slot = (reply->sequence - 1) % LANE_SLOTS;
	const SortPage *page =
		(SortPage *) (client->slots + (size_t) slot * client->page_bytes);
	const uint32_t *rows = (const uint32_t *) (page + 1);

	CHECK(reply->read.bytes <= client->page_bytes);
	fuzz_counts.pages_read++;
	if (damaged)
		return;
	CHECK(page->tail == sizeof(SortPage) + reply->read.rows * sizeof(uint32_t));
	for (uint32_t i = 1; i < page->rows; i++)
		CHECK(rows[i - 1] <= rows[i]);
	fuzz_counts.pages_checked++;
}

static void
take_replies(Client *client, bool was_reading)
{
	Reply reply;
	int fd;

	while (wire_receive(client->socket, &reply, sizeof(reply), &fd) > 0)
	{
		CHECK(reply.status <= REPLY_DEVICE_ERROR);
		fuzz_counts.replies[reply.status]++;
		if (reply.status == REPLY_NEEDS_SPACE)
			client->space_wanted = reply.file_size;
		else if (reply.status == REPLY_OK && was_reading && reply.read.rows > 0)
			check_page(client, &reply);
		if (fd < 0)
			continue;
		client->page_bytes = reply.joined.page_bytes;
		client->slots = mmap(NULL, (size_t) LANE_SLOTS * client->page_bytes,
							 PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		CHECK(client->slots != MAP_FAILED);
		close(fd);
	}
}

static void
step(void)
{
	uint32_t choice = next_byte();
	Client *client = &clients[choice < 240 ? 0 : 1 + choice % (CLIENTS - 1)];
	bool was_reading;

	/* The leader cannot finish until its workers have left. */
	for (int i = 1; i < CLIENTS && choice < 200; i++)
		if (clients[i].socket >= 0)
			client = &clients[i];
	if (client->socket < 0)
	{
		connect_client(client);
		return;
	}
	was_reading = client->connection.stage == STAGE_READING;
	send_request(client);
	if (!connection_serve(&client->connection))
	{
		hang_up(client);
		return;
	}
	take_replies(client, was_reading);
	if (next_byte() > (client->connection.job->failed ? 50 : 250) ||
		client->connection.stage == STAGE_LEFT)
		hang_up(client);
}

static int
count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS_CHECKED; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void
start_service(void)
{
	static Report report;
	Settings settings = {GREETING, 16 << 20, 8 << 20, 1000, 1000};
	int supervisor[2];

	CHECK(socketpair(AF_UNIX, WIRE_SOCKET_TYPE, 0, supervisor) == 0);
	dup2(supervisor[0], SUPERVISOR_SOCKET);
	watchdog_start(1);
	devices_start(&settings);
	do
	{
		report.gpus_starting = 0;
		devices_report(&report);
	} while (report.gpus_starting > 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int descriptors;

	pthread_once(&once, start_service);
	descriptors = count_descriptors();
	script = data;
	script_left = size;
	damaged = false;
	for (int i = 0; i < CLIENTS; i++)
		clients[i].socket = -1;

	for (int i = 0; i < MAX_STEPS && script_left > 0; i++)
		step();

	for (int i = 0; i < CLIENTS; i++)
		if (clients[i].socket >= 0)
			hang_up(&clients[i]);
	lanes_give_back();
	CHECK(!jobs_exist());
	CHECK(budget_used(&host_budget) == 0);
	CHECK(count_descriptors() == descriptors);
	return 0;
}
