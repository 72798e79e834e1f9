/*
 * join_load.c
 *	  Sorts a roster's rows into pieces.
 *
 * A row is looked for in its index's image, then in the pages.  If it is in neither, its value is
 * hashed anew.  That also serves for the indexes that cannot be used, or are not worth reading.
 */
#include "postgres.h"

#include "storage/predicate.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/common/compat.h"
#include "pg/gpu/device.h"
#include "pg/join/temp_segment.h"
#include "pg/join/lazy_rows.h"
#include "pg/rowset/slot_map.h"
#include "pg/segments/compaction.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"

/* Hashing a row from the heap takes as long as reading so many records. */
#define RECORDS_PER_HASH 64

/* So many private pieces are kept, and they share maintenance_work_mem with one that is not. */
#define KEPT_PIECES 3

/* A segment's rows are in no order that the roster or the pages know, so each look-up is a miss. */
#define PREFETCH_ROWS 32

typedef struct Sorting
{
	FlashJoinInput *input;
	bool *placed; /* for each row */
	FlashTempRows loose;
} Sorting;

static double
record_count(const FlashMeta *meta)
{
	return meta->shape.dimensions == 0 ? 0
									   : (double) (meta->blocks - 1) * flash_records_per_page(meta);
}

/* The largest index is the model.  Partitions are small only if they are so together. */
static void
read_metas(FlashJoinInput *input)
{
	const FlashRowset *rowset = input->rowset;
	uint64 full_pages = 0;
	FlashMeta together;

	input->metas = palloc0(Max(rowset->leaf_count, 1) * sizeof(FlashMeta));
	for (uint32 i = 0; i < rowset->leaf_count; i++)
	{
		Relation index = rowset->leaves[i].index;

		PredicateLockRelation(index, rowset->snapshot);
		pgstat_count_index_scan(index);
		input->metas[i] = flash_read_meta(index);
		flash_ignore_dead_dimensions(index, &input->metas[i]);
		input->recall = Max(input->recall, flash_index_recall(index));
		full_pages += Max(input->metas[i].blocks, 2) - 2;
		if (record_count(&input->metas[i]) > record_count(&input->metas[input->model]))
			input->model = i;
	}

	together = input->metas[input->model];
	together.blocks = (BlockNumber) Min(full_pages + 2, MaxBlockNumber);
	if (flash_is_small(&together))
		input->recall = 1;
}

static bool
has_model_shape(const FlashJoinInput *input, uint32 leaf)
{
	return memcmp(&input->metas[leaf].shape, flash_join_input_shape(input), sizeof(FlashShape)) ==
		   0;
}

static bool
is_worth_reading(const FlashJoinInput *input, uint32 number)
{
	const FlashLeaf *leaf = &input->rowset->leaves[number];
	const FlashMeta *meta = &input->metas[number];

	return flash_index_is_usable(leaf->index) && has_model_shape(input, number) &&
		   (double) leaf->count * RECORDS_PER_HASH >= record_count(meta);
}

/*
 * Only an index that was built after the snapshot's rows were deleted can lack the dimensions that
 * those have.
 */
static void
settle_shape(FlashJoinInput *input)
{
	FlashShape *shape = &input->metas[input->model].shape;

	for (uint32 row = 0; row < input->rowset->count && shape->dimensions == 0; row++)
	{
		Datum datum = flash_row_value(input->values, row);

		if (datum != (Datum) 0)
			shape->dimensions = flash_join_input_read(input, datum).dimensions;
	}
}

void
flash_piece_allow(FlashPiece *piece, uint32 position, bool allowed)
{
	if (flash_is_allowed(piece->allowed, position) == allowed)
		return;
	piece->allowed[position / 32] ^= 1U << position % 32;
	piece->findable += allowed ? 1 : -1;
}

void
flash_add_temp_row(FlashTempRows *loose, uint64 slot, uint32 row)
{
	if (loose->count == loose->capacity)
	{
		loose->capacity = 2 * loose->capacity + 1;
		loose->rows = repalloc_huge(loose->rows, loose->capacity * sizeof(FlashTempRow));
	}
	loose->rows[loose->count++] = (FlashTempRow){slot, row};
}

static void
append_piece(FlashJoinInput *input, FlashPiece piece)
{
	input->findable = (uint32) Min((uint64) input->findable + piece.findable, FLASH_NO_ROW);
	input->pieces = repalloc(input->pieces, (input->piece_count + 1) * sizeof(FlashPiece));
	input->pieces[input->piece_count++] = piece;
}

