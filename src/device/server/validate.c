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
	if (!flash_is_valid_kind(shape->kind))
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

static const char *
check_lists(const FlashSearchMessage *request, const FlashSegmentHeader *header)
{
	const FlashPostingRange *terms = flash_search_part(request, header, FLASH_PART_LOOKUP);
	const FlashScanRange *range = flash_search_part(request, header, FLASH_PART_RANGES);

	if (!request->is_checked || request->ranges != 1 || range->first_row != 0 ||
		range->end_row != header->rows)
		return "a search of inverted lists must cover and check all rows";
	for (uint32_t i = 0; i < request->list_terms; i++)
		if (terms[i].start > terms[i].end || terms[i].end > header->features.count)
			return "a term's postings are out of range";
	return NULL;
}

static const char *
check_lookup(const FlashSearchMessage *request, const FlashSegmentHeader *header)
{
	const FlashShortQuery *short_query = flash_search_part(request, header, FLASH_PART_LOOKUP);

	if (flash_has_lists(header))
		return check_lists(request, header);
	if (request->has_short_query && short_query->terms.words > FLASH_SHORT_WORDS)
		return "the short code is too long";
	return NULL;
}

static bool
has_valid_operand(const FlashSearchMessage *request, const FlashSegmentHeader *header)
{
	size_t size =
		flash_has_lists(header) ? 0 : flash_family(&header->shape)->operand_size(&header->shape, 1);

	if (header->shape.kind != FLASH_MULTIVECTOR)
		return request->operand_size == size;

	/* That size is of one tile. */
	return request->operand_size % size == 0 &&
		   flash_is_within(request->operand_size / size, 1, FLASH_MAX_VECTORS / FLASH_TILE_LANES);
}

/* Whether the segment has all that the search is to read. */
static const char *
check_stages(const FlashSearchMessage *request, const FlashSegmentHeader *header)
{
	const FlashFamily *family = flash_family(&header->shape);

	if (request->probes > 0 && !flash_has_tables(header))
		return "the segment has no tables to probe";
	if (request->has_short_query && (request->probes > 0 || !family->has_symbols))
		return "the search cannot use short codes";
	if (request->has_grid_query && !flash_has_grid(header))
		return "the segment has no grid codes";
	if (request->token_groups > (flash_has_tokens(header) ? FLASH_MAX_TOKEN_GROUPS : 0))
		return "the search cannot use tokens";
	if (request->is_checked &&
		!(flash_has_features(header) && flash_is_listable_kind(flash_value_kind(&header->shape))))
		return "the segment has no features to check";
	if (!has_valid_operand(request, header))
		return "the query does not have the segment's shape";
	return NULL;
}

const char *
flash_validate_search(const FlashMessage *message, const void *body,
					  const FlashSegmentHeader *header)
{
	const FlashSearchMessage *request = body;
	const FlashScanRange *ranges;
	const char *fault = check_stages(request, header);

	if (fault != NULL)
		return fault;
	if (!flash_is_within(request->wanted, header->rows > 0, header->rows))
		return "the number of rows wanted is out of range";
	if (message->size != flash_part_offset(request, header, FLASH_SEARCH_PARTS))
		return FLASH_WRONG_SIZE;

	if (request->range_filter_size > 0)
		fault = check_range_filter(flash_search_part(request, header, FLASH_PART_RANGE_FILTER),
								   request->range_filter_size, header);
	if (fault != NULL)
		return fault;

	ranges = flash_search_part(request, header, FLASH_PART_RANGES);
	fault = check_ranges(ranges, request->ranges, header);
	if (fault != NULL)
		return fault;
	if (request->allowed_words > 0 &&
		request->allowed_words != flash_scan_blocks(ranges, request->ranges))
		return "the bitmap does not have a word for each block to scan";
	return header->rows > 0 ? check_lookup(request, header) : NULL;
}

const char *
flash_validate_join(const FlashMessage *message, const FlashJoinMessage *join,
					const FlashSegmentHeader *header)
{
	FlashJoinSizes sizes = flash_join_sizes(join, header);
	const FlashTileQuery *queries;

	if (flash_device_kind(header->shape.kind)->pack == NULL)
		return "the segment has no codes to join";
	if (join->params.kind != header->shape.kind ||
		join->params.width != flash_code_width(&header->shape))
		return "the queries do not have the segment's shape";
	if (!flash_is_within(join->params.wanted, 1, header->rows))
		return "the number of rows wanted is out of range";

	/* Kernels count the queries' scores, and the parts of their codes, in 32 bits. */
	if (!flash_is_within(join->count, 1, INT32_MAX / FLASH_MAX(header->cells, join->params.width)))
		return "the number of queries is out of range";
	if (message->size != sizeof(*join) + sizes.others + sizes.features + sizes.queries +
							 sizes.passed + sizes.allowed)
		return FLASH_WRONG_SIZE;
	if (join->is_checked &&
		!(flash_has_features(header) && flash_device_kind(header->shape.kind)->is_list))
		return "the segment has no features to check";
	if (sizes.features % sizeof(uint64_t) != 0 ||
		(join->is_checked && sizes.features < join->others * sizeof(uint32_t)))
		return "the queries' features are malformed";

	queries = (const FlashTileQuery *) ((const char *) (join + 1) + sizes.others + sizes.features);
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
	if (flash_has_lists(header) && (flash_has_tables(header) || header->rows > FLASH_MAX_LIST_ROWS))
		return "the segment cannot have inverted lists";
	if (fault == NULL && flash_has_tables(header) &&
		flash_family(&header->shape)->table_keys == NULL)
		return "the segment cannot have tables";
	if (flash_has_tokens(header) && header->shape.kind != FLASH_MULTIVECTOR)
		return "the segment cannot have tokens";
	return fault != NULL ? fault : flash_check_tables(&header->tables, header->rows);
}
