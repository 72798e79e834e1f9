/*
 * segment.c
 *	  Finds the parts of a segment from its header, and relates rows and queries to its cells.
 */
#include "core/segment/segment.h"

#include "core/quantize/dense.h"

/* Takes 'size' bytes at the end of the layout, and returns where they start. */
static size_t
append(FlashLayout *layout, size_t size)
{
	size_t start = layout->size;

	layout->size = flash_round_up(start + size, FLASH_CACHE_LINE);
	return start;
}

bool
flash_kind_has_buckets(FlashKind kind, FlashBuckets buckets)
{
	switch (buckets)
	{
		case FLASH_BUCKETS_AUTO:
			return true;
		case FLASH_BUCKETS_LSH:
			return flash_family(&(FlashShape){kind})->table_keys != NULL;
		case FLASH_BUCKETS_LEARNED:
			return !flash_is_listable_kind(kind);
		case FLASH_BUCKETS_INVERTED:
			return flash_is_listable_kind(kind);
	}
	return false;
}

bool
flash_has_table_options(const FlashTableOptions *options)
{
	return options->count > 0 || options->hashes > 0 || options->bucket_bits > 0 ||
		   options->reservoir_size > 0 || options->insert_probes > 0 ||
		   options->reservoir_fraction > 0;
}

/* Under buckets = auto, setting any option of the tables asks for tables. */
bool
flash_uses_tables(const FlashSegmentOptions *options)
{
	if (flash_family(&options->shape)->table_keys == NULL)
		return false;
	if (options->buckets != FLASH_BUCKETS_AUTO)
		return options->buckets == FLASH_BUCKETS_LSH;
	return options->shape.kind != FLASH_DENSE || flash_has_table_options(&options->tables);
}

bool
flash_fits_segment(const FlashSegmentOptions *options, uint64_t rows,
				   const FlashFeatureTotals *features)
{
	if (features->size > FLASH_MAX_FEATURES_SIZE)
		return false;
	if (flash_is_list_shape(&options->shape))
		return rows <= FLASH_MAX_LIST_ROWS && features->count <= FLASH_MAX_SEGMENT_FEATURES;
	return rows <= (flash_uses_tables(options) ? FLASH_MAX_TABLE_ROWS : FLASH_MAX_SEGMENT_ROWS);
}

static uint32_t
signature_width(const FlashShape *shape)
{
	return flash_family(shape)->has_signatures ? flash_dense_width(shape) : 0;
}

static size_t
block_size(const FlashSegmentHeader *header)
{
	const FlashShape *shape = &header->shape;

	if (flash_has_grid(header))
		return flash_grid_block_size(shape);
	if (flash_has_bit_blocks(shape))
		return flash_bit_block_size(shape);
	if (flash_family(shape)->has_signatures)
		return flash_block_size(signature_width(shape));
	return flash_family(shape)->has_symbols ? sizeof(FlashShortBlock) : 0;
}

static uint32_t
tid_bucket_bits(uint32_t rows)
{
	return rows > 1U << FLASH_TID_LOAD_BITS ? flash_log2(rows - 1) + 1 - FLASH_TID_LOAD_BITS : 0;
}

static void
append_cells(FlashLayout *layout, const FlashSegmentHeader *header)
{
	size_t cells = header->cells;
	size_t width = signature_width(&header->shape);
	bool has_centres = flash_has_centres(header);
	size_t token_size = sizeof(float) + flash_dense_width(&header->shape);

	layout->mean = append(layout, flash_has_grid(header) ? flash_grid_size(&header->shape)
														 : width * sizeof(float));
	layout->cells = append(layout, (cells + 1) * sizeof(FlashCell));
	layout->centroids =
		append(layout, cells * (has_centres ? layout->row_size : width * sizeof(float)) +
						   header->token_centroids * token_size);
	layout->radii = append(layout, has_centres ? 0 : cells * sizeof(float));
	layout->pack = append(layout, has_centres ? cells / FLASH_BLOCK_ROWS * layout->block_size
											  : flash_pack_size(cells, width));
}

