/*
 * segment.h
 *	  The layout of a segment: one immutable file of an index's image.
 *
 *	  header      a FlashSegmentHeader
 *	  rows        a FlashRow for each row, cell by cell; all the rest is derived from these
 *	  mean        the rows' mean direction
 *	  cells       a FlashCell for each cell, and one for the end
 *	  centroids   the mean direction in each cell
 *	  radii       the length of the longest residual in each cell
 *	  pack        the centroids again, as a FlashPack, if there are several
 *	  blocks      for every 32 rows, a FlashBlock, FlashShortBlock, FlashBitBlock or FlashGridBlock
 *	  token rows  a FlashTokenRow for each multi-vector row, after one that is zero
 *	  tokens      the distinct nearest centroids of each such row's vectors; see plaid/plaid.h
 *	  reservoirs  those of the LSH tables, table by table
 *	  entries     the row numbers that the reservoirs hold, table by table
 *	  lists       a FlashList for each inverted list, after one that is zero
 *	  postings    those of the lists, list by list; see inverted/lists.h
 *	  norm ranges one for each window of the lists
 *	  columns     a FlashColumn for each filter column
 *	  features    the rows' values, if the index keeps them; see quantize/features.h
 *	  partition   tables of the parts of sets that have features; see lsh/partition.h
 *	  TID map     the row that has each heap TID; see tid_map.h
 *	  extremes    the rows whose norms are zero, tiny or huge; see extreme_rows.h
 *	  NULL pages  the index's pages that have records of NULL values, which are not rows
 *	  origin      the host's proof of where the rows came from
 *	  checksums   one for each block of all the above; see checksum.h
 *
 * If the kind of value has signatures, a segment without learned cells has all its rows in one
 * cell.  Voronoi cells have no radii, and a FlashGrid or nothing as their mean.  Their centroids
 * are rows, and their pack is the blocks of those; see voronoi/centres.h.  Multi-vector rows have
 * no cells, but their vectors have centroids; see plaid/train.h.
 *
 * Long sparse vectors may have secondary lists beside their tables; see inverted/inverted.h.  The
 * three parts of those follow the features.
 *
 * The parts from the TID map on are the directories.  Only the segments of an image have them.
 * Nothing that follows the features is uploaded to a device.
 *
 * A segment can be built again from the index's pages, so this format may change.  But files last
 * through an upgrade, so any change to the layout or its meaning must raise FLASH_SEGMENT_MAGIC. So
 * must any change to what the same rows produce, because flash_check() compares that.
 */
#ifndef FLASH_SEGMENT_SEGMENT_H
#define FLASH_SEGMENT_SEGMENT_H

#include <stdbool.h>
#include <string.h>

#include "core/quantize/bits.h"
#include "core/quantize/grid.h"
#include "core/quantize/family.h"
#include "core/quantize/fastscan.h"
#include "core/quantize/pack.h"
#include "core/quantize/short_code.h"
#include "core/segment/filter.h"
#include "core/segment/size_class.h"

#define FLASH_SEGMENT_MAGIC 0x464c533f

#define FLASH_ORIGIN_SIZE 152
#define FLASH_CHECKSUM_BLOCK 1024

/*
 * The first limit lets a small multiple of the rows be counted in 32 bits.  A segment with LSH
 * tables has the second, so that positions among a table's entries fit 32 bits.
 */
#define FLASH_MAX_SEGMENT_ROWS (1U << 28)
#define FLASH_MAX_TABLE_ROWS (1U << 26)
#define FLASH_NO_ROW UINT32_MAX

/* A posting has 24 bits for its row.  Positions among the postings and the features have 32. */
#define FLASH_MAX_LIST_ROWS (1U << 24)
#define FLASH_MAX_SEGMENT_FEATURES ((uint64_t) 1 << 31)
#define FLASH_FEATURES_ALIGNMENT 4
#define FLASH_MAX_FEATURES_SIZE ((uint64_t) UINT32_MAX * FLASH_FEATURES_ALIGNMENT)

/* Inverted lists are searched for so many rows at a time. */
#define FLASH_LIST_WINDOW 8192

/* ivf/calibrate.h explains these. */
#define FLASH_RANK_BANDS 3
#define FLASH_BETWEEN_BAND FLASH_RANK_BANDS
#define FLASH_BANDS (FLASH_RANK_BANDS + 1)
#define FLASH_MARGIN_RATIO_LEVELS 7
#define FLASH_MAX_MARGIN_RATIO 2.0F
#define FLASH_VECTOR_METRICS 3
#define FLASH_CELL_METRICS 2 /* the most that Voronoi cells are calibrated for */