/* Takes a piece whose rows are known, unless none of them is on the roster. */
static void
add_piece(FlashJoinInput *input, FlashPiece piece)
{
	const FlashMember *members = input->rowset->members;
	uint32 sources = 0;

	piece.allowed = flash_zeroed_array(flash_divide_up(piece.count, 32), sizeof(uint32));
	piece.roles = flash_alloc(piece.count);
	for (uint32 position = 0; position < piece.count; position++)
	{
		uint32 row = piece.rows[position];
		uint8 roles = row == FLASH_NO_ROW ? 0 : members[row].roles;
		uint32 ahead = piece.rows[Min(position + PREFETCH_ROWS, piece.count - 1)];

		CHECK_FOR_INTERRUPTS();
		__builtin_prefetch(&members[ahead == FLASH_NO_ROW ? 0 : ahead]);
		piece.roles[position] = roles;
		flash_piece_allow(&piece, position, roles & FLASH_FINDABLE);
		sources += (roles & FLASH_SOURCE) != 0;
		input->is_symmetric &= roles == 0 || roles == FLASH_BOTH_ROLES;
	}
	if (piece.findable == 0 && sources == 0)
		return;

	input->sources += sources;
	append_piece(input, piece);
}

static void
add_shared_piece(FlashJoinInput *input, const FlashClaims *claims, const FlashImage *image,
				 int number)
{
	const FlashSegment *segment = &image->mappings[number]->segment;
	FlashPiece piece = {.count = segment->header->rows, .segment = segment};

	piece.rows = flash_alloc(piece.count * sizeof(uint32));
	for (uint32 first = 0; first < piece.count; first += PREFETCH_ROWS)
	{
		uint32 count = Min(PREFETCH_ROWS, piece.count - first);
		const FlashClaim *found[PREFETCH_ROWS];

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < count; i++)
		{
			__builtin_prefetch(
				flash_segment_row(segment, Min(first + i + PREFETCH_ROWS, piece.count - 1)));
			found[i] = flash_slot_claim(claims, flash_segment_row(segment, first + i)->slot);
			__builtin_prefetch(found[i]);
		}
		for (uint32 i = 0; i < count; i++)
			piece.rows[first + i] =
				found[i] && found[i]->segment == number ? found[i]->row : FLASH_NO_ROW;
	}
	add_piece(input, piece);
}

/* Folding costs less than even one pass of many queries over the rows that it would fold. */
static FlashImage
complete_image(const FlashJoinInput *input, uint32 leaf)
{
	Relation index = input->rowset->leaves[leaf].index;

	flash_complete_image(index, LOG);
	return flash_map_image(index, &input->metas[leaf]);
}

static void
place_by_records(Sorting *sorting, uint32 number)
{
	FlashJoinInput *input = sorting->input;
	const FlashLeaf *leaf = &input->rowset->leaves[number];
	FlashImage image = complete_image(input, number);
	FlashClaims claims = flash_claim_rows(input->rowset, leaf, &input->metas[number], &image);

	for (int i = 0; i < image.count; i++)
		add_shared_piece(input, &claims, &image, i);

	for (BlockNumber block = 0; block < claims.blocks; block++)
	{
		const FlashClaim *first = &claims.claims[claims.starts[block]];

		CHECK_FOR_INTERRUPTS();
		for (const FlashClaim *claim = first; claim < &claims.claims[claims.starts[block + 1]];
			 claim++)
		{
			if (claim->row == FLASH_NO_ROW)
				continue;
			if (claim->segment == FLASH_CLAIM_UNFOLDED && !sorting->placed[claim->row])
				flash_add_temp_row(&sorting->loose,
								   flash_slot_number(block, claim - first + FirstOffsetNumber),
								   claim->row);
			sorting->placed[claim->row] = true;
		}
	}
	flash_claims_free(&claims);
}

/* Sources are all asked about, so their rows are all fetched at once. */
static void
confirm_all(FlashJoinInput *input, FlashPiece *piece)
{
	FlashSortItem *tags = flash_alloc(piece->count * sizeof(FlashSortItem));

	piece->roles = flash_alloc(piece->count);
	for (uint32 position = 0; position < piece->count; position++)
		tags[position].number = position;
	flash_piece_confirm(input, piece, tags, flash_piece_presume(input, piece, tags, piece->count));
	for (uint32 position = 0; position < piece->count; position++)
		piece->roles[position] =
			piece->rows[position] == FLASH_NO_ROW ? 0 : input->rowset->presumed_roles;

	input->sources += piece->findable;
	pfree(piece->known);
	piece->known = NULL;
	pfree(tags);
}

static void
presume_rows(FlashJoinInput *input, uint32 leaf, FlashTempRows *loose)
{
	FlashImage image = complete_image(input, leaf);

	for (int i = 0; i < image.count; i++)
	{
		FlashPiece piece = flash_presumed_piece(input, leaf, image.mappings[i]);

		if (input->rowset->presumed_roles & FLASH_SOURCE)
			confirm_all(input, &piece);
		if (piece.findable > 0)
			append_piece(input, piece);
		flash_progress_slot_advance(input->gauge, piece.count);
	}
	flash_enrol_span(input, leaf, (FlashSpan){flash_image_end(&image), input->metas[leaf].sequence},
					 loose);
}

