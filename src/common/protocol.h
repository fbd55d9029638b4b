/*
 * protocol.h
 *	  What backends, the supervisor and the service say to each other.
 *
 * A process makes one SOCK_SEQPACKET connection for each sort that it takes part
 * in.  It sends a Hello and then Requests, and gets one Reply to each, in order.
 * At most LANE_SLOTS requests are unanswered, so a reply always fits the socket's
 * buffer, and the service never waits for a client.
 *
 *	leader: OPEN, JOIN, ADD..., FINISH, READ..., hangs up
 *	worker: ATTACH, JOIN, ADD..., LEAVE, hangs up
 *
 * Pages travel through a "lane" of slots in shared memory, whose descriptor comes
 * with the reply to JOIN.  A slot is the service's from request to reply.
 *
 * A request that needs disk space first gets REPLY_NEEDS_SPACE.  It and those
 * after it then wait for a GRANT, which has no reply of its own.
 */
#ifndef GPUSORT_PROTOCOL_H
#define GPUSORT_PROTOCOL_H

#include "common/page.h"

/* To be raised with every change to this file or to page.h. */
#define PROTOCOL_VERSION 1
#define PROTOCOL_MAGIC 0x54525347U

/* Relative to the data directory.  Base backups leave this folder out. */
#define SERVICE_DIRECTORY "pg_stat_tmp"
#define SERVICE_SOCKET SERVICE_DIRECTORY "/gpusort.socket"

#define LANE_SLOTS 4U
#define MAX_GPUS 32
#define DEVICE_CPU (-1) /* in place of a GPU's ordinal */
#define MESSAGE_TEXT_BYTES 256

/* Begins the first message each way, and is the same in every version. */
typedef struct Greeting
{
	uint32_t magic;
	uint32_t version;
} Greeting;

#define GREETING ((Greeting) {PROTOCOL_MAGIC, PROTOCOL_VERSION})

static inline bool
greeting_matches(Greeting greeting)
{
	return greeting.magic == PROTOCOL_MAGIC && greeting.version == PROTOCOL_VERSION;
}

typedef enum Purpose
{
	PURPOSE_OPEN = 1,
	PURPOSE_ATTACH,
	PURPOSE_REPORT, /* the reply brings a file that holds a Report */
} Purpose;

typedef enum DeviceWish
{
	WISH_ANY,
	WISH_CPU,
	WISH_GPU,
} DeviceWish;

typedef struct SortOwner
{
	int32_t pid;
	uint32_t role;
	uint32_t database;
} SortOwner;

/* Most of this is explained at SortConfig. */
typedef struct SortOptions
{
	uint64_t memory_limit;
	SortOwner owner;
	uint32_t wish;
	uint32_t feeders;
	uint32_t threads;
	uint32_t presorted;
	uint32_t run_rows;
	uint32_t memory_rows;
	uint32_t nlocales;
	char libc_version[32];
	char locales[SORT_MAX_LOCALES][SORT_LOCALE_NAME_BYTES];
} SortOptions;

typedef struct Hello
{
	Greeting greeting;
	uint64_t purpose;
	uint64_t sort_id;	 /* ATTACH */
	SortOptions options; /* OPEN */
} Hello;

typedef enum RequestType
{
	REQUEST_JOIN = 1,
	REQUEST_ADD,
	REQUEST_LEAVE,
	REQUEST_FINISH,
	REQUEST_READ,
	REQUEST_GRANT, /* the first one brings the file's descriptor */
} RequestType;

/* As the first row of a READ: the row after those of the READ before. */
#define READ_ONWARD UINT64_MAX

typedef struct Request
{
	uint32_t type;
	uint32_t sequence; /* counts a connection's requests from 1, but for GRANTs */
	uint32_t slot;	   /* ADD, READ */
	uint32_t flag;	   /* ADD: starts a run; FINISH: random access */
	uint64_t first;	   /* READ */

	/* READ: the row to stop before; FINISH: all rows; GRANT: the file's size. */
	uint64_t end;
} Request;