typedef struct FlashMarginRatios
{
	float quantiles[FLASH_BANDS][FLASH_MARGIN_RATIO_LEVELS];
	float between_chord;
} FlashMarginRatios;

/* The options of LSH tables.  0 leaves a choice to flash_plan_tables().  Stored in the metapage. */
typedef struct FlashTableOptions
{
	uint32_t count;
	uint32_t hashes;
	uint32_t bucket_bits;
	uint32_t reservoir_size;
	uint32_t insert_probes;
	float reservoir_fraction;
} FlashTableOptions;

static_assert(sizeof(FlashTableOptions) == 24, "FlashTableOptions is stored");

/* The sizes of one segment's LSH tables. */
typedef struct FlashTables
{
	uint32_t count; /* 0 if the segment has no tables */
	uint32_t hashes;
	uint32_t bucket_bits;
	uint32_t reservoirs; /* in each table */
	uint32_t reservoir_size;
	uint32_t insert_probes;
} FlashTables;

static_assert(sizeof(FlashTables) == 24, "FlashTables is in segment files");

/*
 * A uniform sample of the rows that were offered to it: min(offered, reservoir_size) entries of its
 * table, from 'start' on.
 */
typedef struct FlashReservoir
{
	uint32_t start;
	uint32_t offered;
} FlashReservoir;

/* An inverted list.  Its postings start at the 'end' of the list before it. */
typedef struct FlashList
{
	uint32_t end;
	uint16_t max_weight; /* see flash_list_max_weight() */
	uint8_t max_level;
	uint8_t padding;
} FlashList;

typedef struct FlashNormRange
{
	float min;
	float max;
} FlashNormRange;

/* A multi-vector row.  Its tokens start at the 'end' of the row before it. */
typedef struct FlashTokenRow
{
	uint32_t end;
	float norm;
} FlashTokenRow;

/* The features of a segment's rows.  All is zero if it has none. */
typedef struct FlashFeatureTotals
{
	uint64_t size;	/* in bytes, with each row's rounded up to FLASH_FEATURES_ALIGNMENT */
	uint64_t count; /* of all rows */
	uint32_t most;	/* of one row */
	uint32_t parts; /* the sum of their flash_set_parts(), or UINT32_MAX if that is too great */
} FlashFeatureTotals;

/* The option "buckets", which chooses the search structure.  Stored in the metapage. */
typedef enum FlashBuckets
{
	FLASH_BUCKETS_AUTO,
	FLASH_BUCKETS_LSH,
	FLASH_BUCKETS_LEARNED,
	FLASH_BUCKETS_INVERTED
} FlashBuckets;

/* The options of an index that decide how its segments are built. */
typedef struct FlashSegmentOptions
{
	FlashShape shape;
	FlashTableOptions tables;
	FlashBuckets buckets;
	uint32_t columns;
} FlashSegmentOptions;

/* The sizes of the directories.  The host sets these before it lays a segment out. */
typedef struct FlashDirectories
{
	uint32_t has_tid_map;
	uint32_t extreme_rows; /* the number of rows for which flash_is_extreme_norm() holds */
	uint32_t null_pages;
	uint32_t checksum_seed; /* differs from file to file */
} FlashDirectories;

/* The limits of the TIDs in a TID map. */
typedef struct FlashTidRange
{
	uint32_t min_block;
	uint32_t max_block;
	uint32_t max_offset;
} FlashTidRange;

typedef struct FlashSegmentHeader
{
	uint32_t magic;
	uint32_t rows;
	FlashShape shape;
	FlashTables tables;
	float min_norm; /* the range of the rows' norms */
	float max_norm;
	float max_error;
	uint32_t cells;
	uint32_t columns;
	uint32_t nulls[FLASH_MAX_COLUMNS];
	FlashMarginRatios margin_ratios[FLASH_VECTOR_METRICS];
	float median_offset; /* of the rows from their mean; see ivf/calibrate.h */
	float outer_offset;
	FlashDirectories directories;
	FlashTidRange tids;
	uint32_t lists;
	FlashFeatureTotals features;
	float reaches[FLASH_CELL_METRICS][FLASH_RANK_BANDS]; /* see voronoi/calibrate.h */
	float centre_reach;
	uint32_t token_centroids;
} FlashSegmentHeader;

static_assert(sizeof(FlashSegmentHeader) == 544, "FlashSegmentHeader is in segment files");

