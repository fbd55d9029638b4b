/*
 * limit_tests.c
 *	  Sorts that run short of memory or disk, fail, or are cancelled.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/host_memory.h"
#include "sort_check.h"

/* A table of about 4 MB, and a sort that has been admitted. */
typedef struct Scene
{
	Machine machine;
	Table table;
	Table sorted;
	Sort *sort;
	Client client;
} Scene;

static void
scene_start_sort(Scene *scene)
{
	CHECK_OK(sort_create(&scene->machine.config, &scene->sort));
	scene->client = (Client){sort_leader(scene->sort)};
}

static void
scene_init(Scene *scene, uint64_t budget, uint64_t memory_limit, bool remote)
{
	machine_init(&scene->machine, budget, remote);
	scene->machine.config.memory_limit = memory_limit;
	scene->table = table_generate((Shape){KEYS_SKEWED, 40000, .max_row_bytes = 150});
	scene->sorted = sorted_copy(&scene->table);
	scene_start_sort(scene);
}

static SortStatus
scene_feed(Scene *scene)
{
	return client_feed(&scene->client, scene->sort, &scene->table, 0,
					   scene->table.rows);
}

static SortStatus
scene_run(Scene *scene, bool random_access)
{
	SortStatus status = scene_feed(scene);

	if (status == SORT_OK)
		status = client_finish(&scene->client, scene->sort, random_access);
	return status == SORT_OK ? read_all(scene->sort, &scene->sorted) : status;
}

static void
scene_end_sort(Scene *scene)
{
	sort_destroy(scene->sort);
	if (scene->client.fd != 0)
		CHECK(fcntl(scene->client.fd, F_GETFD) < 0);
	machine_check_idle(&scene->machine);
}

static void
scene_free(Scene *scene)
{
	scene_end_sort(scene);
	free(scene->sorted.entries);
	table_free(&scene->table);
}

/* Leaves the page that did not fit in "page", and returns its first row. */
static uint32_t
feed_until_space_is_needed(Scene *scene, SortPage *page)
{
	for (uint32_t row = 0;; row += page->rows)
	{
		SortStatus status;

		table_fill_page(&scene->table, row, UINT32_MAX, page,
						sort_page_bytes(scene->sort));
		status = feeder_add(scene->client.feeder, page, false);
		if (status == SORT_NEEDS_SPACE)
			return row;
		CHECK_OK(status);
	}
}

static void
disk_space_late_or_never(void)
{
	SortPage *page = allocate(PAGE_MAX_BYTES);
	Scene scene;
	uint32_t row;

	scene_init(&scene, 64 * MEGABYTE, MEGABYTE, false);
	feed_until_space_is_needed(&scene, page);
	scene_end_sort(&scene);

	scene_start_sort(&scene);
	row = feed_until_space_is_needed(&scene, page);
	CHECK_EQUAL(feeder_add(scene.client.feeder, page, false), SORT_NEEDS_SPACE);
	CHECK_OK(client_feed(&scene.client, scene.sort, &scene.table, row,
						 scene.table.rows - row));
	CHECK_EQUAL(sort_finish(scene.sort, true), SORT_NEEDS_SPACE);
	CHECK_EQUAL(sort_finish(scene.sort, true), SORT_NEEDS_SPACE);
	CHECK_OK(client_finish(&scene.client, scene.sort, true));
	CHECK_OK(read_all(scene.sort, &scene.sorted));
	scene_free(&scene);
	free(page);
}

static void
disk_space_too_short(void)
{
	SortPage *page = allocate(PAGE_MAX_BYTES);
	Scene scene;
	uint64_t wanted;

	scene_init(&scene, 64 * MEGABYTE, MEGABYTE, false);
	feed_until_space_is_needed(&scene, page);
	wanted = feeder_space_wanted(scene.client.feeder);
	CHECK_EQUAL(feeder_grant_space(scene.client.feeder, -1, wanted), SORT_BAD_INPUT);
	scene_end_sort(&scene);

	scene_start_sort(&scene);
	feed_until_space_is_needed(&scene, page);
	scene.client.fd = temporary_file();
	CHECK_EQUAL(feeder_grant_space(scene.client.feeder, scene.client.fd, wanted - 1),
				SORT_BAD_INPUT);
	scene_free(&scene);
	free(page);
}

