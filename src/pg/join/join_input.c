/*
 * join_input.c
 *	  Sorts a roster's rows into pieces.
 *
 * A row is looked for in its index's image, then in the pages.  If it is in neither, its value is
 * hashed anew.  That also serves for the indexes that cannot be used, or are not worth reading.
 */
#include "postgres.h"

#include "storage/predicate.h"
#include "utils/memutils.h"

#include "core/util/host.h"
#include "pg/am/options.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/join/temp_segment.h"
#include "pg/rowset/lazy_visibility.h"
#include "pg/rowset/slot_map.h"
#include "pg/segments/compaction.h"
#include "pg/storage/dimensions.h"
#include "pg/types/column.h"

/* Hashing a row from the heap takes as long as reading so many records. */
#define RECORDS_PER_HASH 64

/* So many private pieces are kept, and they share maintenance_work_mem with one that is not. */
#define KEPT_PIECES 3

/* A segment's rows are in no order that the roster or the pages know, so each look-up is a miss. */
#define PREFETCH_ROWS 32

typedef struct Sorting
{
	FlashCorpus *corpus;
	bool *placed; /* for each row */
	FlashLooseList loose;
} Sorting;

static double
record_count(const FlashMeta *meta)
{
	return meta->shape.dimensions == 0 ? 0
									   : (double) (meta->blocks - 1) * flash_records_per_page(meta);
}

/* The largest index is the model.  Partitions are small only if they are so together. */
static void
read_metas(FlashCorpus *corpus)
{
	const FlashRoster *roster = corpus->roster;
	uint64 full_pages = 0;
	FlashMeta together;

	corpus->metas = palloc0(Max(roster->leaf_count, 1) * sizeof(FlashMeta));
	for (uint32 i = 0; i < roster->leaf_count; i++)
	{
		Relation index = roster->leaves[i].index;

		PredicateLockRelation(index, roster->snapshot);
		pgstat_count_index_scan(index);
		corpus->metas[i] = flash_read_meta(index);
		flash_ignore_dead_dimensions(index, &corpus->metas[i]);
		corpus->recall = Max(corpus->recall, flash_index_recall(index));
		full_pages += Max(corpus->metas[i].blocks, 2) - 2;
		if (record_count(&corpus->metas[i]) > record_count(&corpus->metas[corpus->model]))
			corpus->model = i;
	}

	together = corpus->metas[corpus->model];
	together.blocks = (BlockNumber) Min(full_pages + 2, MaxBlockNumber);
	if (flash_is_small(&together))
		corpus->recall = 1;
}

static bool
has_model_shape(const FlashCorpus *corpus, uint32 leaf)
{
	return memcmp(&corpus->metas[leaf].shape, flash_corpus_shape(corpus), sizeof(FlashShape)) == 0;
}

static bool
is_worth_reading(const FlashCorpus *corpus, uint32 number)
{
	const FlashLeaf *leaf = &corpus->roster->leaves[number];
	const FlashMeta *meta = &corpus->metas[number];

	return flash_index_is_usable(leaf->index) && has_model_shape(corpus, number) &&
		   (double) leaf->count * RECORDS_PER_HASH >= record_count(meta);
}

/*
 * Only an index that was built after the snapshot's rows were deleted can lack the dimensions that
 * those have.
 */