/*
 * A FlashHash follows, placed so that its code is aligned to 16 bytes, and then the filter keys.
 * If hashes are features, that hash is a copy of their head.
 */
typedef struct FlashRow
{
	uint64_t slot;		  /* the host's identifier of the row */
	uint32_t features;	  /* their position, in units of FLASH_FEATURES_ALIGNMENT */
	uint16_t heap_tid[3]; /* where the host found the row's value */
	uint16_t nulls;		  /* a bit for each filter column that is NULL */
} FlashRow;

#define FLASH_ROW_CODE_OFFSET 32
#define FLASH_ROW_HASH_OFFSET (FLASH_ROW_CODE_OFFSET - sizeof(FlashHash))

static_assert(offsetof(FlashRow, nulls) + sizeof(uint16_t) <= FLASH_ROW_HASH_OFFSET,
			  "the hash follows");

typedef struct FlashCell
{
	uint32_t first_row;
	float min_norm;
	float max_norm;
	float length; /* of its centroid */
} FlashCell;

/* A filter column, sorted by key.  Each array has room for whole blocks of rows. */
typedef struct FlashColumn
{
	uint32_t *places;	   /* of each row */
	uint32_t *rows;		   /* at each place */
	uint64_t *filter_keys; /* at each place: those of NULLs, and then the others, ascending */
} FlashColumn;

/* A TID map has a bucket for at most 2^FLASH_TID_LOAD_BITS rows. */
#define FLASH_TID_LOAD_BITS 3

typedef struct FlashTidMap
{
	uint32_t bucket_bits;
	uint32_t *starts;  /* of each bucket's entries, and one for the end */
	uint64_t *entries; /* one for each row */
} FlashTidMap;

/* Where a segment's parts are, in bytes from its start.  Each is aligned to 64. */
typedef struct FlashLayout
{
	size_t rows;
	size_t mean;
	size_t cells;
	size_t centroids;
	size_t radii;
	size_t pack;
	size_t blocks;
	size_t token_rows;
	size_t tokens;
	size_t reservoirs;
	size_t entries;
	size_t lists;
	size_t postings;
	size_t norm_ranges;
	size_t columns;
	size_t features;
	size_t partition;
	size_t tid_starts;
	size_t tid_entries;
	size_t extreme_rows;
	size_t null_pages;
	size_t origin;
	size_t checksums;
	size_t size;
	size_t device_size; /* of the parts up to the end of the features */
	size_t row_size;
	size_t row_filter_keys; /* where they are in a row */
	size_t block_size;
	size_t column_rows;	  /* the length of a column's arrays */
	size_t table_entries; /* the number of entries that each table has room for */
} FlashLayout;

typedef struct FlashVerifier FlashVerifier;

/* A view of a segment in memory that the host owns.  Only the builder writes through it. */
typedef struct FlashSegment
{
	const char *name; /* of its file, by which the service knows it */
	uint32_t owner;	  /* the host's number for its owner, which the service only compares */
	FlashLayout layout;
	FlashSegmentHeader *header;
	char *rows;
	float *mean;
	FlashCell *cells;
	float *centroids;
	float *radii;
	FlashPack pack;
	char *blocks;
	FlashTokenRow *token_rows; /* token_rows[-1] is zero */
	uint16_t *tokens;
	FlashReservoir *reservoirs;
	uint32_t *entries;
	FlashList *lists; /* lists[-1] is zero */
	uint32_t *postings;
	FlashNormRange *norm_ranges;
	char *columns;
	char *features;
	uint32_t *partition;
	FlashTidMap tid_map;
	uint32_t *extreme_rows; /* see extreme_rows.h */

	/*
	 * The block numbers of the index's pages that had a record of the span with a NULL value,
	 * ascending.  The host fills these in.  VACUUM may have removed the records since.
	 */
	uint32_t *null_pages;
	void *origin; /* FLASH_ORIGIN_SIZE bytes, which the host fills in */
	uint32_t *checksums;
	FlashVerifier *verifier; /* NULL, unless the host wants the checksums verified */
} FlashSegment;

/* Whether a column of this kind can have such buckets. */
extern bool flash_kind_has_buckets(FlashKind kind, FlashBuckets buckets);

extern bool flash_has_table_options(const FlashTableOptions *options);

/* Whether an index's segments get LSH tables, once large enough, and no other structure. */
extern bool flash_uses_tables(const FlashSegmentOptions *options);

/* Whether one segment can hold so many rows and features. */
extern bool flash_fits_segment(const FlashSegmentOptions *options, uint64_t rows,
							   const FlashFeatureTotals *features);

