/*
 * device.h
 *	  The interface that the CPU device and the GPU device implement.
 *
 * A device keeps pages as blocks, sorts a list of blocks into an order, and
 * gathers ranges of an order.  Budgets, spilling and collations are built on
 * top, once.  Every function may be called from any thread, at the same time as
 * calls on other blocks and orders, and has finished with the caller's memory
 * when it returns.
 */
#ifndef GPUSORT_DEVICE_H
#define GPUSORT_DEVICE_H

#include "engine/entry.h"

#ifdef __cplusplus
extern "C"
{
#endif

	typedef enum SortStatus
	{
		SORT_OK,
		SORT_NEEDS_SPACE, /* not an error; see feeder_grant_space() */
		SORT_CANCELLED,
		SORT_NO_MEMORY,
		SORT_NO_LOCALE,
		SORT_BAD_INPUT,
		SORT_IO_ERROR, /* errno has the cause */
		SORT_DEVICE_ERROR,
	} SortStatus;

	typedef struct Device Device;

	/* A page of entries in a device's memory. */
	typedef struct Block
	{
		SortPage *page;		  /* an address on the device */
		const SortPage *host; /* the same page in host memory, or NULL */
		uint32_t bytes;
		uint32_t first_row; /* which of the page's rows are to be sorted */
		uint32_t rows;
		bool starts_run; /* see SortJob.presorted */
	} Block;

	/* Lets another thread stop a long call, and see that it is getting on. */
	typedef struct Control
	{
		int cancelled;
		uint64_t steps;
	} Control;

	/* To be called every few milliseconds of work. */
	static inline bool control_cancelled(Control *control)
	{
		__atomic_fetch_add(&control->steps, 1, __ATOMIC_RELAXED);
		return __atomic_load_n(&control->cancelled, __ATOMIC_RELAXED) != 0;
	}

	typedef struct SortJob
	{
		const Block *blocks; /* none is empty */
		uint32_t nblocks;	 /* 1 to INDEX_MAX_BLOCKS */
		uint32_t rows;		 /* in all of them; below 2^31 */
		uint32_t run_rows;	 /* the most rows to radix-sort in one run */
		uint32_t page_bytes; /* the size of the pages that gather() fills */
		int threads;		 /* the most host threads to use, with the caller's */

		/*
		 * The blocks form runs that should be in key order already, and need only
		 * be merged.  The result is right even if they are not.
		 */
		bool presorted;
		Control *control;
	} SortJob;

	/* Sorted blocks.  Devices add their own fields after these. */
	typedef struct Order
	{
		uint32_t rows;
		uint32_t runs; /* how many runs merge path combined */
		bool inexact;  /* some key may be inexact; if not set, none is */
	} Order;

	typedef struct DeviceOps
	{
		/*
		 * Copies a page of entries or values into a block of all its rows.  The
		 * caller has checked the header and format that it passes, and they override
		 * those in the page, which its sender could still change.  Entries are
		 * checked here or by sort(), which returns SORT_BAD_INPUT.
		 */
		SortStatus (*load_entries)(Device *device, const SortPage *header,
								   const SortPage *page, Block *block);
		SortStatus (*load_values)(Device *device, const ValueFormat *format,
								  const void *values, uint32_t rows, Block *block);
		void (*free_block)(Device *device, Block *block);

		/*
		 * Sorts by whole keys.  Stable: rows that tie keep the order of the list.
		 * The blocks must outlive the order; the list need not.
		 */
		SortStatus (*sort)(Device *device, const SortJob *job, Order **order);

		/*
		 * Fills a page with rows "first" onward: as many as fit, up to max_rows, and
		 * so at least one.  "kind" is PAGE_ENTRIES or PAGE_ROWS.  Rows have tie flags
		 * if the order is inexact; that of the order's first row is zero.
		 */
		SortStatus (*gather)(Device *device, Order *order, PageKind kind,
							 uint32_t first, uint32_t max_rows, SortPage *page);

		/* Copy the order's row indices out and in, before any gather(). */
		SortStatus (*get_indices)(Device *device, Order *order, uint32_t *indices);
		SortStatus (*set_indices)(Device *device, Order *order,
								  const uint32_t *indices);
		void (*free_order)(Device *device, Order *order);

		/*
		 * Takes hold of enough memory for blocks and orders of "bytes" in all, so
		 * that other programs cannot.  False if it is not to be had.
		 */
		bool (*reserve)(Device *device, uint64_t bytes);

		/* Gives cached memory back, until at most "bytes" are held or all is in use. */
		void (*trim)(Device *device, uint64_t bytes);

		/* Prepare host memory for fast copies.  Unpinned memory works too. */
		bool (*pin)(Device *device, void *memory, size_t bytes);
		void (*unpin)(Device *device, void *memory);
	} DeviceOps;

#define DEVICE_TEXT_BYTES 256

	/* Devices add their own fields after these, and live as long as the process. */
	struct Device
	{
		const DeviceOps *ops;
		bool is_host; /* its blocks are in host memory, and count against that */
		uint64_t total_memory;

		/*
		 * A block takes at most its bytes and block_overhead.  An order takes at most
		 * row_overhead for each row, 32 bytes for each block, and two pages.
		 */
		uint32_t block_overhead;
		uint32_t row_overhead;
		char name[DEVICE_TEXT_BYTES];

		/* Set once, before the first SORT_DEVICE_ERROR is returned. */
		char error[DEVICE_TEXT_BYTES];
	};

	extern Device *cpu_device(void);

	/*
	 * The GPUs that CUDA shows.  These may take a second.  "problem" has
	 * DEVICE_TEXT_BYTES bytes, and says why the result is 0 or NULL.
	 */
	extern int gpu_device_count(char *problem);
	extern Device *gpu_device_open(int ordinal, char *problem);

#ifdef __cplusplus
}
#endif

#endif
