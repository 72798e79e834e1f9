/*
 * worker.c
 *	  The background process that serves the indexes of one database, on a primary or a standby.
 *
 * It does what the launcher orders, each order in a transaction of its own, until it is dismissed.
 * An error ends it, and the launcher tries that index again later.  It keeps no snapshot, so it
 *holds back neither VACUUM nor CREATE INDEX CONCURRENTLY.  pg_stat_activity shows it as "flash
 *upkeep".
 */
#include "postgres.h"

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
#include "pg/segments/compaction.h"
#include "pg/segments/compaction_request.h"
#include "pg/storage/options.h"
#include "pg/workers/protocol.h"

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

static void
update_image(Relation index, const FlashWorkerOrder *order)
{
	char *activity = psprintf("building the image of index \"%s\"", RelationGetRelationName(index));
	ErrorContextCallback context = {error_context_stack, describe_activity, activity};

	pgstat_report_activity(STATE_RUNNING, activity);
	error_context_stack = &context;
	InvalidateCatalogSnapshot();

	/* This reads each file once after a start of the server, and is cheap from then on. */
	if (!order->is_second)
	{
		FlashMeta meta = flash_read_meta(index);

		(void) flash_map_verified_image(index, &meta);
	}
	flash_compact_if_due(index);
	error_context_stack = context.previous;
}

/* Returns false if the index is locked.  It may also be gone, or not built yet. */
static bool
serve_index(const FlashWorkerOrder *order)
{
	Relation index;

	if (!ConditionalLockRelationOid(order->index, AccessShareLock))
		return false;
	index = try_relation_open(order->index, NoLock);
	if (index == NULL)
		return true;

	if (flash_is_index(index) && has_readable_pages(index->rd_rel) && index->rd_index->indisready)
		update_image(index, order);
	relation_close(index, NoLock);
	return true;
}

static void
obey(FlashWorkerOrder order, StringInfo reply)
{
	FlashWorkerReply header = {.is_done = true};

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (OidIsValid(order.index))
		header.is_done = serve_index(&order);
	appendBinaryStringInfo(reply, (const char *) &header, offsetof(FlashWorkerReply, indexes));
	if (!OidIsValid(order.index))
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
	Oid database;
	StringInfoData reply;
	Size size;
	void *order;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if (!attach_to_launcher(DatumGetUInt32(argument)))
		return;

	initStringInfo(&reply);
	memcpy(&database, MyBgworkerEntry->bgw_extra, sizeof(Oid));
	flash_disable_transaction_timeout();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	flash_interrupt_hook = exit_if_dismissed;

	while (shm_mq_receive(orders, &size, &order, false) == SHM_MQ_SUCCESS)
	{
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		resetStringInfo(&reply);
		obey(*(FlashWorkerOrder *) order, &reply);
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