static void
full_disk(void)
{
	SortPage *page = allocate(PAGE_MAX_BYTES);
	Scene scene;

	scene_init(&scene, 64 * MEGABYTE, MEGABYTE, false);
	feed_until_space_is_needed(&scene, page);
	scene.client.fd = open("/dev/full", O_RDWR);
	CHECK(scene.client.fd > 0);
	CHECK_OK(feeder_grant_space(scene.client.feeder, scene.client.fd, 100 * MEGABYTE));
	CHECK_EQUAL(feeder_add(scene.client.feeder, page, false), SORT_IO_ERROR);
	CHECK_EQUAL(errno, ENOSPC);
	scene_free(&scene);
	free(page);
}

static void
file_that_lost_its_runs(void)
{
	for (int zeroed = 0; zeroed <= 1; zeroed++)
	{
		Scene scene;
		SortStatus status;

		scene_init(&scene, 64 * MEGABYTE, MEGABYTE, false);
		CHECK_OK(scene_feed(&scene));
		CHECK(ftruncate(scene.client.fd, 50000) == 0);
		CHECK(!zeroed || ftruncate(scene.client.fd, (off_t) scene.client.size) == 0);
		status = client_finish(&scene.client, scene.sort, false);
		if (status == SORT_OK)
			status = read_all(scene.sort, &scene.sorted);
		CHECK(status == SORT_IO_ERROR || status == SORT_BAD_INPUT);
		scene_free(&scene);
	}
}

static void
device_fails_at_any_call(void)
{
	static const SortStatus failures[] = {SORT_NO_MEMORY, SORT_DEVICE_ERROR,
										  SORT_CANCELLED};

	for (uint64_t limit = 0; limit <= MEGABYTE; limit += MEGABYTE)
	{
		Scene scene;
		Meter *meter = &scene.machine.meter;
		uint64_t calls;

		scene_init(&scene, 256 * MEGABYTE, limit, true);
		CHECK_OK(scene_run(&scene, false));
		calls = meter->calls;
		for (uint64_t call = 1; call <= calls; call += calls / 40 + 1)
		{
			SortStatus status;

			describe("call %d of about %d", (int) call, (int) calls);
			scene_end_sort(&scene);
			meter->calls = 0;
			meter->failing_call = call;
			meter->failure = failures[call % lengthof(failures)];
			scene_start_sort(&scene);
			status = scene_run(&scene, random_between(0, 1));

			/* A sort may also get round a lack of memory. */
			if (status != SORT_OK || meter->failure != SORT_NO_MEMORY)
				CHECK_EQUAL(status, meter->calls >= call ? meter->failure : SORT_OK);
		}
		scene_free(&scene);
	}
}

static void
cancel_in_every_phase(void)
{
	for (uint64_t limit = 0; limit <= MEGABYTE; limit += MEGABYTE)
	{
		Scene scene;

		scene_init(&scene, 256 * MEGABYTE, limit, false);
		sort_cancel(scene.sort);
		CHECK_EQUAL(scene_feed(&scene), SORT_CANCELLED);
		scene_end_sort(&scene);

		scene_start_sort(&scene);
		CHECK_OK(scene_feed(&scene));
		sort_cancel(scene.sort);
		CHECK_EQUAL(client_finish(&scene.client, scene.sort, false), SORT_CANCELLED);
		scene_end_sort(&scene);

		scene_start_sort(&scene);
		CHECK_OK(scene_feed(&scene));
		CHECK_OK(client_finish(&scene.client, scene.sort, false));
		sort_cancel(scene.sort);
		CHECK_EQUAL(read_all(scene.sort, &scene.sorted), SORT_CANCELLED);
		scene_free(&scene);
	}
}

/* Host memory that is in use, as against the budget that is meant to cover it. */
static void
check_host_memory(const Machine *machine)
{
	host_memory_trim(0);
	CHECK(host_memory_held() <= budget_used(&machine->host));
	CHECK(budget_used(&machine->host) <= budget_limit(&machine->host));
}

static void
budget_covers_host_memory(void)
{
	for (uint64_t budget = 2 * MEGABYTE; budget <= 32 * MEGABYTE; budget *= 2)
	{
		Scene scene;

		scene_init(&scene, budget, 0, false);
		for (uint32_t row = 0; row < scene.table.rows; row += 1000)
		{
			CHECK_OK(client_feed(&scene.client, scene.sort, &scene.table, row, 1000));
			check_host_memory(&scene.machine);
		}
		CHECK_OK(client_finish(&scene.client, scene.sort, false));
		check_host_memory(&scene.machine);
		CHECK_OK(read_all(scene.sort, &scene.sorted));
		check_host_memory(&scene.machine);
		scene_free(&scene);
	}
}

