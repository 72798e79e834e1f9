/*
 * worker.c
 *	  The background process that serves the indexes of one database, on a primary or a standby.
 *
 * It does what the launcher orders, each order in a transaction of its own, until it is dismissed.
 * An error ends it, and the launcher tries that index again later.  A worker keeps no snapshot, so
 * it holds back neither VACUUM nor CREATE INDEX CONCURRENTLY.  pg_stat_activity shows it as
 * "flash upkeep".
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "commands/defrem.h"
#include "postmaster/interrupt.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "pg/common/compat.h"
#include "pg/common/host.h"
#include "pg/compaction/compaction.h"
#include "pg/compaction/compaction_request.h"
#include "pg/storage/options.h"
#include "pg/workers/protocol.h"

#define MAX_SHORT_VERIFICATION ((uint64) 64 << 20)

/* SQL's advisory locks have 1 or 2 in this field, and those of compaction have greater values. */
#define VERIFICATION_LOCK_KIND 0xF1A4

PGDLLEXPORT void flash_worker_main(Datum argument);
PGDLLEXPORT void flash_upkeep_main(Datum argument);

static shm_mq_handle *orders;
static shm_mq_handle *replies;

/* Called from every long loop.  The launcher sends nothing to a busy worker, but it may detach. */
static void
exit_if_dismissed(void)
{
	Size size;
	void *order;

	if (shm_mq_receive(orders, &size, &order, true) == SHM_MQ_DETACHED)
		proc_exit(0);

	/* Any look-up in the catalogs leaves this snapshot behind. */
	InvalidateCatalogSnapshot();
}

/* A partitioned index has no pages, and nor has an unlogged one on a standby. */
static bool
has_readable_pages(Form_pg_class relation)
{
	return relation->relkind == RELKIND_INDEX &&
		   (relation->relpersistence == RELPERSISTENCE_PERMANENT ||
			(relation->relpersistence == RELPERSISTENCE_UNLOGGED && !RecoveryInProgress()));
}

/* Appends the OIDs of the database's flash indexes. */
static void
list_indexes(StringInfo reply)
{
	Oid method = get_index_am_oid("flash", true);
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(method))
		return;

	pgstat_report_activity(STATE_RUNNING, "listing flash indexes");
	catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_class_relam, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(method));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class relation = (Form_pg_class) GETSTRUCT(tuple);

		if (has_readable_pages(relation))
			appendBinaryStringInfo(reply, (const char *) &relation->oid, sizeof(Oid));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
describe_activity(void *activity)
{
	errcontext("%s", (const char *) activity);
}

static uint64
unverified_size(Relation index, const FlashMeta *meta)
{
	FlashImage image = flash_map_image(index, meta);
	uint64 size = 0;

	for (int i = 0; i < image.count; i++)
		if (!image.mappings[i]->verifier.is_complete)
			size += image.mappings[i]->segment.layout.size;
	return size;
}

/*
 * Verifies the files that nobody has verified since the server started, and discards any that is
 * damaged.  One worker at a time reads large ones, so that the disk is read in sequence and the
 * other workers are left for new rows.  Returns false if this one has to wait its turn.
 */
static bool
verify_image(Relation index)
{
	FlashMeta meta = flash_read_meta(index);
	bool is_long = unverified_size(index, &meta) > MAX_SHORT_VERIFICATION;
	LOCKTAG turn;

	SET_LOCKTAG_ADVISORY(turn, InvalidOid, InvalidOid, 0, VERIFICATION_LOCK_KIND);
	if (is_long && LockAcquire(&turn, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	(void) flash_map_verified_image(index, &meta);
	if (is_long)
		LockRelease(&turn, ExclusiveLock, false);
	return true;
}

/* Returns false if it has put something off. */
static bool
update_image(Relation index)
{
	char *activity = psprintf("building the image of index \"%s\"", RelationGetRelationName(index));
	ErrorContextCallback context = {error_context_stack, describe_activity, activity};
	bool is_done;

	pgstat_report_activity(STATE_RUNNING, activity);
	error_context_stack = &context;
	InvalidateCatalogSnapshot();
	is_done = verify_image(index);
	is_done &= flash_compact_if_due(index);
	error_context_stack = context.previous;
	return is_done;
}

/* Returns false if the index is to be served again.  It may be locked, gone, or not built yet. */
static bool
serve_index(Oid oid)
{
	Relation index;
	bool is_done = true;

	if (!ConditionalLockRelationOid(oid, AccessShareLock))
		return false;
	index = try_relation_open(oid, NoLock);
	if (index == NULL)
		return true;

	if (flash_is_index(index) && has_readable_pages(index->rd_rel) && index->rd_index->indisready)
		is_done = update_image(index);
	relation_close(index, NoLock);
	return is_done;
}

static void
obey(Oid index, StringInfo reply)
{
	FlashWorkerReply header = {.is_done = true};
	int priority = getpriority(PRIO_PROCESS, 0);

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (OidIsValid(index))
		header.is_done = serve_index(index);

	/* A long merge lowers the priority for good, and the short jobs that follow are urgent. */
	header.is_last = getpriority(PRIO_PROCESS, 0) != priority;
	appendBinaryStringInfo(reply, (const char *) &header, offsetof(FlashWorkerReply, indexes));
	if (!OidIsValid(index))
		list_indexes(reply);
	CommitTransactionCommand();

	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* Returns false if the launcher has dismissed this worker already. */
static bool
attach_to_launcher(dsm_handle handle)
{
	dsm_segment *segment = dsm_attach(handle);

	if (segment == NULL)
		return false;
	shm_mq_set_receiver(flash_order_queue(segment), MyProc);
	shm_mq_set_sender(flash_reply_queue(segment), MyProc);
	orders = shm_mq_attach(flash_order_queue(segment), segment, NULL);
	replies = shm_mq_attach(flash_reply_queue(segment), segment, NULL);
	return true;
}

void
flash_worker_main(Datum argument)
{
	FlashWorkerDatabase database;
	StringInfoData reply;
	Size size;
	void *order;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if (!attach_to_launcher(DatumGetUInt32(argument)))
		return;

	initStringInfo(&reply);
	memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof(database));
	flash_disable_transaction_timeout();

	/*
	 * This decides who may terminate the worker, and gives it no rights.  Without it, the owner's
	 * DROP DATABASE WITH (FORCE) would fail, for that does not wait for anyone to give way.
	 */
	MyProc->roleId = database.owner;
	BackgroundWorkerInitializeConnectionByOid(database.oid, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	flash_interrupt_hook = exit_if_dismissed;

	while (shm_mq_receive(orders, &size, &order, false) == SHM_MQ_SUCCESS)
	{
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		resetStringInfo(&reply);
		obey(*(Oid *) order, &reply);
		if (shm_mq_send(replies, reply.len, reply.data, false, true) != SHM_MQ_SUCCESS)
			return;
	}
}

/*
 * Backends with the library of release 1.0 start this for each long compaction, and know nothing of
 * flash.max_workers.  So it only passes their request on.
 */
void
flash_upkeep_main(Datum argument)
{
	FlashCompactionTarget target;

	memcpy(&target, MyBgworkerEntry->bgw_extra, sizeof(target));
	BackgroundWorkerUnblockSignals();
	flash_post_request(target);
}