typedef enum ReplyStatus
{
	REPLY_OK,
	REPLY_NEEDS_SPACE,
	REPLY_BUSY, /* nothing was done; send it again shortly */
	REPLY_VERSION,

	/* The sort was not admitted, or the worker not let in. */
	REPLY_NO_MEMORY,
	REPLY_NO_LOCALE,
	REPLY_NO_GPU,

	/* The sort has failed. */
	REPLY_OUT_OF_MEMORY,
	REPLY_ABANDONED, /* another of the sort's processes has gone */
	REPLY_BAD_REQUEST,
	REPLY_IO_ERROR,
	REPLY_DEVICE_ERROR,
} ReplyStatus;

typedef struct SortFigures
{
	uint64_t rows;
	uint64_t runs;
	uint64_t memory; /* in a Report, held now; in a Reply, the peak */
	uint64_t disk;
	int32_t device;
	uint32_t unused;
} SortFigures;

typedef struct Reply
{
	Greeting greeting;
	uint64_t sort_id;
	uint32_t sequence;
	uint32_t status;
	union
	{
		struct
		{
			uint32_t page_bytes; /* slots are of this size, end to end */
			uint32_t feeder;	 /* a number of its own within the sort */
		} joined;
		struct
		{
			uint64_t first;
			uint32_t rows; /* 0 if the range was empty */
			uint32_t bytes;
		} read;
		SortFigures finished;
		uint64_t file_size; /* REPLY_NEEDS_SPACE */
		int32_t error;		/* REPLY_IO_ERROR: an errno */
	};

	/* What went wrong or, after FINISH, why no GPU was used. */
	char text[MESSAGE_TEXT_BYTES];
} Reply;

#define REPORT_WORD_BYTES 16

typedef struct DeviceReport
{
	uint64_t budget;
	uint64_t used;
	uint64_t total_memory;
	uint32_t sorts;
	char label[REPORT_WORD_BYTES];
	char state[REPORT_WORD_BYTES];
	char name[MESSAGE_TEXT_BYTES];
	char reason[MESSAGE_TEXT_BYTES]; /* why it is not in use */
} DeviceReport;

typedef struct SortReport
{
	SortOwner owner;
	uint32_t processes;
	uint64_t age_ms;
	SortFigures figures;
	char phase[REPORT_WORD_BYTES];
} SortReport;

typedef struct Report
{
	int32_t service_pid;
	uint32_t ndevices;
	uint32_t nsorts;
	uint32_t gpus_starting;
	DeviceReport devices[1 + MAX_GPUS];
	SortReport sorts[];
} Report;

/*
 * The service's standard input is a socket to its supervisor, and it exits when
 * that closes.  The supervisor sends Settings at the start, after a reload and to
 * see whether the service is alive; each is answered with NOTICE_ALIVE.
 */
typedef struct Settings
{
	Greeting greeting;
	int64_t cpu_memory; /* bytes, or -1 for the default */
	int64_t gpu_memory;
	uint32_t timeout_ms;
	uint32_t keep_warm_ms;
	uint64_t gpus_set_aside; /* a bit for each */
} Settings;

/* For a fault in the driver, before any one GPU is known. */
#define ALL_GPUS UINT32_MAX

typedef enum NoticeType
{
	NOTICE_ALIVE = 1,
	NOTICE_LOG,
	NOTICE_GPU_FAULT,
	NOTICE_HUNG,	/* asks to be killed */
	NOTICE_RESTART, /* is exiting in order to be started afresh */
} NoticeType;

typedef struct Notice
{
	uint32_t type;
	uint32_t gpus; /* NOTICE_GPU_FAULT: a bit for each */
	char text[MESSAGE_TEXT_BYTES];
} Notice;

#endif
