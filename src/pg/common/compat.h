/*
 * compat.h
 *	  The differences between PostgreSQL 15 and 18, written in the terms of the newest.
 */
#ifndef FLASH_COMMON_COMPAT_H
#define FLASH_COMMON_COMPAT_H

#include "access/htup_details.h"
#include "access/relscan.h"
#include "commands/vacuum.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "nodes/pathnodes.h"
#include "nodes/tidbitmap.h"
#include "optimizer/paths.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000
#error "flash needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM >= 160000
#define flash_guc_malloc(size) guc_malloc(LOG, (size))
#define flash_owns_relation(oid) object_ownercheck(RelationRelationId, (oid), GetUserId())
#define flash_schema_usage(oid) object_aclcheck(NamespaceRelationId, (oid), GetUserId(), ACL_USAGE)
#else
#define flash_guc_malloc(size) malloc(size)
#define flash_owns_relation(oid) pg_class_ownercheck((oid), GetUserId())
#define flash_schema_usage(oid) pg_namespace_aclcheck((oid), GetUserId(), ACL_USAGE)
#endif

/* Before 16, a type's input function has no soft errors. */
#if PG_VERSION_NUM < 160000
#define errsave(context, ...) ereport(ERROR, __VA_ARGS__)
#endif

#if PG_VERSION_NUM >= 180000
#define flash_pathkey_ascends(key) ((key)->pk_cmptype == COMPARE_LT)
#define flash_index_beginscan(table, index, snapshot, keys, orderings)                             \
	index_beginscan((table), (index), (snapshot), NULL, (keys), (orderings))
#else
#define flash_pathkey_ascends(key) ((key)->pk_strategy == BTLessStrategyNumber)
#define flash_index_beginscan index_beginscan
#endif

#if PG_VERSION_NUM >= 180000
#define flash_vacuum_delay_point() vacuum_delay_point(false)
#else
#define flash_vacuum_delay_point() vacuum_delay_point()
#endif

/* What a build does before it evaluates an index's expressions. */
#if PG_VERSION_NUM >= 170000
#define flash_restrict_search_path() RestrictSearchPath()
#else
#define flash_restrict_search_path() ((void) 0)
#endif

/* For a background worker, before it connects.  The limit is meant for clients. */
#if PG_VERSION_NUM >= 170000
#define flash_disable_transaction_timeout()                                                        \
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE)
#else
#define flash_disable_transaction_timeout() ((void) 0)
#endif

/* Runs a query until its receiver declines a row.  It can be run again from there. */
#if PG_VERSION_NUM >= 180000
#define flash_executor_run(query) ExecutorRun((query), ForwardScanDirection, 0)
#else
#define flash_executor_run(query) ExecutorRun((query), ForwardScanDirection, 0, false)
#endif

/* Ranks a path below those that enable_seqscan and the like have turned off. */
static inline void
flash_disable_path(Path *path)
{
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes = PG_INT16_MAX;
#endif
}

/* The members of an equivalence class, with those that were derived for the relation. */
static inline List *
flash_eclass_members(EquivalenceClass *eclass, const RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 180000
	EquivalenceMemberIterator iterator;
	EquivalenceMember *member;
	List *members = NIL;

	setup_eclass_member_iterator(&iterator, eclass, rel->relids);
	while ((member = eclass_member_iterator_next(&iterator)) != NULL)
		members = lappend(members, member);
	return members;
#else
	return eclass->ec_members;
#endif
}

/* Whether a column of a table has a NOT NULL constraint that holds for all rows. */
static inline bool
flash_column_is_not_null(PlannerInfo *root, const RelOptInfo *rel, AttrNumber column)
{
#if PG_VERSION_NUM >= 170000
	return column > 0 && bms_is_member(column, rel->notnullattnums);
#else
	Relation table = RelationIdGetRelation(root->simple_rte_array[rel->relid]->relid);
	bool not_null = column > 0 && TupleDescAttr(RelationGetDescr(table), column - 1)->attnotnull;

	RelationClose(table);
	return not_null;
#endif
}

/* These two lock a leaf of one of GIN's trees for reading, and return the path to it. */
#if PG_VERSION_NUM >= 170000
#define flash_gin_find_entry(tree, scan) ginFindLeafPage((tree), true, false)
#define flash_gin_first_leaf(tree, scan, root)                                                     \
	ginScanBeginPostingTree((tree), (scan)->indexRelation, (root))
