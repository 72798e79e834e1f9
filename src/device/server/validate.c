/*
 * validate.c
 *	  Checks the names and shapes of segments, and the searches and joins that refer to them.
 */
#include "core/lsh/tables.h"
#include "device/server/validate.h"

#include <string.h>

const char *
flash_check_name(const void *body, size_t size)
{
	const char *name = body;

	if (!flash_is_within(strnlen(name, FLASH_NAME_SIZE), 1, FLASH_NAME_SIZE - 1))
		return "the segment's name is empty or too long";
	if (name[0] == '/' || strstr(name, "..") != NULL)
		return "the segment is outside the data directory";
	return NULL;
}

const char *
flash_check_shape(const FlashShape *shape)
{
	if (!flash_is_valid_kind(shape->kind) || flash_is_list_shape(shape))
		return "the kind of column is unknown";
	if (!flash_is_within(shape->dimensions, 1, flash_family(shape)->max_dimensions))
		return "the number of dimensions is out of range";
	return NULL;
}

const char *
flash_check_tables(const FlashTables *tables, uint32_t rows)
{
	if (rows > (tables->count > 0 ? FLASH_MAX_TABLE_ROWS : FLASH_MAX_SEGMENT_ROWS))
		return "there are too many rows";
	if (tables->count > 0 &&
		(tables->count > FLASH_MAX_TABLES ||
		 !flash_is_within(tables->bucket_bits, 1, FLASH_MAX_BUCKET_BITS) ||
		 !flash_is_within(tables->reservoirs, 1, 1U << tables->bucket_bits) ||
		 !flash_is_within(tables->reservoir_size, 1, FLASH_MAX_RESERVOIR_SIZE) ||
		 !flash_is_within(tables->insert_probes, 1, FLASH_MAX_INSERT_PROBES)))
		return "the tables' sizes are out of range";
	return NULL;
}

const char *
flash_check_search(const void *body, size_t size)
{
	const FlashSearchMessage *message = body;

	if (!flash_is_within(message->terms.metric, FLASH_L2, FLASH_LAST_METRIC))
		return "the metric is unknown";
	if (message->selection > FLASH_SELECT_LOSSY)
		return "the selection is unknown";
	if (isnan(message->limit))
		return "the limit is not a number";
	if (message->probes > FLASH_MAX_PROBES)
		return "there are too many probes";
	if (message->probes > 0 && message->shortlist == 0)
		return "the shortlist is empty";
	return flash_check_name(body, size);
}

static const char *
check_range_filter(const FlashRangeFilter *range_filter, size_t size,
				   const FlashSegmentHeader *header)
{
	if (size < sizeof(FlashRangeFilter) ||
		!flash_is_within(range_filter->count, 1, FLASH_MAX_COLUMNS) ||
		size != flash_range_filter_size(range_filter))
		return FLASH_WRONG_SIZE;
	for (uint32_t i = 0; i < range_filter->count; i++)
		if (range_filter->columns[i] >= header->columns ||
			(i > 0 && range_filter->ends[i] < range_filter->ends[i - 1]))
			return "a condition is out of range";
	return NULL;
}

static const char *
check_ranges(const FlashScanRange *ranges, uint32_t count, const FlashSegmentHeader *header)
{
	uint64_t rows = 0;

	for (uint32_t i = 0, blocks = 0; i < count; blocks += flash_range_blocks(&ranges[i++]))
	{
		rows += ranges[i].end_row - ranges[i].first_row;
		if (!flash_is_within(ranges[i].end_row, (uint64_t) ranges[i].first_row + 1, header->rows) ||
			ranges[i].first_block != blocks || rows > header->rows)
			return "the rows to scan are out of range";
	}
	return NULL;
}

const char *
flash_validate_search(const FlashMessage *message, const void *body,
					  const FlashSegmentHeader *header)
{
	const FlashSearchMessage *request = body;
	FlashSearchParts parts;
	const char *fault;

	if (!flash_is_within(request->wanted, header->rows > 0, header->rows))
		return "the number of rows wanted is out of range";
	if (request->probes > 0 && !flash_has_tables(header))
		return "the segment has no tables to probe";
	if (request->operand_size != flash_family(&header->shape)->operand_size(&header->shape))
		return "the query does not have the segment's shape";
	if (message->size != sizeof(*request) + request->operand_size +
							 flash_lookup_size(header, request->probes) +
							 request->range_filter_size + request->ranges * sizeof(FlashScanRange) +
							 request->allowed_words * sizeof(uint32_t))
		return FLASH_WRONG_SIZE;

	parts = flash_search_parts(request, header);
	fault = request->range_filter_size > 0
				? check_range_filter(parts.range_filter, request->range_filter_size, header)
				: NULL;
	if (fault == NULL)
		fault = check_ranges(parts.ranges, request->ranges, header);
	if (fault == NULL && request->allowed_words > 0 &&
		request->allowed_words != flash_scan_blocks(parts.ranges, request->ranges))
		return "the bitmap does not have a word for each block to scan";
	return fault;
}

const char *
flash_validate_join(const FlashMessage *message, const FlashJoinMessage *join,
					const FlashSegmentHeader *header)
{
	FlashJoinSizes sizes = flash_join_sizes(join, header);
	const FlashTileQuery *queries;

	if (join->params.kind != header->shape.kind ||
		join->params.width != flash_code_width(&header->shape))
		return "the queries do not have the segment's shape";
	if (!flash_is_within(join->params.wanted, 1, header->rows))
		return "the number of rows wanted is out of range";

	/* Kernels count the queries' scores, and the parts of their codes, in 32 bits. */
	if (!flash_is_within(join->count, 1, INT32_MAX / FLASH_MAX(header->cells, join->params.width)))
		return "the number of queries is out of range";
	if (message->size !=
		sizeof(*join) + sizes.others + sizes.queries + sizes.passed + sizes.allowed)
		return FLASH_WRONG_SIZE;

	queries = (const FlashTileQuery *) ((const char *) (join + 1) + sizes.others);
	for (size_t i = 0; i < join->count; i++)
		if (queries[i].source >= (uint64_t) header->rows + join->others)
			return "a query has no code";
	return NULL;
}

const char *
flash_check_header(const FlashSegmentHeader *header)
{
	const char *fault = flash_check_shape(&header->shape);

	if (header->columns > FLASH_MAX_COLUMNS)
		return "there are too many filter columns";
	return fault != NULL ? fault : flash_check_tables(&header->tables, header->rows);
}
