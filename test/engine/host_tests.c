/*
 * host_tests.c
 *	  What lies below the CPU device: memory, threads, limits and words.
 */
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/cpu_limits.h"
#include "engine/cpu_word.h"
#include "engine/host_memory.h"
#include "engine/parallel.h"
#include "sort_check.h"

typedef struct Piece
{
	uint8_t *memory;
	size_t bytes;
	uint8_t mark;
} Piece;

typedef struct Tally
{
	uint32_t runs[100];
	bool nested;
} Tally;

typedef struct Meeting
{
	pthread_t caller;
	int arrived;
	bool signals_blocked;
} Meeting;

static Piece
piece_create(size_t bytes)
{
	Piece piece = {host_alloc(bytes), bytes, (uint8_t) random_between(1, 255)};

	CHECK(piece.memory != NULL && (uintptr_t) piece.memory % HOST_MEMORY_UNIT == 0);
	for (size_t i = 0; i < bytes; i += HOST_MEMORY_UNIT)
		piece.memory[i] = piece.mark;
	return piece;
}

static void
piece_free(Piece piece)
{
	for (size_t i = 0; i < piece.bytes; i += HOST_MEMORY_UNIT)
		CHECK_EQUAL(piece.memory[i], piece.mark);
	host_free(piece.memory, piece.bytes);
}

static void
check_arena_empty(void)
{
	host_memory_set_limit(UINT64_MAX);
	host_memory_trim(0);
	CHECK_EQUAL(host_memory_held(), 0);
}

static void
freed_memory_is_reused(void)
{
	Piece pieces[40];
	uint64_t held;

	for (size_t i = 0; i < lengthof(pieces); i++)
		pieces[i] = piece_create(MEGABYTE - 1);
	held = host_memory_held();
	for (size_t i = 0; i < lengthof(pieces); i++)
		piece_free(pieces[i]);
	piece_free(piece_create(lengthof(pieces) * MEGABYTE));
	CHECK_EQUAL(host_memory_held(), held);
	CHECK(host_alloc(SIZE_MAX) == NULL);
	check_arena_empty();
}

/* What the kernel says is in memory. */
static uint64_t
resident_bytes(void *start, size_t bytes)
{
	size_t page_bytes = (size_t) getpagesize();
	unsigned char *pages = allocate(bytes / page_bytes);
	uint64_t resident = 0;

	CHECK(mincore(start, bytes, pages) == 0);
	for (size_t i = 0; i < bytes / page_bytes; i++)
		resident += (pages[i] & 1) * page_bytes;
	free(pages);
	return resident;
}

/* The pieces that stay are spread over every huge page. */
static void
limit_holds_when_fragmented(void)
{
	Piece pieces[512];

	for (size_t i = 0; i < lengthof(pieces); i++)
		pieces[i] = piece_create(MEGABYTE / 16);
	for (size_t i = 0; i < lengthof(pieces); i++)
		if (i % 8 != 0)
			piece_free(pieces[i]);
	CHECK_EQUAL(resident_bytes(pieces[0].memory, 32 * MEGABYTE), 32 * MEGABYTE);

	host_memory_set_limit(6 * MEGABYTE);
	CHECK(host_memory_held() <= 6 * MEGABYTE);
	CHECK(resident_bytes(pieces[0].memory, 32 * MEGABYTE) <= 6 * MEGABYTE);

	pieces[1] = piece_create(MEGABYTE);
	CHECK(host_memory_held() <= 6 * MEGABYTE);
	CHECK(resident_bytes(pieces[0].memory, 64 * MEGABYTE) <= 6 * MEGABYTE);
	piece_free(pieces[1]);

	host_memory_trim(0);
	CHECK_EQUAL(host_memory_held(), 4 * MEGABYTE);
	for (size_t i = 0; i < lengthof(pieces); i += 8)
		piece_free(pieces[i]);
	check_arena_empty();
}

static void
churn(void *unused, int thread)
{
	Piece pieces[32] = {0};

	for (int i = 0; i < 1500; i++)
	{
		Piece *piece = &pieces[random_between(0, lengthof(pieces) - 1)];

		piece_free(*piece);
		*piece = piece_create(random_between(1, 1U << random_between(10, 22)));
		if (i % 200 == 0)
			host_memory_set_limit(random_between(0, 100) * MEGABYTE);
	}
	for (size_t i = 0; i < lengthof(pieces); i++)
		piece_free(pieces[i]);
}

static void
threads_never_share_memory(void)
{
	run_threads(4, churn, NULL);
	check_arena_empty();
}

/* A field of /proc/self/statm, in bytes. */
static uint64_t
process_size(int field)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[256];
	char *next = line;
	uint64_t pages = 0;

	CHECK(file != NULL && fgets(line, sizeof(line), file) != NULL);
	fclose(file);
	for (int i = 0; i <= field; i++)
		pages = strtoull(next, &next, 10);
	return pages * (uint64_t) getpagesize();
}

/* With 256 MB to spare, most of that can be had in small pieces, and then in one. */
static void
check_within_rlimit(int resource, int statm_field)
{
	struct rlimit saved;
	struct rlimit lowered;
	void *pieces[400];
	size_t count = 0;
	void *large;

	CHECK(getrlimit(resource, &saved) == 0);
	lowered =
		(struct rlimit){process_size(statm_field) + 256 * MEGABYTE, saved.rlim_max};
	CHECK(setrlimit(resource, &lowered) == 0);
	while (count < lengthof(pieces) && (pieces[count] = host_alloc(MEGABYTE)) != NULL)
		count++;
	for (size_t i = 0; i < count; i++)
		host_free(pieces[i], MEGABYTE);
	large = host_alloc(200 * MEGABYTE);
	CHECK(setrlimit(resource, &saved) == 0);

	CHECK(count >= 200 && count < lengthof(pieces) && large != NULL);
	host_free(large, 200 * MEGABYTE);
	check_arena_empty();
}