#else
#define flash_gin_find_entry(tree, scan) ginFindLeafPage((tree), true, false, (scan)->xs_snapshot)
#define flash_gin_first_leaf(tree, scan, root)                                                     \
	ginScanBeginPostingTree((tree), (scan)->indexRelation, (root), (scan)->xs_snapshot)
#endif

/* One page of a TIDBitmap.  If it is lossy, it has no offsets. */
typedef struct FlashBitmapPage
{
	BlockNumber block;
	bool is_lossy;
	bool recheck;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} FlashBitmapPage;

#if PG_VERSION_NUM < 180000
#define TBMPrivateIterator TBMIterator
#define tbm_begin_private_iterate tbm_begin_iterate
#define tbm_end_private_iterate tbm_end_iterate
#endif

static inline bool
flash_next_bitmap_page(TBMPrivateIterator *iterator, FlashBitmapPage *page)
{
#if PG_VERSION_NUM >= 180000
	TBMIterateResult found;
	TBMIterateResult *next = &found;

	if (!tbm_private_iterate(iterator, next))
		return false;
	page->is_lossy = next->lossy;
	page->count =
		next->lossy ? 0 : tbm_extract_page_tuple(next, page->offsets, lengthof(page->offsets));
#else
	TBMIterateResult *next = tbm_iterate(iterator);

	if (next == NULL)
		return false;
	page->is_lossy = next->ntuples < 0;
	page->count = Max(next->ntuples, 0);
	memcpy(page->offsets, next->offsets, page->count * sizeof(OffsetNumber));
#endif
	page->block = next->blockno;
	page->recheck = next->recheck;
	return true;
}

static inline void
flash_count_scan(IndexScanDesc scan)
{
	pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
	if (scan->instrument)
		scan->instrument->nsearches++;
#endif
}

static inline void
flash_relation_file(Relation relation, Oid *tablespace, Oid *database, Oid *number)
{
#if PG_VERSION_NUM >= 160000
	*tablespace = relation->rd_locator.spcOid;
	*database = relation->rd_locator.dbOid;
	*number = relation->rd_locator.relNumber;
#else
	*tablespace = relation->rd_node.spcNode;
	*database = relation->rd_node.dbNode;
	*number = relation->rd_node.relNode;
#endif
}

static inline bool
flash_pin_if_holds(Relation relation, BlockNumber block, Buffer buffer)
{
#if PG_VERSION_NUM >= 160000
	return ReadRecentBuffer(relation->rd_locator, MAIN_FORKNUM, block, buffer);
#else
	return ReadRecentBuffer(relation->rd_node, MAIN_FORKNUM, block, buffer);
#endif
}

static inline char *
flash_relation_path(Oid tablespace, Oid database, Oid number, int backend)
{
#if PG_VERSION_NUM >= 180000
	return pstrdup(GetRelationPath(database, tablespace, number, backend, MAIN_FORKNUM).str);
#else
	return GetRelationPath(database, tablespace, number, backend, MAIN_FORKNUM);
#endif
}

/*
 * Appends and pins between 1 and 'wanted' blocks, and returns how many.  The caller must ensure
 * that no other process extends the relation meanwhile.
 */
static inline uint32
flash_extend_relation(Relation relation, uint32 wanted, Buffer *buffers)
{
	uint32 added = 1;

#if PG_VERSION_NUM >= 160000
	ExtendBufferedRelBy(BMR_REL(relation), MAIN_FORKNUM, NULL, EB_SKIP_EXTENSION_LOCK, wanted,
						buffers, &added);
#else
	buffers[0] = ReadBuffer(relation, P_NEW);
#endif
	return added;
}

/* What pg_stat_activity shows while a process waits for the device service. */
static inline uint32
flash_device_wait_event(void)
{
#if PG_VERSION_NUM >= 170000
	static uint32 event;

	if (event == 0)
		event = WaitEventExtensionNew("FlashDevice");
	return event;
#else
	return PG_WAIT_EXTENSION;
#endif
}

/* Finds or creates a small area of shared memory, without shared_preload_libraries. */
static inline void *
flash_attach_shared(const char *name, size_t size, void (*initialise)(void *))
{
	bool found;
	void *memory;

#if PG_VERSION_NUM >= 170000
	memory = GetNamedDSMSegment(name, size, initialise, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	memory = ShmemInitStruct(name, size, &found);
	if (!found)
		initialise(memory);
	LWLockRelease(AddinShmemInitLock);
#endif
	return memory;
}

#endif /* FLASH_COMMON_COMPAT_H */
