/*
 * databases.c
 *	  Lists the databases, and paces a standby's polls of them.
 *
 * No code of an access method runs when its generic WAL records are replayed.  So a standby learns
 * of new rows and indexes only by looking.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlogrecovery.h"
#include "catalog/pg_database.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "pg/workers/databases.h"
#include "pg/workers/queue.h"

/* The pause between polls grows with their cost.  Each database may need a new process. */
#define PAUSE_PER_INDEX_MS 2
#define PAUSE_PER_DATABASE_MS 100

/* For a database that has none, the pause doubles with each poll. */
#define FIRST_EMPTY_PAUSE_MS 1000
#define MAX_EMPTY_PAUSE_MS 60000

#define EXPECTED_DATABASES 16

/* The least datconnlimit of a database that can be used. */
#define NO_CONNECTION_LIMIT (-1)

typedef struct Poll
{
	Oid database;		 /* the hash key */
	XLogRecPtr replayed; /* at the latest poll */
	TimestampTz polled_at;
	int pause_ms;
	bool has_indexes;
	bool is_listed; /* by the current pass over pg_database */
} Poll;

static HTAB *polls;
static int databases_with_indexes;

/* Returns copies of the rows of pg_database. */
static List *
list_databases(bool only_connectable)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datconnlimit >= NO_CONNECTION_LIMIT &&
			(database->datallowconn || !only_connectable))
			databases = lappend(databases, GETSTRUCT(heap_copytuple(tuple)));
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

Oid
flash_database_owner(Oid database)
{
	List *databases = list_databases(false);
	ListCell *cell;

	foreach (cell, databases)
		if (((Form_pg_database) lfirst(cell))->oid == database)
			return ((Form_pg_database) lfirst(cell))->datdba;
	return InvalidOid;
}

void
flash_queue_all_databases(void)
{
	List *databases = list_databases(true);
	ListCell *cell;

	foreach (cell, databases)
		flash_queue_task((FlashCompactionTarget){((Form_pg_database) lfirst(cell))->oid});
}

static Poll *
poll_of(Oid database)
{
	Poll *poll;
	bool found;

	if (polls == NULL)
	{
		HASHCTL options = {.keysize = sizeof(Oid), .entrysize = sizeof(Poll)};

		polls = hash_create("flash polls", EXPECTED_DATABASES, &options, HASH_ELEM | HASH_BLOBS);
	}
	poll = hash_search(polls, &database, HASH_ENTER, &found);
	if (!found)
		*poll = (Poll){database};
	return poll;
}

static void
forget_unlisted_databases(void)
{
	HASH_SEQ_STATUS scan;
	Poll *poll;

	if (polls == NULL)
		return;
	hash_seq_init(&scan, polls);
	while ((poll = hash_seq_search(&scan)) != NULL)
	{
		if (poll->is_listed)
			poll->is_listed = false;
		else
		{
			databases_with_indexes -= poll->has_indexes;
			hash_search(polls, &poll->database, HASH_REMOVE, NULL);
		}
	}
}

void
flash_poll_databases(void)
{
	static XLogRecPtr all_polled_at;
	XLogRecPtr replayed = GetXLogReplayRecPtr(NULL);
	TimestampTz now = GetCurrentTimestamp();
	List *databases;
	ListCell *cell;

	if (replayed == all_polled_at)
		return;

	all_polled_at = replayed;
	databases = list_databases(true);
	foreach (cell, databases)
	{
		Poll *poll = poll_of(((Form_pg_database) lfirst(cell))->oid);

		poll->is_listed = true;
		if (poll->replayed == replayed)
			continue;
		if (TimestampDifferenceExceeds(poll->polled_at, now, poll->pause_ms))
		{
			poll->replayed = replayed;
			poll->polled_at = now;
			flash_queue_task((FlashCompactionTarget){poll->database});
		}
		else
			all_polled_at = InvalidXLogRecPtr;
	}
	forget_unlisted_databases();
}

void
flash_note_index_count(Oid database, int indexes)
{
	Poll *poll = polls != NULL ? hash_search(polls, &database, HASH_FIND, NULL) : NULL;

	if (poll == NULL)
		return;
	databases_with_indexes += (indexes > 0) - poll->has_indexes;
	poll->has_indexes = indexes > 0;
	if (poll->has_indexes)
		poll->pause_ms =
			indexes * PAUSE_PER_INDEX_MS + databases_with_indexes * PAUSE_PER_DATABASE_MS;
	else
		poll->pause_ms = Min(Max(2 * poll->pause_ms, FIRST_EMPTY_PAUSE_MS), MAX_EMPTY_PAUSE_MS);
}
