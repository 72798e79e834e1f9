/*
 * compaction_request.c
 *	  Passes requests from backends to the launcher.
 *
 * A request waits in a small hash set in shared memory, until the launcher moves it to its own
 * queues, which have no limit.  One that finds no room in the set becomes a request for all indexes
 * of its database, or of all databases.  So none is lost, and no backend ever waits.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "common/hashfn.h"

#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/compaction/compaction_request.h"
#include "pg/compaction/launcher_state.h"

#define SET_SIZE 256
#define MAX_PROBES 16

/* This is a catalog's OID, so no database has it. */
#define SEVERAL_DATABASES DatabaseRelationId

typedef struct Shared
{
	pg_atomic_uint64 requests[SET_SIZE]; /* a database and an index; or 0 */
	pg_atomic_uint32 overflowed;		 /* the database whose request found no room; or 0 */
} Shared;

static void
initialise(void *memory)
{
	Shared *shared = memory;

	for (int i = 0; i < SET_SIZE; i++)
		pg_atomic_init_u64(&shared->requests[i], 0);
	pg_atomic_init_u32(&shared->overflowed, InvalidOid);
}

static Shared *
shared(void)
{
	static Shared *attached;

	if (attached == NULL)
		attached = flash_attach_shared("flash requests", sizeof(Shared), initialise);
	return attached;
}

/* Returns false if the request was pending already. */
static bool
add_request(FlashCompactionTarget target)
{
	uint64 request = (uint64) target.database << 32 | target.index;
	uint32 hash = hash_combine(murmurhash32(target.database), murmurhash32(target.index));
	Oid overflowed = InvalidOid;

	/* If the request is seen to be pending, its worker must see what the caller has done. */
	pg_memory_barrier();
	for (int i = 0; i < MAX_PROBES; i++)
	{
		pg_atomic_uint64 *entry = &shared()->requests[(hash + i) % SET_SIZE];
		uint64 found = pg_atomic_read_u64(entry);

		if (found == 0 && pg_atomic_compare_exchange_u64(entry, &found, request))
			return true;
		if (found == request)
			return false;
	}

	if (pg_atomic_compare_exchange_u32(&shared()->overflowed, &overflowed, target.database))
		return true;
	return overflowed != target.database &&
		   pg_atomic_exchange_u32(&shared()->overflowed, SEVERAL_DATABASES) != SEVERAL_DATABASES;
}

void
flash_post_request(FlashCompactionTarget target)
{
	if (add_request(target))
		flash_wake_launcher();
	flash_ensure_launcher();
}

bool
flash_request_compaction(Relation index)
{
	if (RelationUsesLocalBuffers(index) || flash_max_workers == 0)
		return false;

	/* The launcher keeps a request for as long as its index is locked exclusively. */
	flash_post_request((FlashCompactionTarget){MyDatabaseId, RelationGetRelid(index)});
	return flash_workers_are_available() &&
		   !CheckRelationLockedByMe(index, AccessExclusiveLock, false);
}

bool
flash_has_requests(void)
{
	for (int i = 0; i < SET_SIZE; i++)
		if (pg_atomic_read_u64(&shared()->requests[i]) != 0)
			return true;
	return OidIsValid(pg_atomic_read_u32(&shared()->overflowed));
}

bool
flash_take_requests(void (*take)(FlashCompactionTarget target))
{
	Oid overflowed = pg_atomic_exchange_u32(&shared()->overflowed, InvalidOid);
	bool found = OidIsValid(overflowed);

	if (found)
		take((FlashCompactionTarget){overflowed == SEVERAL_DATABASES ? InvalidOid : overflowed});
	for (int i = 0; i < SET_SIZE; i++)
	{
		pg_atomic_uint64 *entry = &shared()->requests[i];
		uint64 request;

		if (pg_atomic_read_u64(entry) == 0)
			continue;
		request = pg_atomic_exchange_u64(entry, 0);
		take((FlashCompactionTarget){(Oid) (request >> 32), (Oid) request});
		found = true;
	}
	return found;
}