/* RLIMIT_DATA refuses the same calls as strict overcommit does. */
static void
system_limits(void)
{
	check_within_rlimit(RLIMIT_AS, 0);
	check_within_rlimit(RLIMIT_DATA, 5);
}

static void
count_task(void *arg, uint32_t task)
{
	Tally *tally = arg;
	Tally inner = {0};

	if (tally->nested)
		parallel_for(3, 5, count_task, &inner);
	tally->runs[task] += tally->nested ? inner.runs[task % 5] : 1;
}

static void
run_loops(void *unused, int thread)
{
	for (int i = 0; i < 500; i++)
	{
		Tally tally = {.nested = i % 4 == 0};
		uint32_t count = random_between(0, lengthof(tally.runs));

		parallel_for((int) random_between(0, 8), count, count_task, &tally);
		for (uint32_t task = 0; task < lengthof(tally.runs); task++)
			CHECK_EQUAL(tally.runs[task], task < count);
	}
}

static void
every_task_runs_once(void)
{
	run_threads(5, run_loops, NULL);
}

/* Neither of two tasks can end before the other has begun. */
static void
meet(void *arg, uint32_t task)
{
	Meeting *meeting = arg;
	sigset_t blocked;

	if (!pthread_equal(pthread_self(), meeting->caller))
	{
		pthread_sigmask(SIG_BLOCK, NULL, &blocked);
		meeting->signals_blocked = sigismember(&blocked, SIGTERM) == 1;
	}
	__atomic_fetch_add(&meeting->arrived, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&meeting->arrived, __ATOMIC_RELAXED) < 2)
		sched_yield();
}

static void
pool_helps_and_takes_no_signals(void)
{
	Meeting meeting = {pthread_self()};

	if (parallel_cores() < 2)
		skip("there is only one core");
	parallel_for(2, 2, meet, &meeting);
	CHECK(meeting.signals_blocked);
}

/* Which of the two ways a sort takes depends on the CPU, so compare them here. */
static void
words_are_the_same_either_way(void)
{
	Table table = table_generate((Shape){KEYS_PATHS, WORD_BATCH_ROWS, .key_bytes = 60});

	for (int round = 0; round < 1000; round++)
	{
		uint64_t varying[ENTRY_MAX_KEY_WORDS] = {random_word() >>
												 random_between(32, 63)};
		Record records[2][WORD_BATCH_ROWS] = {0};
		WordMaker maker;

		for (uint32_t i = random_between(0, 3); i > 0; i--)
			varying[random_between(1, 9)] =
				round % 5 ? random_word() >> round % 64 : UINT64_MAX;
		word_maker_init(&maker, varying);
		words_make(&maker, (const Entry *const *) table.entries, table.rows,
				   records[0]);
		maker.parts = 0;
		words_make(&maker, (const Entry *const *) table.entries, table.rows,
				   records[1]);
		CHECK(memcmp(records[0], records[1], sizeof(records[0])) == 0);
	}
	table_free(&table);
}

static void
write_file(const char *root, const char *name, const char *contents)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = strchr(path + 1, '/'); slash != NULL;
		 slash = strchr(slash + 1, '/'))
	{
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "w");
	CHECK(file != NULL && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static int
remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void
cgroup_limits(void)
{
	char root[] = "/tmp/gpusort-test-XXXXXX";
	uint64_t ram;
	int cores;

	CHECK(mkdtemp(root) != NULL);
	ram = cpu_limit_memory(root);
	cores = cpu_limit_cores(root);

	write_file(root, "proc/self/cgroup", "0::/a/b/c\n");
	write_file(root, "sys/fs/cgroup/a/b/c/memory.max", "max\n");
	write_file(root, "sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n");
	CHECK_EQUAL(cpu_limit_memory(root), ram);
	CHECK_EQUAL(cpu_limit_cores(root), cores);
	write_file(root, "sys/fs/cgroup/a/b/memory.max", "9000000\n");
	write_file(root, "sys/fs/cgroup/a/memory.max", "7000000\n");
	write_file(root, "sys/fs/cgroup/a/cpu.max", "50000 100000\n");
	CHECK_EQUAL(cpu_limit_memory(root), 7000000);
	CHECK_EQUAL(cpu_limit_cores(root), 1);

	/* Version 1, in a container that sees its own cgroup at the top. */
	write_file(root, "proc/self/cgroup",
			   "7:cpuset:/a\n5:cpu,cpuacct:/x/y\n3:memory:/x/y\n");
	write_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes",
			   "9223372036854771712\n");
	write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
	write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
	CHECK_EQUAL(cpu_limit_memory(root), ram);
	CHECK_EQUAL(cpu_limit_cores(root), cores);
	write_file(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000\n");
	write_file(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
	CHECK_EQUAL(cpu_limit_memory(root), 5000000);
	CHECK_EQUAL(cpu_limit_cores(root), 1);
	CHECK(nftw(root, remove_file, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

const Test host_tests[] = {
	{"host: freed memory is reused", freed_memory_is_reused},
	{"host: the limit holds when fragmented", limit_holds_when_fragmented},
	{"host: threads never share memory", threads_never_share_memory, .races = true},
	{"host: limits of the system", system_limits},
	{"host: every task runs once", every_task_runs_once, .races = true},
	{"host: the pool helps, and takes no signals", pool_helps_and_takes_no_signals,
	 .races = true},
	{"host: words are the same either way", words_are_the_same_either_way},
	{"host: cgroup limits", cgroup_limits},
	{NULL},
};