extern FlashLayout flash_segment_layout(const FlashSegmentHeader *header);

/* Sets all but the name and the owner.  Returns false if the memory is not a whole segment. */
extern bool flash_segment_open(FlashSegment *segment, void *memory, size_t size);

/*
 * These may run on a thread.  The first scores a flash_pack_row() against every centroid, and
 * returns the greatest score.  The second finds the cell that a row is in.  The last is the
 * distance from a query's direction to a cell's centroid.
 */
extern float flash_score_cells(const FlashSegment *segment, const uint8_t *row, float *scores);
extern uint32_t flash_row_cell(const FlashSegment *segment, uint32_t row);
extern float flash_cell_radius(const FlashSegment *segment, const FlashQuery *query, uint32_t cell);

/* Which optional parts a segment has.  Code that serves any structure asks structure/registry.h. */
static inline bool
flash_has_cells(const FlashSegmentHeader *header)
{
	return header->cells > 1;
}

static inline bool
flash_has_centres(const FlashSegmentHeader *header)
{
	return flash_has_cells(header) && flash_family(&header->shape)->find_centre != NULL;
}

static inline bool
flash_has_grid(const FlashSegmentHeader *header)
{
	return flash_has_cells(header) && header->shape.kind == FLASH_DENSE_L1;
}

static inline bool
flash_has_centroids(const FlashSegmentHeader *header)
{
	return flash_has_cells(header) && flash_family(&header->shape)->has_signatures;
}

static inline bool
flash_has_tokens(const FlashSegmentHeader *header)
{
	return header->token_centroids > 0;
}

static inline bool
flash_has_tables(const FlashSegmentHeader *header)
{
	return header->tables.count > 0;
}

static inline bool
flash_has_lists(const FlashSegmentHeader *header)
{
	return flash_is_list_shape(&header->shape);
}

static inline bool
flash_has_only_features(const FlashSegmentHeader *header)
{
	return flash_hashes_are_features(&header->shape);
}

static inline bool
flash_has_secondary_lists(const FlashSegmentHeader *header)
{
	return header->lists > 0 && !flash_has_lists(header);
}

static inline bool
flash_has_features(const FlashSegmentHeader *header)
{
	return header->features.size > 0;
}

static inline bool
flash_has_partition(const FlashSegmentHeader *header)
{
	return header->shape.kind == FLASH_SET && flash_has_tables(header) &&
		   header->features.parts > 0 && header->features.parts < UINT32_MAX;
}

static inline bool
flash_has_signatures(const FlashSegment *segment)
{
	return flash_family(&segment->header->shape)->has_signatures;
}

static inline bool
flash_has_short_codes(const FlashSegment *segment)
{
	return flash_family(&segment->header->shape)->has_symbols;
}

static inline bool
flash_has_bit_blocks(const FlashShape *shape)
{
	return shape->kind == FLASH_BITS;
}

/* Whether two headers agree in the fields that are set before a segment is built. */
static inline bool
flash_has_same_plan(const FlashSegmentHeader *a, const FlashSegmentHeader *b)
{
	return a->rows == b->rows && a->columns == b->columns && a->cells == b->cells &&
		   a->lists == b->lists && a->token_centroids == b->token_centroids &&
		   memcmp(&a->features, &b->features, sizeof(FlashFeatureTotals)) == 0 &&
		   memcmp(&a->directories, &b->directories, sizeof(FlashDirectories)) == 0 &&
		   memcmp(&a->shape, &b->shape, sizeof(FlashShape)) == 0 &&
		   memcmp(&a->tables, &b->tables, sizeof(FlashTables)) == 0;
}

static inline FlashRow *
flash_segment_row(const FlashSegment *segment, size_t row)
{
	return (FlashRow *) (segment->rows + row * segment->layout.row_size);
}

static inline FlashHash *
flash_row_hash(const FlashRow *row)
{
	return (FlashHash *) ((const char *) row + FLASH_ROW_HASH_OFFSET);
}

static inline float
flash_segment_norm(const FlashSegment *segment, size_t row)
{
	return flash_row_hash(flash_segment_row(segment, row))->norm;
}

static inline const FlashFeatures *
flash_segment_features(const FlashSegment *segment, size_t row)
{
	size_t position = flash_segment_row(segment, row)->features;

	return (const FlashFeatures *) (segment->features + position * FLASH_FEATURES_ALIGNMENT);
}

static inline FlashHash *
flash_segment_hash(const FlashSegment *segment, size_t row)
{
	if (flash_has_only_features(segment->header))
		return (FlashHash *) flash_features_hash(flash_segment_features(segment, row));
	return flash_row_hash(flash_segment_row(segment, row));
}