const FlashSegment *
flash_piece_segment(FlashJoinInput *input, const FlashPiece *piece)
{
	if (piece->segment)
		return piece->segment;

	if (piece != input->passing_piece)
	{
		MemoryContext caller = MemoryContextSwitchTo(input->passing_context);

		MemoryContextReset(input->passing_context);
		input->passing_segment = flash_temp_segment(input, piece, true);
		input->passing_piece = piece;
		MemoryContextSwitchTo(caller);
	}
	return input->passing_segment;
}

static void
add_private_pieces(FlashJoinInput *input, const FlashTempRows *loose)
{
	FlashSegmentHeader empty = {.shape = *flash_join_input_shape(input)};
	size_t fit =
		input->resources.memory / (KEPT_PIECES + 1) / flash_segment_layout(&empty).row_size;
	size_t most = Min(Max(fit, FLASH_BLOCK_ROWS), FLASH_MAX_SEGMENT_ROWS);

	for (size_t first = 0; first < loose->count; first += most)
	{
		FlashPiece piece = {.loose = loose->rows + first,
							.loose_count = Min(most, loose->count - first)};
		const FlashSegment *segment;

		if (first < KEPT_PIECES * most)
			piece.segment = flash_temp_segment(input, &piece, false);
		segment = flash_piece_segment(input, &piece);
		input->passing_piece = NULL;

		piece.count = segment->header->rows;
		piece.rows = flash_alloc(piece.count * sizeof(uint32));
		for (uint32 position = 0; position < piece.count; position++)
			piece.rows[position] = (uint32) flash_segment_row(segment, position)->slot;
		add_piece(input, piece);
	}
}

static int
compare_pieces(const void *a, const void *b)
{
	uint32 left = ((const FlashPiece *) a)->findable;
	uint32 right = ((const FlashPiece *) b)->findable;

	return (left < right) - (left > right);
}

static FlashTempRows
sort_enrolled(FlashJoinInput *input)
{
	FlashRowset *rowset = input->rowset;
	Sorting sorting = {input, flash_zeroed_array(rowset->count, sizeof(bool)), {.rows = palloc(0)}};

	flash_progress_slot_enter(input->gauge, FLASH_PHASE_INDEX, rowset->count);
	flash_rowset_seal(rowset);
	for (uint32 leaf = 0; leaf < rowset->leaf_count; leaf++)
	{
		if (is_worth_reading(input, leaf))
			place_by_records(&sorting, leaf);
		flash_progress_slot_advance(input->gauge, rowset->leaves[leaf].count);
	}
	flash_rowset_forget_tids(rowset);

	for (uint32 row = 0; row < rowset->count; row++)
		if (!sorting.placed[row] && rowset->members[row].roles != 0)
			flash_add_temp_row(&sorting.loose, 0, row);
	pfree(sorting.placed);
	return sorting.loose;
}

/* An index of another shape got its first value after the snapshot was taken. */
static FlashTempRows
sort_presumed(FlashJoinInput *input)
{
	FlashTempRows loose = {.rows = palloc(0)};

	for (uint32 leaf = 0; leaf < input->rowset->leaf_count; leaf++)
		if (has_model_shape(input, leaf))
			presume_rows(input, leaf, &loose);
	return loose;
}

static void
make_pieces(FlashJoinInput *input)
{
	FlashTempRows loose =
		input->rowset->presumed_roles != 0 ? sort_presumed(input) : sort_enrolled(input);

	add_private_pieces(input, &loose);
	qsort(input->pieces, input->piece_count, sizeof(FlashPiece), compare_pieces);
}

FlashJoinInput *
flash_join_input_open(FlashRowset *rowset, FlashSearchTerms terms, FlashProgressSlot *gauge)
{
	FlashJoinInput *input = palloc(sizeof(FlashJoinInput));

	*input = (FlashJoinInput){
		.rowset = rowset,
		.terms = terms,
		.gauge = gauge,
		.resources = flash_resources(),
		.is_symmetric = true,
		.pieces = palloc(0),
		.passing_context =
			AllocSetContextCreate(CurrentMemoryContext, "flash piece", ALLOCSET_DEFAULT_SIZES),
	};
	input->values = flash_values_begin(rowset, terms.metric, input->resources.memory);

	read_metas(input);
	settle_shape(input);
	if (flash_join_input_shape(input)->dimensions != 0)
		make_pieces(input);
	return input;
}

void
flash_join_input_close(FlashJoinInput *input)
{
	flash_values_end(input->values);
}

FlashValue
flash_join_input_read(const FlashJoinInput *input, Datum datum)
{
	Relation index = input->rowset->leaves[input->model].index;
	FlashValue value = flash_column_type(index)->read(datum);

	flash_check_shape(index, flash_join_input_shape(input), &value);
	return value;
}
