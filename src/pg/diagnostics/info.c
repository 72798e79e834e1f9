/*
 * info.c
 *	  flash_info() and flash_prewarm(): the state of an index and of its image.
 */
#include "postgres.h"

#include "pg/call/open.h"
#include "pg/call/output.h"
#include "pg/compaction/compaction.h"
#include "pg/gpu/device.h"
#include "pg/storage/dimensions.h"
#include "pg/storage/options.h"

typedef struct RecordCounts
{
	int64 values;
	int64 nulls;
} RecordCounts;

PG_FUNCTION_INFO_V1(flash_info);
PG_FUNCTION_INFO_V1(flash_prewarm);

static void
count_records(void *argument, const FlashSlot *slots, int count)
{
	RecordCounts *counts = argument;

	for (int i = 0; i < count; i++)
	{
		counts->values += slots[i].hash != NULL;
		counts->nulls += slots[i].hash == NULL;
	}
}

static RecordCounts
count_span(Relation index, const FlashMeta *meta, FlashSpan span)
{
	FlashReader reader = flash_reader(index, meta, span);
	FlashBlockList blocks = flash_span_blocks(index, span);
	RecordCounts counts = {0};

	for (BlockNumber i = 0; i < blocks.count; i++)
		flash_visit_block(&reader, flash_nth_block(&blocks, i), count_records, &counts);
	return counts;
}

static int64
image_bytes(const FlashImage *image)
{
	size_t bytes = 0;

	for (int i = 0; i < image->count; i++)
		bytes += image->mappings[i]->segment.layout.size;
	return (int64) bytes;
}

/* A value of zero has not been chosen yet, and is shown as NULL. */
static void
put_choice(FlashOutput *output, uint32 value)
{
	flash_put_if(output, value != 0, Int32GetDatum((int32) value));
}

/* Shows the largest segment's options if it has LSH tables, and otherwise those of the index. */
static void
put_table_options(FlashOutput *output, const FlashMeta *meta, const FlashImage *image)
{
	static const FlashTableOptions none;
	const FlashTableOptions *asked = meta->buckets == FLASH_BUCKETS_LEARNED ? &none : &meta->tables;
	FlashTables tables = {asked->count,			 asked->hashes,		  asked->bucket_bits, 0,
						  asked->reservoir_size, asked->insert_probes};

	if (image->count > 0 && flash_has_tables(image->mappings[0]->segment.header))
		tables = image->mappings[0]->segment.header->tables;

	put_choice(output, tables.count);
	put_choice(output, tables.hashes);
	put_choice(output, tables.bucket_bits);
	put_choice(output, tables.reservoir_size);
	put_choice(output, tables.insert_probes);
	flash_put(output,
			  Float4GetDatum(asked->reservoir_fraction > 0 ? asked->reservoir_fraction : 1));
}

static void
describe(Relation index, void *output)
{
	FlashMeta meta = flash_read_meta(index);
	FlashSegmentOptions options = flash_segment_options(&meta);
	FlashImage image = flash_map_image(index, &meta);
	uint64 end = flash_image_end(&image);
	RecordCounts covered = count_span(index, &meta, (FlashSpan){0, end});
	RecordCounts uncovered = count_span(index, &meta, (FlashSpan){end, meta.sequence});
	int64 device_bytes = flash_device_bytes(flash_image_directory(&image.id));

	flash_put(output, ObjectIdGetDatum(RelationGetRelid(index)));
	flash_put(output, Int32GetDatum((int32) meta.version));
	put_choice(output, flash_family(&meta.shape)->has_fixed_dimensions
						   ? 0
						   : flash_required_shape(index, &meta).dimensions);
	flash_put(output, CStringGetTextDatum(flash_is_list_shape(&meta.shape) ? "inverted"
										  : flash_uses_tables(&options)	   ? "lsh"
																		   : "learned"));
	put_choice(output, image.count > 0 && !flash_uses_tables(&options)
						   ? Max(image.mappings[0]->segment.header->cells,
								 image.mappings[0]->segment.header->token_centroids)
						   : 0);
	put_table_options(output, &meta, &image);
	flash_put(output, Int64GetDatum((int64) meta.shape.seed));
	flash_put(output, Float8GetDatum(flash_is_small(&meta) ? 1 : flash_index_recall(index)));
	flash_put(output,
			  Int64GetDatum(covered.values + covered.nulls + uncovered.values + uncovered.nulls));
	flash_put(output, Int64GetDatum(covered.nulls + uncovered.nulls));
	flash_put(output, Int64GetDatum(uncovered.values));
	flash_put(output, Int64GetDatum((int64) flash_image_rows(&image) - covered.values));
	flash_put(output, Int32GetDatum(image.count));
	flash_put(output, Int64GetDatum((int64) RelationGetNumberOfBlocks(index) * BLCKSZ));
	flash_put(output, Int64GetDatum(image_bytes(&image)));
	flash_put_if(output, device_bytes >= 0, Int64GetDatum(device_bytes));
	flash_end_row(output);
}

Datum
flash_info(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);

	flash_visit_leaves(flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL), describe, &output);
	return (Datum) 0;
}

/* Adds the size of the image to the total. */
static void
prewarm(Relation index, void *total_bytes)
{
	FlashMeta meta = flash_read_meta(index);
	FlashImage image;

	/* This reads the files into the operating system's cache, and discards any that is damaged. */
	(void) flash_map_verified_image(index, &meta);
	flash_complete_image(index, ERROR);
	meta = flash_read_meta(index);
	image = flash_map_image(index, &meta);

	/* Each may evict those before it, so the first, which is the largest, goes last. */
	for (int i = image.count - 1; i >= 0; i--)
		flash_device_prewarm(&image.mappings[i]->segment);
	*(int64 *) total_bytes += image_bytes(&image);
}

Datum
flash_prewarm(PG_FUNCTION_ARGS)
{
	int64 bytes = 0;

	flash_visit_leaves(flash_index_leaves(PG_GETARG_OID(0), FLASH_OWN), prewarm, &bytes);
	PG_RETURN_INT64(bytes);
}