static void
settle_shape(FlashCorpus *corpus)
{
	FlashShape *shape = &corpus->metas[corpus->model].shape;

	for (uint32 row = 0; row < corpus->roster->count && shape->dimensions == 0; row++)
	{
		Datum datum = flash_row_value(corpus->values, row);

		if (datum != (Datum) 0)
			shape->dimensions = flash_corpus_read(corpus, datum).dimensions;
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
flash_add_loose(FlashLooseList *loose, uint64 slot, uint32 row)
{
	if (loose->count == loose->capacity)
	{
		loose->capacity = 2 * loose->capacity + 1;
		loose->rows = repalloc_huge(loose->rows, loose->capacity * sizeof(FlashLooseRow));
	}
	loose->rows[loose->count++] = (FlashLooseRow){slot, row};
}

static void
append_piece(FlashCorpus *corpus, FlashPiece piece)
{
	corpus->findable = (uint32) Min((uint64) corpus->findable + piece.findable, FLASH_NO_ROW);
	corpus->pieces = repalloc(corpus->pieces, (corpus->piece_count + 1) * sizeof(FlashPiece));
	corpus->pieces[corpus->piece_count++] = piece;
}

/* Takes a piece whose rows are known, unless none of them is on the roster. */
static void
add_piece(FlashCorpus *corpus, FlashPiece piece)
{
	const FlashMember *members = corpus->roster->members;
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
		corpus->is_symmetric &= roles == 0 || roles == FLASH_BOTH_ROLES;
	}
	if (piece.findable == 0 && sources == 0)
		return;

	corpus->sources += sources;
	append_piece(corpus, piece);
}

static void
add_shared_piece(FlashCorpus *corpus, const FlashClaims *claims, const FlashImage *image,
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
	add_piece(corpus, piece);
}

/* Folding costs less than even one pass of many queries over the rows that it would fold. */
static FlashImage
complete_image(const FlashCorpus *corpus, uint32 leaf)
{
	Relation index = corpus->roster->leaves[leaf].index;

	flash_complete_image(index, LOG);
	return flash_map_image(index, &corpus->metas[leaf]);
}

static void
place_by_records(Sorting *sorting, uint32 number)
{
	FlashCorpus *corpus = sorting->corpus;
	const FlashLeaf *leaf = &corpus->roster->leaves[number];
	FlashImage image = complete_image(corpus, number);
	FlashClaims claims = flash_claim_rows(corpus->roster, leaf, &corpus->metas[number], &image);

	for (int i = 0; i < image.count; i++)
		add_shared_piece(corpus, &claims, &image, i);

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
				flash_add_loose(&sorting->loose,
								flash_slot_number(block, claim - first + FirstOffsetNumber),
								claim->row);
			sorting->placed[claim->row] = true;
		}
	}
	flash_claims_free(&claims);
}

/* Sources are all asked about, so their rows are all fetched at once. */
static void
confirm_all(FlashCorpus *corpus, FlashPiece *piece)
{
	FlashTag *tags = flash_alloc(piece->count * sizeof(FlashTag));

	piece->roles = flash_alloc(piece->count);
	for (uint32 position = 0; position < piece->count; position++)
		tags[position].number = position;
	flash_piece_confirm(corpus, piece, tags,
						flash_piece_presume(corpus, piece, tags, piece->count));
	for (uint32 position = 0; position < piece->count; position++)
		piece->roles[position] =
			piece->rows[position] == FLASH_NO_ROW ? 0 : corpus->roster->presumed_roles;

	corpus->sources += piece->findable;
	pfree(piece->known);
	piece->known = NULL;
	pfree(tags);
}

static void
presume_rows(FlashCorpus *corpus, uint32 leaf, FlashLooseList *loose)
{
	FlashImage image = complete_image(corpus, leaf);

	for (int i = 0; i < image.count; i++)
	{
		FlashPiece piece = flash_presumed_piece(corpus, leaf, image.mappings[i]);

		if (corpus->roster->presumed_roles & FLASH_SOURCE)
			confirm_all(corpus, &piece);
		if (piece.findable > 0)
			append_piece(corpus, piece);
		flash_gauge_advance(corpus->gauge, piece.count);
	}
	flash_enrol_span(corpus, leaf,
					 (FlashSpan){flash_image_end(&image), corpus->metas[leaf].sequence}, loose);
}

const FlashSegment *
flash_piece_segment(FlashCorpus *corpus, const FlashPiece *piece)
{
	if (piece->segment)
		return piece->segment;

	if (piece != corpus->passing_piece)
	{
		MemoryContext caller = MemoryContextSwitchTo(corpus->passing_context);

		MemoryContextReset(corpus->passing_context);
		corpus->passing_segment = flash_loose_segment(corpus, piece, true);
		corpus->passing_piece = piece;
		MemoryContextSwitchTo(caller);
	}
	return corpus->passing_segment;
}

