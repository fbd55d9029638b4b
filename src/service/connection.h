/*
 * connection.h
 *	  One client's conversation with the service.
 *
 * The main thread greets a connection, and from then on it is served by one
 * thread of the pool at a time.  None of these functions waits for the client.
 */
#ifndef GPUSORT_CONNECTION_H
#define GPUSORT_CONNECTION_H

#include "service/job.h"

typedef enum Stage
{
	STAGE_GREETED,
	STAGE_FEEDING,
	STAGE_LEFT,
	STAGE_READING,
} Stage;

/* Starts zeroed, but for the socket. */
typedef struct Connection
{
	int socket;
	Job *job;
	bool is_leader;
	_Atomic Stage stage;
	Lane *lane;
	Feeder *feeder;
	uint32_t sequence; /* of the last request received */
	uint64_t rows;	   /* of the result */
	uint64_t next_row; /* after those last read */
	bool random_access;

	/* Requests not yet answered.  The first waits if space has been asked for. */
	Request queue[LANE_SLOTS];
	uint32_t queued;
	uint64_t space_asked;
	bool has_file;
} Connection;

typedef enum Greeted
{
	GREETED_NOT_YET,
	GREETED_FOR_SORT, /* it has a job, and is to be served */
	GREETED_AND_DONE,
} Greeted;

/* While "pausing", new sorts are told to come again. */
extern Greeted connection_greet(Connection *connection, bool pausing);

/* Has a client shown that this program is out of date? */
extern bool connection_saw_upgrade(void);

/* Answers the requests that have come.  False once the client has hung up. */
extern bool connection_serve(Connection *connection);

/* Stops a sort that cannot go on without this client.  Any thread may call it. */
extern void connection_hung_up(Connection *connection);

/* Lets go of all but the socket, after the client has hung up. */
extern void connection_end(Connection *connection);

/* How many sorts may be merging their files at once. */
extern int max_merges;

/* Runs one request.  Returns a descriptor to be sent with the reply, or -1. */
extern int request_run(Connection *connection, const Request *request, Reply *reply);

/* Takes a GRANT, and the descriptor that came with it or -1. */
extern void request_grant(Connection *connection, uint64_t size, int fd);

/* Fails the sort, because its client has broken the protocol. */
extern void request_refuse(Connection *connection, const char *problem);

#endif