static void
append_tokens(FlashLayout *layout, const FlashSegmentHeader *header)
{
	bool has_tokens = flash_has_tokens(header);

	layout->token_rows =
		append(layout, has_tokens ? ((size_t) header->rows + 1) * sizeof(FlashTokenRow) : 0);
	layout->tokens = append(layout, has_tokens ? header->features.count * sizeof(uint16_t) : 0);
}

static void
append_lists(FlashLayout *layout, const FlashSegmentHeader *header)
{
	size_t windows = flash_divide_up(header->rows, FLASH_LIST_WINDOW);
	bool has_lists = header->lists > 0;

	layout->lists =
		append(layout, has_lists ? ((size_t) header->lists + 1) * sizeof(FlashList) : 0);
	layout->postings = append(layout, has_lists ? header->features.count * sizeof(uint32_t) : 0);
	layout->norm_ranges = append(layout, has_lists ? windows * sizeof(FlashNormRange) : 0);
}

static size_t
partition_size(const FlashSegmentHeader *header)
{
	return flash_has_partition(header)
			   ? flash_partition_words(header->features.parts) * sizeof(uint32_t)
			   : 0;
}

static void
append_directories(FlashLayout *layout, const FlashSegmentHeader *header)
{
	const FlashDirectories *sizes = &header->directories;
	size_t starts = ((size_t) 1 << tid_bucket_bits(header->rows)) + 1;

	layout->tid_starts = append(layout, sizes->has_tid_map ? starts * sizeof(uint32_t) : 0);
	layout->tid_entries = append(layout, sizes->has_tid_map ? header->rows * sizeof(uint64_t) : 0);
	layout->extreme_rows = append(layout, sizes->extreme_rows * sizeof(uint32_t));
	layout->null_pages = append(layout, sizes->null_pages * sizeof(uint32_t));
	layout->origin = append(layout, sizes->has_tid_map ? FLASH_ORIGIN_SIZE : 0);
	if (sizes->has_tid_map)
		layout->size = flash_round_up(layout->size, FLASH_CHECKSUM_BLOCK);
	layout->checksums = append(
		layout, sizes->has_tid_map ? layout->size / FLASH_CHECKSUM_BLOCK * sizeof(uint32_t) : 0);
}

FlashLayout
flash_segment_layout(const FlashSegmentHeader *header)
{
	const FlashTables *tables = &header->tables;
	FlashLayout layout = {
		.row_filter_keys = FLASH_ROW_HASH_OFFSET + flash_hash_size(&header->shape),
		.block_size = block_size(header),
		.column_rows = flash_round_up(header->rows, FLASH_BLOCK_ROWS),
		.table_entries = (size_t) header->rows * tables->insert_probes,
	};

	layout.row_size =
		layout.row_filter_keys + flash_round_up(header->columns, 2) * sizeof(uint64_t);
	append(&layout, sizeof(FlashSegmentHeader));
	layout.rows = append(&layout, header->rows * layout.row_size);
	append_cells(&layout, header);
	layout.blocks = append(&layout, layout.column_rows / FLASH_BLOCK_ROWS * layout.block_size);
	append_tokens(&layout, header);
	layout.reservoirs =
		append(&layout, (size_t) tables->count * tables->reservoirs * sizeof(FlashReservoir));
	layout.entries = append(&layout, tables->count * layout.table_entries * sizeof(uint32_t));
	if (!flash_has_secondary_lists(header))
		append_lists(&layout, header);
	layout.columns = append(&layout, header->columns * layout.column_rows * FLASH_COLUMN_ROW_SIZE);
	layout.features = append(&layout, header->features.size);
	layout.device_size = layout.size;
	if (flash_has_secondary_lists(header))
		append_lists(&layout, header);
	layout.partition = append(&layout, partition_size(header));
	append_directories(&layout, header);
	return layout;
}

