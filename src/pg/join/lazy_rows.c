/*
 * lazy_rows.c
 *	  Resolves a segment's positions to TIDs, through the index pages if VACUUM has freed any.
 *
 * This is correct for the same reasons as an index scan is.  See src/pg/README.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "pg/common/compat.h"
#include "pg/rowset/page_fetch.h"
#include "pg/join/lazy_rows.h"

#define ITEMS_PER_TASK 2048

typedef struct SlotLookup
{
	const FlashMapping *mapping;
	bool has_tids; /* if so, the items get the rows' TIDs at once, and not their slots */
	FlashSortItem *items;
	size_t count;
} SlotLookup;

typedef struct Loader
{
	FlashRowset *rowset;
	uint32 leaf;
	FlashTempRows *temp_rows;
} Loader;

/* The OIDs of the tables that have the index's rows. */
static List *
list_leaves(Oid index)
{
	Oid root = IndexGetRelation(index, false);
	List *leaves = NIL;
	ListCell *cell;

	if (get_rel_relkind(root) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(root);
	foreach (cell, find_all_inheritors(root, AccessShareLock, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	return leaves;
}

/* Whether the key can be computed from a heap tuple, which lacks system and virtual columns. */
static bool
is_stored(Oid table, Expr *key)
{
	List *columns = pull_var_clause((Node *) key, 0);
	AttrNumber column;

	if (columns == NIL)
		return true;
	column = linitial_node(Var, columns)->varattno;
	return column > 0 && get_attgenerated(table, column) != 'v';
}

/*
 * Whether an index has the same seed and dimensions as those before it.  One without dimensions
 * fits any.  The kinds are not compared, since an index may turn to LSH tables at any time.
 */
static bool
has_shape(Relation index, FlashShape *shape)
{
	FlashMeta meta = flash_read_meta(index);

	if (meta.shape.dimensions == 0)
		return true;
	if (shape->dimensions == 0)
		*shape = meta.shape;
	return shape->dimensions == meta.shape.dimensions && shape->seed == meta.shape.seed;
}

bool
flash_can_load_lazily(Oid index, Expr *key)
{
	FlashShape shape = {0};
	bool can = is_stored(IndexGetRelation(index, false), key);
	ListCell *cell;

	foreach (cell, list_leaves(index))
	{
		Relation heap = table_open(lfirst_oid(cell), NoLock);
		Relation own = flash_leaf_index(heap, index);

		can = can && own != NULL && heap->rd_tableam == GetHeapamTableAmRoutine() &&
			  flash_index_is_usable(own) && has_shape(own, &shape);
		if (own != NULL)
			index_close(own, NoLock);
		table_close(heap, NoLock);
	}
	return can;
}

bool
flash_has_only_lists(Oid index)
{
	bool has = true;
	ListCell *cell;

	foreach (cell, list_leaves(index))
	{
		Relation heap = table_open(lfirst_oid(cell), NoLock);
		Relation own = flash_leaf_index(heap, index);
		FlashMeta meta = {0};

		if (own != NULL && flash_index_is_usable(own))
			meta = flash_read_meta(own);
		has = has && flash_is_list_shape(&meta.shape);
		if (own != NULL)
			index_close(own, NoLock);
		table_close(heap, NoLock);
	}
	return has;
}

void
flash_rowset_make_lazy(FlashRowset *rowset, Expr *key, uint16 roles)
{
	Relation root = table_open(rowset->index->rd_index->indrelid, NoLock);
	ListCell *cell;

	rowset->lazy_roles = roles;
	foreach (cell, list_leaves(RelationGetRelid(rowset->index)))
	{
		uint32 number = flash_rowset_leaf(rowset, lfirst_oid(cell));
		FlashLeaf *leaf = &rowset->leaves[number];
		List *own = map_partition_varattnos(list_make1(key), 1, leaf->heap, root);

		leaf->key = ExecInitExpr(expression_planner(linitial(own)), NULL);
		PredicateLockRelation(leaf->heap, rowset->snapshot);
	}
	table_close(root, NoLock);
}

FlashInnerSegment
flash_lazy_segment(const FlashJoinInput *input, uint32 leaf, const FlashMapping *mapping)
{
	uint32 count = mapping->segment.header->rows;
	size_t size = flash_bitmap_size(count);
	FlashInnerSegment inner = {
		.count = count,
		.rows = flash_alloc(count * sizeof(uint32)),
		.findable = count,
		.allowed = memset(flash_alloc(size), 0xFF, size),
		.segment = &mapping->segment,
		.mapping = mapping,
		.known = flash_zeroed_array(size, 1),
		.leaf = leaf,
	};

	for (uint32 beyond = count; beyond < size * BITS_PER_BYTE; beyond++)
		flash_set_allowed(inner.allowed, beyond, false);
	return inner;
}

static void
look_up_slots(void *argument, size_t task, int thread)
{
	const SlotLookup *lookup = argument;

	for (size_t i = task * ITEMS_PER_TASK; i < Min(lookup->count, (task + 1) * ITEMS_PER_TASK); i++)
	{
		FlashSortItem *item = &lookup->items[i];
		const FlashRow *row = flash_segment_row(&lookup->mapping->segment, item->number);
		ItemPointerData tid = {0};

		if (!lookup->has_tids)
		{
			item->key = flash_slot_block(row->slot);
			item->detail = flash_slot_offset(row->slot);
			continue;
		}
		if (!flash_is_deleted(lookup->mapping, item->number))
			memcpy(&tid, row->heap_tid, sizeof(tid));
		item->key = ItemPointerGetBlockNumberNoCheck(&tid);
		item->detail = ItemPointerGetOffsetNumberNoCheck(&tid);
	}
}

size_t
flash_resolve_positions(FlashJoinInput *input, FlashInnerSegment *inner, FlashSortItem *items,
						size_t count)
{
	FlashRowset *rowset = input->rowset;
	FlashReader reader = flash_reader(rowset->leaves[inner->leaf].index, &input->metas[inner->leaf],
									  inner->mapping->file.span);
	SlotLookup lookup = {inner->mapping, flash_has_tids(inner->mapping, &input->metas[inner->leaf]),
						 items};

	for (size_t i = 0; i < count; i++)
	{
		uint32 position = items[i].number;

		items[lookup.count].number = position;
		lookup.count += !flash_is_allowed(inner->known, position);
		flash_set_allowed(inner->known, position, true);
	}
	count = lookup.count;

	flash_parallel_for(look_up_slots, &lookup, flash_divide_up(count, ITEMS_PER_TASK),
					   input->resources.threads);
	flash_require_intact(inner->mapping);

	/* Sort by index page to read the TIDs, and then by heap page to fetch the rows. */
	if (!lookup.has_tids)
	{
		flash_radix_sort(items, count);
		flash_read_slots(&reader, items, count);
	}
	flash_radix_sort(items, count);

	flash_rowset_reserve(rowset, count);
	for (const FlashSortItem *item = items; item < items + count; item++)
	{
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		ItemPointerSet(&tid, item->key, item->detail);
		inner->rows[item->number] =
			ItemPointerIsValid(&tid)
				? flash_rowset_add(rowset, inner->leaf, tid, rowset->lazy_roles | FLASH_UNCHECKED)
				: FLASH_NO_ROW;
	}
	return count;
}

void
flash_check_positions(FlashJoinInput *input, FlashInnerSegment *inner, const FlashSortItem *items,
					  size_t count)
{
	FlashRowset *rowset = input->rowset;
	uint32 row = rowset->count;

	/* The items that have a TID correspond, in order, to the last rows of the rowset. */
	for (size_t i = 0; i < count; i++)
		row -= items[i].detail != InvalidOffsetNumber;
	flash_check_rows(rowset, row);

	for (const FlashSortItem *item = items; item < items + count; item++)
	{
		if (item->detail == InvalidOffsetNumber || rowset->members[row++].roles == 0)
		{
			inner->rows[item->number] = FLASH_NO_ROW;
			flash_allow_position(inner, item->number, false);
		}
	}
}

static void
load_page(void *argument, const FlashSlot *slots, int count)
{
	const Loader *loader = argument;
	FlashRowset *rowset = loader->rowset;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
		if (slot->hash != NULL)
			flash_add_temp_row(loader->temp_rows, slot->number,
							   flash_rowset_add(rowset, loader->leaf, slot->record->heap_tid,
												rowset->lazy_roles | FLASH_UNCHECKED));
}

void
flash_load_span(FlashJoinInput *input, uint32 leaf, FlashSpan span, FlashTempRows *temp_rows)
{
	FlashRowset *rowset = input->rowset;
	FlashReader reader = flash_reader(rowset->leaves[leaf].index, &input->metas[leaf], span);
	FlashBlockList blocks = flash_span_blocks(reader.index, span);
	uint32 first_row = rowset->count;
	size_t kept = temp_rows->count;

	for (BlockNumber i = 0; i < blocks.count; i++)
		flash_visit_block(&reader, flash_nth_block(&blocks, i), load_page,
						  &(Loader){rowset, leaf, temp_rows});
	flash_check_rows(rowset, first_row);

	for (size_t i = kept; i < temp_rows->count; i++)
		if (rowset->members[temp_rows->rows[i].row].roles != 0)
			temp_rows->rows[kept++] = temp_rows->rows[i];
	temp_rows->count = kept;
}