/* Enough of most short values, and the processor prefetches the rest of a long one by itself. */
#define FLASH_PREFETCHED_FEATURES_SIZE 256

static inline void
flash_prefetch_features(const FlashSegment *segment, size_t row)
{
	for (size_t i = 0; i < FLASH_PREFETCHED_FEATURES_SIZE; i += FLASH_CACHE_LINE)
		__builtin_prefetch((const char *) flash_segment_features(segment, row) + i);
}

/* Counts the features of one more row, and returns their position for its FlashRow. */
static inline uint32_t
flash_count_features(FlashFeatureTotals *totals, const FlashFeatures *features)
{
	uint64_t start = totals->size;
	uint64_t parts = (uint64_t) totals->parts + flash_set_parts(features->count);

	totals->size += flash_round_up(flash_features_size(features), FLASH_FEATURES_ALIGNMENT);
	totals->count += features->count;
	totals->most = FLASH_MAX(totals->most, features->count);
	totals->parts = (uint32_t) FLASH_MIN(parts, UINT32_MAX);
	return (uint32_t) (start / FLASH_FEATURES_ALIGNMENT);
}

static inline FlashBlock *
flash_segment_block(const FlashSegment *segment, size_t block)
{
	return (FlashBlock *) (segment->blocks + block * segment->layout.block_size);
}

static inline FlashShortBlock *
flash_short_block(const FlashSegment *segment, size_t block)
{
	return (FlashShortBlock *) segment->blocks + block;
}

static inline FlashGrid *
flash_segment_grid(const FlashSegment *segment)
{
	return (FlashGrid *) segment->mean;
}

static inline FlashGridBlock *
flash_grid_block(const FlashSegment *segment, size_t block)
{
	return (FlashGridBlock *) (segment->blocks + block * segment->layout.block_size);
}

static inline FlashBitBlock *
flash_bit_block(const FlashSegment *segment, size_t block)
{
	return (FlashBitBlock *) (segment->blocks + block * segment->layout.block_size);
}

static inline FlashReservoir *
flash_table_reservoirs(const FlashSegment *segment, size_t table)
{
	return segment->reservoirs + table * segment->header->tables.reservoirs;
}

static inline uint32_t *
flash_table_entries(const FlashSegment *segment, size_t table)
{
	return segment->entries + table * segment->layout.table_entries;
}

static inline uint64_t *
flash_row_filter_keys(const FlashLayout *layout, const FlashRow *row)
{
	return (uint64_t *) ((const char *) row + layout->row_filter_keys);
}

static inline float *
flash_cell_centroid(const FlashSegment *segment, size_t cell)
{
	return segment->centroids + cell * segment->pack.width;
}

static inline void
flash_prefetch_centroid(const FlashSegment *segment, size_t cell)
{
	for (size_t i = 0; i < segment->pack.width; i += FLASH_CACHE_LINE / sizeof(float))
		__builtin_prefetch(flash_cell_centroid(segment, cell) + i);
}

#define FLASH_COLUMN_ROW_SIZE (2 * sizeof(uint32_t) + sizeof(uint64_t))

static inline FlashColumn
flash_segment_column(const FlashSegment *segment, size_t column)
{
	size_t rows = segment->layout.column_rows;
	uint32_t *start = (uint32_t *) (segment->columns + column * rows * FLASH_COLUMN_ROW_SIZE);

	return (FlashColumn){start, start + rows, (uint64_t *) (start + 2 * rows)};
}

/* Enters a row in its block, if the blocks have bits or grid codes.  May run on a thread. */
extern void flash_copy_to_block(const FlashSegment *segment, uint32_t row);

/* The bytes that a scan of this many rows reads. */
static inline size_t
flash_scan_size(const FlashSegment *segment, size_t rows)
{
	const FlashSegmentHeader *header = segment->header;
	const FlashLayout *layout = &segment->layout;

	if (header->shape.kind == FLASH_MULTIVECTOR)
		return rows * (header->features.size / FLASH_MAX(header->rows, 1));
	if (flash_has_signatures(segment) || flash_has_bit_blocks(&header->shape) ||
		flash_has_grid(header))
		return rows * (layout->block_size / FLASH_BLOCK_ROWS);
	return rows * layout->row_size;
}

static inline size_t
flash_segment_scan_size(const FlashSegment *segment)
{
	return flash_scan_size(segment, segment->header->rows);
}

#endif /* FLASH_SEGMENT_SEGMENT_H */
