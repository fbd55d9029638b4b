/*
 * pool.c
 *	  The sockets, and the threads that serve them.
 *
 * The pool's threads all wait on one epoll set, in which each socket is one-shot.
 * So a request costs one wake-up, and a connection has one thread at a time.
 *
 * The main thread has a set of its own.  It accepts and greets, and then watches
 * the same sockets for hang-ups alone, so that a cancel stops a sort even while
 * every thread is at work.  It knows clients by number, as the pool may have freed
 * one by the time that its event is looked at.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "engine/parallel.h"
#include "service/connection.h"
#include "service/devices.h"
#include "service/notice.h"
#include "service/pool.h"
#include "service/process.h"
#include "service/watchdog.h"

#define EVENTS_AT_ONCE 64

/* In the main thread's set; the numbers of clients follow. */
enum
{
	EVENT_SUPERVISOR,
	EVENT_LISTENER,
};

typedef struct Client
{
	LIST_ENTRY(Client) link;
	uint64_t number;
	pthread_mutex_t turn; /* hands the connection from one thread to the next */
	Connection connection;
} Client;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, Client) clients;

static int listener;
static int main_set;
static int pool_set;
static int chore_bell;
static atomic_uint chores;
static atomic_int unfinished; /* clients being served, and calls to chores */

static bool
watch_fd(int set, int operation, int fd, uint32_t events, epoll_data_t data)
{
	struct epoll_event event = {events, data};

	return epoll_ctl(set, operation, fd, &event) == 0;
}

static bool
await_request(int operation, int fd, Client *client)
{
	return watch_fd(pool_set, operation, fd, EPOLLIN | EPOLLONESHOT,
					(epoll_data_t){.ptr = client});
}

static void
drop(Client *client)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(client, link);
	pthread_mutex_unlock(&lock);
	close(client->connection.socket);
	if (client->connection.job != NULL)
	{
		connection_end(&client->connection);
		unfinished--;
	}
	pthread_mutex_destroy(&client->turn);
	free(client);
}

static void
serve(Client *client)
{
	bool connected;

	pthread_mutex_lock(&client->turn);
	connected = connection_serve(&client->connection);
	if (connected && !await_request(EPOLL_CTL_MOD, client->connection.socket, client))
		notice_fatal("wait for a client");
	pthread_mutex_unlock(&client->turn);
	if (!connected)
		drop(client);
}

static void
do_chores(void)
{
	eventfd_t calls = 0;
	unsigned due;

	eventfd_read(chore_bell, &calls);
	due = atomic_exchange(&chores, 0);
	watch_begin(0);
	if (due & CHORE_APPLY_SETTINGS)
		devices_apply();
	if (due & CHORE_GIVE_BACK)
		devices_give_back();
	watch_end();
	unfinished -= (int) calls;
	if (!await_request(EPOLL_CTL_MOD, chore_bell, NULL))
		notice_fatal("wait for chores");
}

static void *
work(void *unused)
{
	for (;;)
	{
		struct epoll_event event;

		if (epoll_wait(pool_set, &event, 1, -1) != 1)
			continue;
		if (event.data.ptr != NULL)
			serve(event.data.ptr);
		else
			do_chores();
	}
	return unused;
}

void
pool_order(Chore chore)
{
	unfinished++;
	chores |= chore;
	eventfd_write(chore_bell, 1);
}

bool
pool_is_busy(void)
{
	return unfinished > 0;
}

static void
greet(Client *client, bool pausing)
{
	int socket = client->connection.socket;
	Greeted greeted;

	pthread_mutex_lock(&client->turn);
	greeted = connection_greet(&client->connection, pausing);
	if (greeted != GREETED_AND_DONE &&
		!watch_fd(main_set, EPOLL_CTL_MOD, socket,
				  EPOLLONESHOT | (greeted == GREETED_NOT_YET ? EPOLLIN : EPOLLRDHUP),
				  (epoll_data_t){.u64 = client->number}))
		notice_fatal("watch a client");
	if (greeted == GREETED_FOR_SORT)
	{
		unfinished++;
		if (!await_request(EPOLL_CTL_ADD, socket, client))
			notice_fatal("wait for a client");
	}
	pthread_mutex_unlock(&client->turn);
	if (greeted == GREETED_AND_DONE)
		drop(client);
}

/* Without descriptors to spare, clients stay in the backlog or give up. */
static void
accept_clients(void)
{
	static uint64_t last_number = EVENT_LISTENER;
	int socket;

	while ((socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
	{
		Client *client = calloc(1, sizeof(Client));

		if (client == NULL ||
			!watch_fd(main_set, EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLONESHOT,
					  (epoll_data_t){.u64 = ++last_number}))
		{
			close(socket);
			free(client);
			continue;
		}
		client->number = last_number;
		client->connection.socket = socket;
		pthread_mutex_init(&client->turn, NULL);
		pthread_mutex_lock(&lock);
		LIST_INSERT_HEAD(&clients, client, link);
		pthread_mutex_unlock(&lock);
	}
}

static void
attend_client(uint64_t number, bool pausing)
{
	Client *client;
	bool is_new;

	pthread_mutex_lock(&lock);
	client = LIST_FIRST(&clients);
	while (client != NULL && client->number != number)
		client = LIST_NEXT(client, link);
	is_new = client != NULL && client->connection.job == NULL;
	if (client != NULL && !is_new)
		connection_hung_up(&client->connection);
	pthread_mutex_unlock(&lock);
	if (is_new)
		greet(client, pausing);
}

bool
pool_attend(int timeout_ms, bool pausing)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(main_set, events, EVENTS_AT_ONCE, timeout_ms);
	bool supervisor = false;

	for (int i = 0; i < count; i++)
	{
		uint64_t number = events[i].data.u64;

		supervisor |= number == EVENT_SUPERVISOR;
		if (number > EVENT_LISTENER)
			attend_client(number, pausing);
		else
			accept_clients();
	}
	return supervisor;
}

/* The supervisor has removed any earlier socket. */
static void
start_listening(void)
{
	struct sockaddr_un address = WIRE_ADDRESS;

	listener = socket(AF_UNIX, WIRE_SOCKET_TYPE, 0);
	if (listener < 0 ||
		bind(listener, (struct sockaddr *) &address, sizeof(address)) != 0 ||
		listen(listener, SOMAXCONN) != 0 ||
		!watch_fd(main_set, EPOLL_CTL_ADD, listener, EPOLLIN | EPOLLET,
				  (epoll_data_t){.u64 = EVENT_LISTENER}))
		notice_fatal("listen on \"" SERVICE_SOCKET "\"");
}

void
pool_start(void)
{
	int threads = 2 * parallel_cores() + 2;

	main_set = epoll_create1(EPOLL_CLOEXEC);
	pool_set = epoll_create1(EPOLL_CLOEXEC);
	chore_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!await_request(EPOLL_CTL_ADD, chore_bell, NULL) ||
		!watch_fd(main_set, EPOLL_CTL_ADD, SUPERVISOR_SOCKET, EPOLLIN,
				  (epoll_data_t){.u64 = EVENT_SUPERVISOR}))
		notice_fatal("set up its event queues");

	max_merges = threads / 2;
	watchdog_start(threads);
	for (int i = 0; i < threads; i++)
		process_start_thread(work);
	start_listening();
}
