/*
 * compaction_worker.c
 *	  The background worker that does one long compaction of one index, on a primary or a standby.
 *
 * It exits as soon as it blocks a command that needs the index or its database.  pg_stat_activity
 * shows it as "flash upkeep".
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/common/host.h"
#include "pg/segments/compaction.h"
#include "pg/segments/compaction_request.h"
#include "pg/storage/options.h"

#define LOCK_CHECK_MS 200

PGDLLEXPORT void flash_upkeep_main(Datum argument);

static Relation assigned_index;

/*
 * Whether anyone waits for the index, or has locked the database: DROP DATABASE and its kin do
 * that, and then give its users a few seconds to leave.  LockHasWaiters() cannot be asked about a
 * lock as weak as ours.
 */
static bool
is_blocking_others(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash locks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	LockData *locks = GetLockStatusData();
	LOCKTAG index;
	LOCKTAG database;
	bool found = false;

	SET_LOCKTAG_RELATION(index, MyDatabaseId, RelationGetRelid(assigned_index));
	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (memcmp(&lock->locktag, &index, sizeof(LOCKTAG)) == 0)
			found |= lock->waitLockMode == AccessExclusiveLock;
		else if (memcmp(&lock->locktag, &database, sizeof(LOCKTAG)) == 0)
			found |= lock->holdMask >= LOCKBIT_ON(ShareLock);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return found;
}

static void
exit_if_blocking(void)
{
	static TimestampTz last_check;

	if (!TimestampDifferenceExceeds(last_check, GetCurrentTimestamp(), LOCK_CHECK_MS))
		return;

	last_check = GetCurrentTimestamp();
	if (is_blocking_others())
		proc_exit(0);
}

void
flash_upkeep_main(Datum argument)
{
	FlashCompactionTarget target;
	Relation index = NULL;

	memcpy(&target, MyBgworkerEntry->bgw_extra, sizeof(FlashCompactionTarget));
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	flash_disable_transaction_timeout();
	BackgroundWorkerInitializeConnectionByOid(target.database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	/* It takes no snapshot, so it holds back neither VACUUM nor CREATE INDEX CONCURRENTLY. */
	StartTransactionCommand();
	if (ConditionalLockRelationOid(target.index, AccessShareLock))
		index = try_relation_open(target.index, NoLock);
	if (index && flash_is_index(index))
	{
		pgstat_report_activity(STATE_RUNNING, psprintf("building the image of index \"%s\"",
													   RelationGetRelationName(index)));
		InvalidateCatalogSnapshot();
		assigned_index = index;
		flash_interrupt_hook = exit_if_blocking;
		flash_compact_if_due(index);
	}
	if (index)
		relation_close(index, NoLock);
	CommitTransactionCommand();
}
