/*
 * join_input.h
 *	  The input of a join: a rowset's rows, arranged in segments that queries can be joined with.
 *
 * These segments are the inner side of the join.  Each row that has a value is in exactly one of
 * them: either a segment of some partition's image, or a temporary segment that this backend
 * builds from the remaining rows.  All have the same shape, so those rows include the rows of any
 * partition whose index has another.  A row's position is its number in its segment.
 */
#ifndef FLASH_JOIN_JOIN_INPUT_H
#define FLASH_JOIN_JOIN_INPUT_H

#include "pg/join/progress.h"
#include "pg/join/value_cache.h"
#include "pg/scan/search_request.h"
#include "pg/segments/mapping.h"

/* A row that is in no image's segment. */
typedef struct FlashTempRow
{
	uint64 slot; /* of its index record, or 0 if its value has to be hashed again */
	uint32 row;
} FlashTempRow;

typedef struct FlashTempRows
{
	size_t count;
	size_t capacity;
	FlashTempRow *rows;
} FlashTempRows;

typedef struct FlashInnerSegment
{
	uint32 count;	 /* of the segment's rows */
	uint32 *rows;	 /* the row at each position, or FLASH_NO_ROW */
	uint8 *roles;	 /* a copy of each of those rows' roles */
	uint32 findable; /* the number of allowed positions */
	uint32 *allowed; /* a bitmap of the positions that may be found */

	const FlashSegment *segment;   /* NULL if it is built again for each use */
	const FlashMapping *mapping;   /* NULL for a temporary segment */
	const FlashTempRow *temp_rows; /* the rows of a temporary segment */
	uint32 temp_count;

	/*
	 * A bitmap of the positions whose entry in 'rows' has been set.  It is NULL unless the rowset
	 * is lazy and has no sources, in which case 'roles' is NULL instead.
	 */
	uint32 *known;
	uint32 leaf;
} FlashInnerSegment;

typedef struct FlashJoinInput
{
	FlashRowset *rowset;
	FlashSearchRequest request;
	FlashProgressSlot *progress;
	FlashResources resources;
	FlashReranker *reranker;
	FlashValueCache *values;

	FlashMeta *metas;	 /* one for each leaf */
	uint32 largest_leaf; /* all segments have this leaf's shape */
	uint32 findable;	 /* the findable rows with a value, including unchecked ones */
	uint32 sources;		 /* the sources with a value */
	bool is_symmetric;	 /* whether the metric is, and every row has both roles */

	/* Whether all segments and queries have features.  If only some segments do, none are used. */
	bool has_features;

	uint32 segment_count;
	FlashInnerSegment *segments; /* in descending order of findable rows */

	MemoryContext transient_context; /* holds the segment that was last built for one use */
	const FlashInnerSegment *transient_owner;
	const FlashSegment *transient_segment;
} FlashJoinInput;

/*
 * Sets whether the row at a position may be found.  No join may be running on the segment, unless
 * it has a bitmap 'known', for then the join has its own copy of the allowed rows.
 */
extern void flash_allow_position(FlashInnerSegment *inner, uint32 position, bool allowed);

/* Raises an error if the file of any segment has failed.  No result may be returned before this. */
extern void flash_join_input_require_intact(const FlashJoinInput *input);

extern void flash_add_temp_row(FlashTempRows *temp_rows, uint64 slot, uint32 row);

/*
 * Reads a detoasted value, and checks it against the input's shape.  The rowset must have a leaf.
 */
extern FlashValue flash_join_input_read(const FlashJoinInput *input, Datum datum);

/* Encodes a value in the current memory context. */
extern const FlashFeatures *flash_join_input_features(const FlashJoinInput *input,
													  const FlashValue *value);

static inline const FlashShape *
flash_join_input_shape(const FlashJoinInput *input)
{
	return &input->metas[input->largest_leaf].shape;
}

/* Whether two values with so many features together get their distance from those, not the heap. */
static inline bool
flash_features_are_final(const FlashJoinInput *input, uint64 count)
{
	return input->has_features && count <= input->reranker->max_final_features;
}

#endif /* FLASH_JOIN_JOIN_INPUT_H */
