/*
 * segment.h
 *	  The layout of a segment: one immutable piece of an index's image.
 *
 *	  header	  FlashSegmentHeader
 *	  rows		  a FlashRow for each row, 'row_size' apart: all that the rest is derived from
 *	  centre	  the mean direction                           } only where the family
 *	  blocks	  a FlashBlock for every 32 rows               } has signatures
 *	  reservoirs  table by table
 *	  entries	  table by table: the row numbers that the reservoirs hold
 *
 * A segment lasts no longer than the server that wrote it, so this format is free to change.
 */
#ifndef FLASH_SEGMENT_H
#define FLASH_SEGMENT_H

#include <stdbool.h>

#include "core/family.h"
#include "core/tables.h"

#define FLASH_SEGMENT_MAGIC 0x464c5331

/* With this limit, positions among a table's entries fit 32 bits. */
#define FLASH_MAX_SEGMENT_ROWS (1U << 26)

typedef struct FlashSegmentHeader
{
	uint32_t magic;
	uint32_t rows;
	FlashShape shape;
	FlashTables tables;
	float lightest; /* the range of the rows' weights */
	float heaviest;
	float max_error;
	uint32_t padding;
} FlashSegmentHeader;

static_assert(sizeof(FlashSegmentHeader) == 64, "FlashSegmentHeader is in segment files");

/* A FlashHash follows, such that its code is aligned to 16 bytes. */
typedef struct FlashRow
{
	uint64_t slot; /* the host's name for the row */
} FlashRow;

#define FLASH_ROW_CODE_OFFSET 32
#define FLASH_ROW_HASH_OFFSET (FLASH_ROW_CODE_OFFSET - sizeof(FlashHash))

/*
 * The signatures of 32 rows: the signs of each row's residual, which is its direction less the
 * centre.  Bit b of signs[j][i] is set if coordinate 8j + b of row i is positive.
 */
typedef struct FlashBlock
{
	float gain[FLASH_BLOCK_ROWS];	/* 1 / the cosine between the residual and its signs */
	float radius[FLASH_BLOCK_ROWS]; /* the residual's length */
	float weight[FLASH_BLOCK_ROWS];
	uint8_t signs[][FLASH_BLOCK_ROWS];
} FlashBlock;

static_assert(sizeof(FlashBlock) == 384, "FlashBlock is in segment files");

/* Where a segment's parts are, in bytes from its start.  Each is aligned to 64. */
typedef struct FlashLayout
{
	size_t rows;
	size_t centre;
	size_t blocks;
	size_t reservoirs;
	size_t entries;
	size_t size;
	size_t row_size;
	size_t block_size;
	size_t table_entries; /* the number of entries that each table has room for */
} FlashLayout;

/* A view of a segment in memory that the host owns.  Only the builder writes through it. */
struct FlashSegment
{
	const char *name; /* the file, by which the service knows it */
	FlashLayout layout;
	FlashSegmentHeader *header;
	char *rows;
	float *centre;
	char *blocks;
	FlashReservoir *reservoirs;
	uint32_t *entries;
};

extern FlashLayout flash_segment_layout(const FlashSegmentHeader *header);

/* Sets all but the name.  Returns false if the memory is not a whole segment. */
extern bool flash_segment_open(FlashSegment *segment, void *memory, size_t size);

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

static inline FlashHash *
flash_segment_hash(const FlashSegment *segment, size_t row)
{
	return flash_row_hash(flash_segment_row(segment, row));
}

static inline FlashBlock *
flash_segment_block(const FlashSegment *segment, size_t block)
{
	return (FlashBlock *) (segment->blocks + block * segment->layout.block_size);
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

/* The bytes that a scan of all signatures reads. */
static inline size_t
flash_segment_scan_size(const FlashSegment *segment)
{
	const FlashLayout *layout = &segment->layout;

	return layout->block_size > 0 ? layout->reservoirs - layout->blocks
								  : layout->centre - layout->rows;
}

#endif /* FLASH_SEGMENT_H */