static void
add_private_pieces(FlashCorpus *corpus, const FlashLooseList *loose)
{
	FlashSegmentHeader empty = {.shape = *flash_corpus_shape(corpus)};
	size_t fit =
		corpus->resources.memory / (KEPT_PIECES + 1) / flash_segment_layout(&empty).row_size;
	size_t most = Min(Max(fit, FLASH_BLOCK_ROWS), FLASH_MAX_SEGMENT_ROWS);

	for (size_t first = 0; first < loose->count; first += most)
	{
		FlashPiece piece = {.loose = loose->rows + first,
							.loose_count = Min(most, loose->count - first)};
		const FlashSegment *segment;

		if (first < KEPT_PIECES * most)
			piece.segment = flash_loose_segment(corpus, &piece, false);
		segment = flash_piece_segment(corpus, &piece);
		corpus->passing_piece = NULL;

		piece.count = segment->header->rows;
		piece.rows = flash_alloc(piece.count * sizeof(uint32));
		for (uint32 position = 0; position < piece.count; position++)
			piece.rows[position] = (uint32) flash_segment_row(segment, position)->slot;
		add_piece(corpus, piece);
	}
}

static int
compare_pieces(const void *a, const void *b)
{
	uint32 left = ((const FlashPiece *) a)->findable;
	uint32 right = ((const FlashPiece *) b)->findable;

	return (left < right) - (left > right);
}

static FlashLooseList
sort_enrolled(FlashCorpus *corpus)
{
	FlashRoster *roster = corpus->roster;
	Sorting sorting = {
		corpus, flash_zeroed_array(roster->count, sizeof(bool)), {.rows = palloc(0)}};

	flash_gauge_enter(corpus->gauge, FLASH_PHASE_INDEX, roster->count);
	flash_roster_seal(roster);
	for (uint32 leaf = 0; leaf < roster->leaf_count; leaf++)
	{
		if (is_worth_reading(corpus, leaf))
			place_by_records(&sorting, leaf);
		flash_gauge_advance(corpus->gauge, roster->leaves[leaf].count);
	}
	flash_roster_forget_tids(roster);

	for (uint32 row = 0; row < roster->count; row++)
		if (!sorting.placed[row] && roster->members[row].roles != 0)
			flash_add_loose(&sorting.loose, 0, row);
	pfree(sorting.placed);
	return sorting.loose;
}

/* An index of another shape got its first value after the snapshot was taken. */
static FlashLooseList
sort_presumed(FlashCorpus *corpus)
{
	FlashLooseList loose = {.rows = palloc(0)};

	for (uint32 leaf = 0; leaf < corpus->roster->leaf_count; leaf++)
		if (has_model_shape(corpus, leaf))
			presume_rows(corpus, leaf, &loose);
	return loose;
}

static void
make_pieces(FlashCorpus *corpus)
{
	FlashLooseList loose =
		corpus->roster->presumed_roles != 0 ? sort_presumed(corpus) : sort_enrolled(corpus);

	add_private_pieces(corpus, &loose);
	qsort(corpus->pieces, corpus->piece_count, sizeof(FlashPiece), compare_pieces);
}

FlashCorpus *
flash_corpus_open(FlashRoster *roster, FlashSearchTerms terms, FlashGauge *gauge)
{
	FlashCorpus *corpus = palloc(sizeof(FlashCorpus));

	*corpus = (FlashCorpus){
		.roster = roster,
		.terms = terms,
		.gauge = gauge,
		.resources = flash_resources(),
		.is_symmetric = true,
		.pieces = palloc(0),
		.passing_context =
			AllocSetContextCreate(CurrentMemoryContext, "flash piece", ALLOCSET_DEFAULT_SIZES),
	};
	corpus->values = flash_values_begin(roster, terms.metric, corpus->resources.memory);

	read_metas(corpus);
	settle_shape(corpus);
	if (flash_corpus_shape(corpus)->dimensions != 0)
		make_pieces(corpus);
	return corpus;
}

void
flash_corpus_close(FlashCorpus *corpus)
{
	flash_values_end(corpus->values);
}

FlashValue
flash_corpus_read(const FlashCorpus *corpus, Datum datum)
{
	Relation index = corpus->roster->leaves[corpus->model].index;
	FlashValue value = flash_column_type(index)->read(datum);

	flash_check_shape(index, flash_corpus_shape(corpus), &value);
	return value;
}
