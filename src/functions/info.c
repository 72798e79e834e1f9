/*
 * info.c
 *	  flash_info() and flash_prewarm(): the state of an index and of its image.
 */
#include "postgres.h"

#include "access/genam.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "functions/open.h"
#include "index/device.h"
#include "index/compat.h"
#include "index/options.h"
#include "index/upkeep.h"

#define INFO_COLUMNS 20

typedef struct Census
{
	int64 values;
	int64 nulls;
} Census;

typedef struct Row
{
	int count;
	Datum values[INFO_COLUMNS];
	bool nulls[INFO_COLUMNS];
} Row;

PG_FUNCTION_INFO_V1(flash_info);
PG_FUNCTION_INFO_V1(flash_prewarm);

static void
count_records(void *argument, const FlashSlot *slots, int count)
{
	Census *census = argument;

	for (int i = 0; i < count; i++)
	{
		census->values += slots[i].hash != NULL;
		census->nulls += slots[i].hash == NULL;
	}
}

static Census
take_census(Relation index, const FlashMeta *meta, FlashSpan span)
{
	FlashReader reader = flash_reader(index, meta, span);
	FlashBlockList blocks = flash_span_blocks(index, span);
	Census census = {0};

	for (BlockNumber i = 0; i < blocks.count; i++)
		flash_visit_block(&reader, flash_nth_block(&blocks, i), count_records, &census);
	return census;
}

static int64
image_bytes(const FlashImage *image)
{
	size_t bytes = 0;

	for (int i = 0; i < image->count; i++)
		bytes += image->mappings[i]->segment.layout.size;
	return (int64) bytes;
}

static void
add(Row *row, Datum value)
{
	row->values[row->count++] = value;
}

/* Zero stands for what has not been decided yet. */
static void
add_choice(Row *row, uint32 value)
{
	row->nulls[row->count] = value == 0;
	add(row, Int32GetDatum((int32) value));
}

/* Those of the largest segment; until there is one with tables, those that were asked for. */
static void
add_table_options(Row *row, const FlashMeta *meta, const FlashImage *image)
{
	const FlashTableOptions *asked = &meta->tables;
	FlashTables tables = {asked->count,			 asked->hashes,		  asked->bucket_bits, 0,
						  asked->reservoir_size, asked->insert_probes};

	if (image->count > 0 && image->mappings[0]->segment.header->tables.count > 0)
		tables = image->mappings[0]->segment.header->tables;

	add_choice(row, tables.count);
	add_choice(row, tables.hashes);
	add_choice(row, tables.bucket_bits);
	add_choice(row, tables.reservoir_size);
	add_choice(row, tables.insert_probes);
	add(row, Float4GetDatum(asked->reservoir_fraction > 0 ? asked->reservoir_fraction : 1));
}

static void
describe(Relation index, Row *row)
{
	FlashMeta meta = flash_read_meta(index);
	FlashRecipe recipe = flash_meta_recipe(&meta);
	FlashImage image = flash_map_image(index, &meta);
	uint64 end = flash_image_end(&image);
	Census folded = take_census(index, &meta, (FlashSpan){0, end});
	Census unfolded = take_census(index, &meta, (FlashSpan){end, meta.sequence});

	add(row, ObjectIdGetDatum(RelationGetRelid(index)));
	add(row, Int32GetDatum((int32) meta.version));
	add_choice(row, meta.shape.kind == FLASH_SET ? 0 : meta.shape.dimensions);
	add(row, CStringGetTextDatum(flash_uses_tables(&recipe) ? "lsh" : "learned"));
	add_choice(row, image.count > 0 && !flash_uses_tables(&recipe)
						? image.mappings[0]->segment.header->cells
						: 0);
	add_table_options(row, &meta, &image);
	add(row, Int64GetDatum((int64) meta.shape.seed));
	add(row, Float8GetDatum(flash_is_small(&meta) ? 1 : flash_index_recall(index)));
	add(row, Int64GetDatum(folded.values + folded.nulls + unfolded.values + unfolded.nulls));
	add(row, Int64GetDatum(folded.nulls + unfolded.nulls));
	add(row, Int64GetDatum(unfolded.values));
	add(row, Int64GetDatum((int64) flash_image_rows(&image) - folded.values));
	add(row, Int32GetDatum(image.count));
	add(row, Int64GetDatum((int64) RelationGetNumberOfBlocks(index) * BLCKSZ));
	add(row, Int64GetDatum(image_bytes(&image)));
}

Datum
flash_info(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach (cell, flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL))
	{
		Relation index = index_open(lfirst_oid(cell), NoLock);
		Row row = {0};

		describe(index, &row);
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
		index_close(index, NoLock);
	}
	return (Datum) 0;
}

static int64
prewarm(Relation index)
{
	FlashMeta meta;
	FlashImage image;

	flash_complete_image(index, ERROR);
	meta = flash_read_meta(index);
	image = flash_map_image(index, &meta);
	for (int i = 0; i < image.count; i++)
		flash_device_prewarm(&image.mappings[i]->segment);
	return image_bytes(&image);
}

Datum
flash_prewarm(PG_FUNCTION_ARGS)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach (cell, flash_index_leaves(PG_GETARG_OID(0), FLASH_OWN))
	{
		Relation index = index_open(lfirst_oid(cell), NoLock);

		bytes += prewarm(index);
		index_close(index, NoLock);
	}
	PG_RETURN_INT64(bytes);
}
