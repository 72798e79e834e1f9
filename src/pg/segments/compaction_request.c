/*
 * compaction_request.c
 *	  Starts a compaction worker.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "pg/common/worker.h"
#include "pg/segments/compaction_request.h"

bool
flash_request_compaction(Relation index)
{
	BackgroundWorker worker = flash_describe_worker("flash upkeep", "flash_upkeep_main");
	FlashCompactionTarget target = {MyDatabaseId, RelationGetRelid(index)};

	if (RelationUsesLocalBuffers(index) ||
		CheckRelationLockedByMe(index, AccessExclusiveLock, false))
		return false;

	worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	memcpy(worker.bgw_extra, &target, sizeof(target));
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}
