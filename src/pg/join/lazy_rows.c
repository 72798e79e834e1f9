/*
 * lazy_rows.c
 *	  Goes from a segment's rows to their slots, and from those to TIDs, a page at a time.
 *
 * This is as right as an index scan is, and for the same reasons: see the README.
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

#define TAGS_PER_TASK 2048

typedef struct Tagging
{
	const FlashSegment *segment;
	FlashSortItem *tags;
	size_t count;
} Tagging;

typedef struct Enrolment
{
	FlashRowset *rowset;
	uint32 leaf;
	FlashTempRows *loose;
} Enrolment;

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

/* A tuple has neither the system columns nor the virtual ones. */
static bool
is_stored(Oid table, Expr *key)
{
	Var *column = linitial(pull_var_clause((Node *) key, 0));

	return column->varattno > 0 && get_attgenerated(table, column->varattno) != 'v';
}

/* An index has no dimensions until its first value, and then it has those of the others. */
static bool
has_shape(Relation index, FlashShape *shape)
{
	FlashMeta meta = flash_read_meta(index);

	if (meta.shape.dimensions == 0)
		return true;
	if (shape->dimensions == 0)
		*shape = meta.shape;
	return memcmp(shape, &meta.shape, sizeof(FlashShape)) == 0;
}

bool
flash_can_presume(Oid index, Expr *key)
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

void
flash_rowset_presume(FlashRowset *rowset, Expr *key, uint16 roles)
{
	Relation root = table_open(rowset->index->rd_index->indrelid, NoLock);
	ListCell *cell;

	rowset->presumed_roles = roles;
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

FlashPiece
flash_presumed_piece(const FlashJoinInput *input, uint32 leaf, const FlashMapping *mapping)
{
	uint32 count = mapping->segment.header->rows;
	size_t words = flash_divide_up(count, 32);
	FlashPiece piece = {
		.count = count,
		.rows = flash_alloc(count * sizeof(uint32)),
		.findable = count,
		.allowed = memset(flash_alloc(words * sizeof(uint32)), 0xFF, words * sizeof(uint32)),
		.segment = &mapping->segment,
		.known = flash_zeroed_array(words, sizeof(uint32)),
		.leaf = leaf,
		.span = mapping->file.span,
	};

	if (count % 32 != 0)
		piece.allowed[words - 1] >>= 32 - count % 32;
	return piece;
}

static void
tag_slots(void *argument, size_t task, int thread)
{
	const Tagging *tagging = argument;

	for (size_t i = task * TAGS_PER_TASK; i < Min(tagging->count, (task + 1) * TAGS_PER_TASK); i++)
	{
		FlashSortItem *tag = &tagging->tags[i];
		uint64 slot = flash_segment_row(tagging->segment, tag->number)->slot;

		tag->key = flash_slot_block(slot);
		tag->detail = flash_slot_offset(slot);
	}
}

size_t
flash_piece_presume(FlashJoinInput *input, FlashPiece *piece, FlashSortItem *tags, size_t count)
{
	FlashRowset *rowset = input->rowset;
	FlashReader reader =
		flash_reader(rowset->leaves[piece->leaf].index, &input->metas[piece->leaf], piece->span);
	Tagging tagging = {piece->segment, tags};

	for (size_t i = 0; i < count; i++)
	{
		uint32 position = tags[i].number;

		tags[tagging.count].number = position;
		tagging.count += !flash_is_allowed(piece->known, position);
		piece->known[position / 32] |= 1U << position % 32;
	}
	count = tagging.count;

	flash_parallel_for(tag_slots, &tagging, flash_divide_up(count, TAGS_PER_TASK),
					   input->resources.threads);
	flash_radix_sort(tags, count);
	flash_read_slots(&reader, tags, count);
	flash_radix_sort(tags, count);

	flash_rowset_reserve(rowset, count);
	for (const FlashSortItem *tag = tags; tag < tags + count; tag++)
	{
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		ItemPointerSet(&tid, tag->key, tag->detail);
		piece->rows[tag->number] = ItemPointerIsValid(&tid)
									   ? flash_rowset_add(rowset, piece->leaf, tid,
														  rowset->presumed_roles | FLASH_PRESUMED)
									   : FLASH_NO_ROW;
	}
	return count;
}

void
flash_piece_confirm(FlashJoinInput *input, FlashPiece *piece, const FlashSortItem *tags,
					size_t count)
{
	FlashRowset *rowset = input->rowset;
	uint32 row = rowset->count;

	/* The tags that have a TID are in the order of the roster's last rows. */
	for (size_t i = 0; i < count; i++)
		row -= tags[i].detail != InvalidOffsetNumber;
	flash_confirm_rows(rowset, row);

	for (const FlashSortItem *tag = tags; tag < tags + count; tag++)
	{
		if (tag->detail == InvalidOffsetNumber || rowset->members[row++].roles == 0)
		{
			piece->rows[tag->number] = FLASH_NO_ROW;
			flash_piece_allow(piece, tag->number, false);
		}
	}
}

static void
enrol_page(void *argument, const FlashSlot *slots, int count)
{
	const Enrolment *enrolment = argument;
	FlashRowset *rowset = enrolment->rowset;

	for (const FlashSlot *slot = slots; slot < slots + count; slot++)
		if (slot->hash != NULL)
			flash_add_temp_row(enrolment->loose, slot->number,
							   flash_rowset_add(rowset, enrolment->leaf, slot->record->heap_tid,
												rowset->presumed_roles | FLASH_PRESUMED));
}

void
flash_enrol_span(FlashJoinInput *input, uint32 leaf, FlashSpan span, FlashTempRows *loose)
{
	FlashRowset *rowset = input->rowset;
	FlashReader reader = flash_reader(rowset->leaves[leaf].index, &input->metas[leaf], span);
	FlashBlockList blocks = flash_span_blocks(reader.index, span);
	uint32 first_row = rowset->count;
	size_t kept = loose->count;

	for (BlockNumber i = 0; i < blocks.count; i++)
		flash_visit_block(&reader, flash_nth_block(&blocks, i), enrol_page,
						  &(Enrolment){rowset, leaf, loose});
	flash_confirm_rows(rowset, first_row);

	for (size_t i = kept; i < loose->count; i++)
		if (rowset->members[loose->rows[i].row].roles != 0)
			loose->rows[kept++] = loose->rows[i];
	loose->count = kept;
}
