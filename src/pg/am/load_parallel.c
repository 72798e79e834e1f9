/*
 * load_parallel.c
 *	  Divides the table scan of CREATE INDEX among parallel workers.
 *
 * Threads can only hash.  Worker processes can also detoast values and evaluate the indexed
 * expression, which is most of the work.  Each writes pages of its own, so there is nothing to
 * merge.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/instrument.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "storage/spin.h"
#include "utils/snapmgr.h"

#include "pg/am/load.h"
#include "pg/common/compat.h"

#define KEY_SHARED UINT64CONST(0xF1A5000000000001)
#define KEY_SCAN UINT64CONST(0xF1A5000000000002)

typedef struct Shared
{
	Oid heap;
	Oid index;
	bool concurrent;
	int processes;
	pg_atomic_uint64 records;

	slock_t mutex; /* protects the rest, which are the workers' totals */
	double rows;
	bool broken_hot_chain;
	BufferUsage buffers;
	WalUsage wal;
} Shared;

PGDLLEXPORT void flash_load_main(dsm_segment *segment, shm_toc *toc);

/* The planner's own rule would not count the TOAST table, where most values are. */
static int
plan_workers(const FlashLoad *load)
{
	PlannerGlobal global = {.type = T_PlannerGlobal};
	PlannerInfo root = {.type = T_PlannerInfo, .glob = &global};
	BlockNumber blocks = RelationGetNumberOfBlocks(load->heap);
	int workers = RelationGetParallelWorkers(load->heap, -1);

	if (!IsUnderPostmaster || RelationUsesLocalBuffers(load->heap) || !ActiveSnapshotSet() ||
		!is_parallel_safe(&root, (Node *) load->info->ii_Expressions) ||
		!is_parallel_safe(&root, (Node *) load->info->ii_Predicate))
		return 0;

	if (workers < 0 && OidIsValid(load->heap->rd_rel->reltoastrelid))
	{
		Relation toast = table_open(load->heap->rd_rel->reltoastrelid, AccessShareLock);

		blocks += Min(RelationGetNumberOfBlocks(toast), MaxBlockNumber - blocks);
		table_close(toast, AccessShareLock);
	}
	if (workers < 0)
		workers = (int) Min(blocks / Max(min_parallel_table_scan_size, 1), INT_MAX);
	return Min(workers, max_parallel_maintenance_workers);
}

void
flash_load_main(dsm_segment *segment, shm_toc *toc)
{
	Shared *shared = shm_toc_lookup(toc, KEY_SHARED, false);
	LOCKMODE heap_lock = shared->concurrent ? ShareUpdateExclusiveLock : ShareLock;
	LOCKMODE index_lock = shared->concurrent ? RowExclusiveLock : AccessExclusiveLock;
	FlashLoad load = {.processes = shared->processes, .records = &shared->records};
	BufferUsage buffers = pgBufferUsage;
	WalUsage wal = pgWalUsage;
	double rows;

	load.heap = table_open(shared->heap, heap_lock);
	load.index = index_open(shared->index, index_lock);
	load.info = BuildIndexInfo(load.index);
	load.info->ii_Concurrent = shared->concurrent;
	load.scan = table_beginscan_parallel(load.heap, shm_toc_lookup(toc, KEY_SCAN, false));
	rows = flash_load_rows(&load);

	SpinLockAcquire(&shared->mutex);
	shared->rows += rows;
	shared->broken_hot_chain |= load.info->ii_BrokenHotChain;
	BufferUsageAccumDiff(&shared->buffers, &pgBufferUsage, &buffers);
	WalUsageAccumDiff(&shared->wal, &pgWalUsage, &wal);
	SpinLockRelease(&shared->mutex);

	index_close(load.index, index_lock);
	table_close(load.heap, heap_lock);
}

/* If no worker starts, or there is no shared memory for any, the leader does it all. */
static double
run_leader(FlashLoad *load, int workers, Snapshot snapshot)
{
	ParallelContext *context = CreateParallelContext("flash", "flash_load_main", workers);
	Size scan_size = table_parallelscan_estimate(load->heap, snapshot);
	pg_atomic_uint64 *records = load->records;
	ParallelTableScanDesc scan;
	Shared *shared;
	double rows;

	shm_toc_estimate_chunk(&context->estimator, sizeof(Shared));
	shm_toc_estimate_chunk(&context->estimator, scan_size);
	shm_toc_estimate_keys(&context->estimator, 2);
	InitializeParallelDSM(context);

	shared = shm_toc_allocate(context->toc, sizeof(Shared));
	*shared = (Shared){RelationGetRelid(load->heap), RelationGetRelid(load->index),
					   load->info->ii_Concurrent, workers + 1};
	pg_atomic_init_u64(&shared->records, 0);
	SpinLockInit(&shared->mutex);
	shm_toc_insert(context->toc, KEY_SHARED, shared);
	scan = shm_toc_allocate(context->toc, scan_size);
	table_parallelscan_initialize(load->heap, scan, snapshot);
	shm_toc_insert(context->toc, KEY_SCAN, scan);
	LaunchParallelWorkers(context);

	load->processes = context->nworkers_launched + 1;
	load->records = &shared->records;
	load->scan = table_beginscan_parallel(load->heap, scan);
	rows = flash_load_rows(load);
	WaitForParallelWorkersToFinish(context);

	rows += shared->rows;
	load->info->ii_BrokenHotChain |= shared->broken_hot_chain;
	load->records = records;
	pg_atomic_write_u64(records, pg_atomic_read_u64(&shared->records));
	InstrAccumParallelQuery(&shared->buffers, &shared->wal);
	DestroyParallelContext(context);
	return rows;
}

double
flash_load_in_parallel(FlashLoad *load)
{
	int workers = plan_workers(load);
	Snapshot snapshot = SnapshotAny;
	double rows;

	if (workers == 0)
		return flash_load_rows(load);

	/* A plain build must also index rows that only older snapshots see, so it uses SnapshotAny. */
	EnterParallelMode();
	if (load->info->ii_Concurrent)
		snapshot = RegisterSnapshot(GetTransactionSnapshot());
	rows = run_leader(load, workers, snapshot);
	if (load->info->ii_Concurrent)
		UnregisterSnapshot(snapshot);
	ExitParallelMode();
	return rows;
}