bool
flash_segment_open(FlashSegment *segment, void *memory, size_t size)
{
	FlashSegmentHeader *header = memory;
	char *start = memory;

	if (size < sizeof(FlashSegmentHeader) || header->magic != FLASH_SEGMENT_MAGIC ||
		!flash_is_valid_kind(header->shape.kind) || header->columns > FLASH_MAX_COLUMNS ||
		header->features.size > size ||
		((header->lists > 0 || flash_has_tokens(header)) && header->features.count > size))
		return false;

	segment->layout = flash_segment_layout(header);
	if (segment->layout.size != size)
		return false;

	segment->header = header;
	segment->rows = start + segment->layout.rows;
	segment->mean = (float *) (start + segment->layout.mean);
	segment->cells = (FlashCell *) (start + segment->layout.cells);
	segment->centroids = (float *) (start + segment->layout.centroids);
	segment->radii = (float *) (start + segment->layout.radii);
	segment->pack =
		(FlashPack){header->cells, signature_width(&header->shape), start + segment->layout.pack};
	segment->columns = start + segment->layout.columns;
	segment->blocks = start + segment->layout.blocks;
	segment->token_rows =
		(FlashTokenRow *) (start + segment->layout.token_rows) + flash_has_tokens(header);
	segment->tokens = (uint16_t *) (start + segment->layout.tokens);
	segment->reservoirs = (FlashReservoir *) (start + segment->layout.reservoirs);
	segment->entries = (uint32_t *) (start + segment->layout.entries);
	segment->lists = (FlashList *) (start + segment->layout.lists) + (header->lists > 0);
	segment->postings = (uint32_t *) (start + segment->layout.postings);
	segment->norm_ranges = (FlashNormRange *) (start + segment->layout.norm_ranges);
	segment->features = start + segment->layout.features;
	segment->partition = (uint32_t *) (start + segment->layout.partition);
	segment->tid_map = (FlashTidMap){tid_bucket_bits(header->rows),
									 (uint32_t *) (start + segment->layout.tid_starts),
									 (uint64_t *) (start + segment->layout.tid_entries)};
	segment->extreme_rows = (uint32_t *) (start + segment->layout.extreme_rows);
	segment->null_pages = (uint32_t *) (start + segment->layout.null_pages);
	segment->origin = start + segment->layout.origin;
	segment->checksums = (uint32_t *) (start + segment->layout.checksums);
	segment->verifier = NULL;
	return true;
}

FLASH_SIMD_VARIANTS(float, greatest_score, (const float *scores, uint32_t count),
					return flash_greatest_below(scores, count, INFINITY))

float
flash_score_cells(const FlashSegment *segment, const uint8_t *row, float *scores)
{
	for (uint32_t first = 0; first < segment->pack.count; first += FLASH_TILE_LANES)
		flash_pack_scores(&segment->pack, first, row, 1,
						  (float(*)[FLASH_TILE_LANES])(scores + first));
	return FLASH_SIMD_PICK(greatest_score)(scores, segment->pack.count);
}

void
flash_copy_to_block(const FlashSegment *segment, uint32_t row)
{
	const FlashShape *shape = &segment->header->shape;
	size_t block = row / FLASH_BLOCK_ROWS;

	if (flash_has_bit_blocks(shape))
		flash_set_block_bits(flash_bit_block(segment, block), row % FLASH_BLOCK_ROWS, shape,
							 flash_segment_hash(segment, row));
	else if (flash_has_grid(segment->header))
		flash_set_grid_code(flash_grid_block(segment, block), row % FLASH_BLOCK_ROWS, shape,
							flash_segment_grid(segment), flash_segment_hash(segment, row));
}

uint32_t
flash_row_cell(const FlashSegment *segment, uint32_t row)
{
	uint32_t cell = 0;

	for (uint32_t count = segment->header->cells; count > 1; count -= count / 2)
		cell += segment->cells[cell + count / 2].first_row <= row ? count / 2 : 0;
	return cell;
}

float
flash_cell_radius(const FlashSegment *segment, const FlashQuery *query, uint32_t cell)
{
	return sqrtf(flash_squared_distance(query->direction, flash_cell_centroid(segment, cell),
										segment->pack.width));
}