static void
device_that_others_have_filled(void)
{
	Scene scene;
	Sort *second;

	scene_init(&scene, 8 * MEGABYTE, 0, true);
	scene.machine.meter.reserve_limit = budget_used(&scene.machine.device);
	CHECK_EQUAL(sort_create(&scene.machine.config, &second), SORT_NO_MEMORY);
	CHECK_OK(scene_run(&scene, false));
	CHECK(scene.client.size > 0);
	scene_free(&scene);
}

static void
budget_lowered_during_a_sort(void)
{
	Scene scene;
	uint64_t before;

	scene_init(&scene, 15 * MEGABYTE, 0, false);
	CHECK_OK(client_feed(&scene.client, scene.sort, &scene.table, 0, 25000));
	before = budget_used(scene.machine.config.device_budget);
	budget_set_limit(scene.machine.config.device_budget, 2 * MEGABYTE);
	CHECK_OK(client_feed(&scene.client, scene.sort, &scene.table, 25000, 15000));
	CHECK(before > 2 * MEGABYTE &&
		  budget_used(scene.machine.config.device_budget) <= 2 * MEGABYTE);
	CHECK_OK(client_finish(&scene.client, scene.sort, false));
	CHECK_OK(read_all(scene.sort, &scene.sorted));
	scene_free(&scene);
}

/* Idle sorts take all the memory that there is, yet each of them can finish. */
static void
admission_under_pressure(void)
{
	Sort *sorts[16];
	size_t admitted = 0;
	Scene scene;
	SortStatus status;

	scene_init(&scene, 6 * MEGABYTE, 0, false);
	CHECK_OK(scene_feed(&scene));
	while ((status = sort_create(&scene.machine.config, &sorts[admitted])) == SORT_OK)
		CHECK(++admitted < lengthof(sorts));
	CHECK_EQUAL(status, SORT_NO_MEMORY);
	CHECK(admitted > 0);

	for (size_t i = 0; i < admitted; i++)
	{
		Client client = {sort_leader(sorts[i])};

		CHECK_OK(client_feed(&client, sorts[i], &scene.table, 0, scene.table.rows));
		CHECK_OK(client_finish(&client, sorts[i], false));
		CHECK_OK(read_all(sorts[i], &scene.sorted));
		check_host_memory(&scene.machine);
	}
	CHECK_OK(client_finish(&scene.client, scene.sort, false));
	CHECK_OK(read_all(scene.sort, &scene.sorted));
	while (admitted > 0)
		sort_destroy(sorts[--admitted]);
	scene_free(&scene);
}

static void
sort_if_admitted(void *arg, int thread)
{
	Scene *scene = arg;

	for (int done = 0; done < 2;)
	{
		Client client = {0};
		Sort *sort;
		SortStatus status = sort_create(&scene->machine.config, &sort);

		if (status == SORT_NO_MEMORY)
		{
			usleep(1000);
			continue;
		}
		CHECK_OK(status);
		client.feeder = sort_leader(sort);
		CHECK_OK(client_feed(&client, sort, &scene->table, 0, scene->table.rows));
		CHECK_OK(client_finish(&client, sort, thread % 2));
		CHECK_OK(read_all(sort, &scene->sorted));
		sort_destroy(sort);
		done++;
	}
}

static void
crowd_on_a_small_budget(void)
{
	Scene scene;

	scene_init(&scene, 12 * MEGABYTE, 0, false);
	run_threads(10, sort_if_admitted, &scene);
	scene_free(&scene);
}

static void
feeders_only_while_memory_lasts(void)
{
	Scene scene;
	int joined = 0;

	scene_init(&scene, 64 * MEGABYTE, MEGABYTE, false);
	while (sort_join(scene.sort) != NULL)
		joined++;
	CHECK(joined > 0 && joined < 32);
	CHECK_OK(scene_run(&scene, false));
	scene_free(&scene);
}

const Test limit_tests[] = {
	{"limits: disk space late or never", disk_space_late_or_never},
	{"limits: disk space too short", disk_space_too_short},
	{"limits: full disk", full_disk},
	{"limits: a file that lost its runs", file_that_lost_its_runs},
	{"limits: the device fails at any call", device_fails_at_any_call},
	{"limits: cancel in every phase", cancel_in_every_phase},
	{"limits: the budget covers host memory", budget_covers_host_memory},
	{"limits: a device that others have filled", device_that_others_have_filled},
	{"limits: budget lowered during a sort", budget_lowered_during_a_sort},
	{"limits: admission under pressure", admission_under_pressure},
	{"limits: a crowd on a small budget", crowd_on_a_small_budget, .races = true},
	{"limits: feeders only while memory lasts", feeders_only_while_memory_lasts},
	{NULL},
};
