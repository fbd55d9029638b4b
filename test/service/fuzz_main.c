/*
 * fuzz_main.c
 *	  Runs the fuzz target on seeded random scripts, and prints TAP.
 *
 * This needs no clang.  test/service/libfuzzer runs the same target for longer.
 */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

#define SCRIPTS 400
#define SCRIPT_BYTES 600

static int tests;

static void
expect_some(uint64_t count, const char *what)
{
	printf("%s %d - %s: %llu\n", count > 0 ? "ok" : "not ok", ++tests, what,
		   (unsigned long long) count);
}

int
main(void)
{
	unsigned seed = 1;

	for (int i = 0; i < SCRIPTS; i++)
	{
		uint8_t script[SCRIPT_BYTES];

		/* The target does damage where it reads 255. */
		for (int j = 0; j < SCRIPT_BYTES; j++)
			script[j] = rand_r(&seed) % 100 < i % 4 ? 255 : rand_r(&seed) % 255;
		LLVMFuzzerTestOneInput(script, sizeof(script));
	}
	expect_some(fuzz_counts.replies[REPLY_BAD_REQUEST], "bad requests refused");
	expect_some(fuzz_counts.replies[REPLY_ABANDONED], "replies about abandoned sorts");
	expect_some(fuzz_counts.replies[REPLY_NEEDS_SPACE], "requests for disk space");
	expect_some(fuzz_counts.pages_checked, "pages read in order");
	expect_some(fuzz_counts.pages_read - fuzz_counts.pages_checked,
				"pages read after damage");
	printf("1..%d\n", tests);
	return 0;
}
