/*
 * buckets.c
 *	  flash_load(), flash_buckets() and flash_hashes(): how an image has distributed its rows.
 *
 * Every search structure is shown as tables of buckets, whose rows are kept in reservoirs.  See
 * core/structure/structure.h.  A segment that is too small for any structure has one bucket.
 */
#include "postgres.h"

#include "core/structure/registry.h"
#include "core/util/host.h"
#include "pg/call/open.h"
#include "pg/call/output.h"
#include "pg/call/target.h"
#include "pg/diagnostics/locate.h"
#include "pg/segments/image.h"
#include "pg/storage/dimensions.h"
#include "pg/types/column.h"

#define HOTTEST 5
#define EVERY_BUCKET (-1)

typedef struct Table
{
	const FlashMapping *mapping;
	const FlashSegment *segment;
	int segment_number; /* from 1 */
	uint32 number;		/* from 0 */
	const FlashStructure *structure;
	FlashBucketCounts counts;
} Table;

/* The state of a call, and the leaf index that it has come to. */
typedef struct Inspection
{
	FlashOutput output;
	void (*show)(struct Inspection *inspection);
	Relation index;
	FlashMeta meta;
	FlashImage image;

	int table_number; /* the arguments of flash_buckets() */
	int bucket;
	Datum value; /* the argument of flash_hashes() */
} Inspection;

PG_FUNCTION_INFO_V1(flash_load);
PG_FUNCTION_INFO_V1(flash_buckets);
PG_FUNCTION_INFO_V1(flash_hashes);

static uint32
count_tables(const FlashMapping *mapping)
{
	const FlashSegmentHeader *header = mapping->segment.header;

	return flash_structure(header)->count_buckets(header).tables;
}

static Table
get_table(const FlashImage *image, int segment, uint32 number)
{
	const FlashMapping *mapping = image->mappings[segment];
	const FlashSegmentHeader *header = mapping->segment.header;
	const FlashStructure *structure = flash_structure(header);

	return (Table){mapping, &mapping->segment, segment + 1,
				   number,	structure,		   structure->count_buckets(header)};
}

static FlashReservoirRows
get_reservoir(const Table *table, uint32 number)
{
	return table->structure->read_reservoir(table->segment, table->number, number);
}

/* The buckets that share a reservoir are consecutive. */
static uint32
reservoir_of(const Table *table, uint32 bucket)
{
	return (uint32) ((uint64) bucket * table->counts.reservoirs / table->counts.buckets);
}

static uint32
first_bucket_of(const Table *table, uint32 reservoir)
{
	return (uint32) flash_divide_up((size_t) reservoir * table->counts.buckets,
									table->counts.reservoirs);
}

static void
put_table_id(Inspection *inspection, const Table *table)
{
	flash_put(&inspection->output, ObjectIdGetDatum(RelationGetRelid(inspection->index)));
	flash_put_if(&inspection->output, table, Int32GetDatum(table ? table->segment_number : 0));
	flash_put_if(&inspection->output, table, Int32GetDatum(table ? table->number + 1 : 0));
}

static void
inspect(Relation index, void *argument)
{
	Inspection *inspection = argument;

	inspection->index = index;
	inspection->meta = flash_read_meta(index);
	inspection->image = flash_map_verified_image(index, &inspection->meta);
	inspection->show(inspection);
	for (int i = 0; i < inspection->image.count; i++)
		flash_require_intact(inspection->image.mappings[i]);
}

/* Puts the reservoirs that were offered the most rows.  Ties go to the lower number. */
static void
put_hottest(FlashOutput *output, const Table *table)
{
	uint32 numbers[HOTTEST + 1] = {0};
	uint32 offers[HOTTEST + 1] = {0};
	ArrayBuildState *buckets = NULL;
	ArrayBuildState *rows = NULL;

	for (uint32 number = 0; number < table->counts.reservoirs; number++)
	{
		uint32 offered = get_reservoir(table, number).offered;
		int place = HOTTEST;

		CHECK_FOR_INTERRUPTS();
		for (; place > 0 && offers[place - 1] < offered; place--)
		{
			numbers[place] = numbers[place - 1];
			offers[place] = offers[place - 1];
		}
		numbers[place] = number;
		offers[place] = offered;
	}

	for (int i = 0; i < HOTTEST && offers[i] > 0; i++)
	{
		buckets = flash_append_integer(buckets, first_bucket_of(table, numbers[i]));
		rows = flash_append_integer(rows, offers[i]);
	}
	flash_put_array(output, buckets);
	flash_put_array(output, rows);
}

static void
show_table_load(Inspection *inspection, const Table *table)
{
	FlashOutput *output = &inspection->output;
	double capacity = (double) table->counts.reservoirs * table->counts.capacity;
	int32 used = 0;
	int32 overflowed = 0;
	int64 offered = 0;
	int64 kept = 0;

	for (uint32 number = 0; number < table->counts.reservoirs; number++)
	{
		FlashReservoirRows reservoir = get_reservoir(table, number);

		CHECK_FOR_INTERRUPTS();
		used += reservoir.offered > 0;
		overflowed += reservoir.offered > reservoir.kept;
		offered += reservoir.offered;
		kept += reservoir.kept;
	}

	put_table_id(inspection, table);
	flash_put(output, Int32GetDatum((int32) table->counts.buckets));
	flash_put(output, Int32GetDatum((int32) table->counts.reservoirs));
	flash_put(output, Int32GetDatum(used));
	flash_put(output, Int32GetDatum(overflowed));
	flash_put(output, Int64GetDatum(kept));
	flash_put(output, Int64GetDatum(offered - kept));
	flash_put_if(output, capacity > 0, Float8GetDatum((double) kept / Max(capacity, 1)));
	put_hottest(output, table);
	flash_end_row(output);
}

static void
show_load(Inspection *inspection)
{
	for (int segment = 0; segment < inspection->image.count; segment++)
	{
		for (uint32 number = 0; number < count_tables(inspection->image.mappings[segment]);
			 number++)
		{
			Table table = get_table(&inspection->image, segment, number);

			show_table_load(inspection, &table);
		}
	}
}

Datum
flash_load(PG_FUNCTION_ARGS)
{
	Inspection inspection = {flash_output_begin(fcinfo), show_load};

	flash_visit_leaves(flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL), inspect, &inspection);
	return (Datum) 0;
}

/* The bucket by which a row came to a reservoir. */
static uint32
row_bucket(const Table *table, uint32 row, uint32 reservoir)
{
	const FlashSegment *segment = table->segment;
	uint32 bucket = reservoir;

	if (table->counts.reservoirs != table->counts.buckets)
		bucket = table->structure->row_bucket(segment, table->number, reservoir, row);
	if (bucket == FLASH_NO_BUCKET)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("segment \"%s\" has a row in the wrong reservoir", segment->name));
	return bucket;
}

static void
show_reservoir(Inspection *inspection, FlashLocator *locator, const Table *table, uint32 number)
{
	FlashReservoirRows reservoir = get_reservoir(table, number);
	uint32 end = reservoir.start + reservoir.kept;

	for (uint32 entry = reservoir.start; entry < end; entry++)
	{
		uint32 row = reservoir.rows ? reservoir.rows[entry] >> reservoir.shift : entry;
		uint64 slot = flash_segment_row(table->segment, row)->slot;
		ItemPointerData tid;

		CHECK_FOR_INTERRUPTS();
		flash_require_intact(table->mapping);
		tid = flash_locate(locator, table->mapping->file.span, slot);
		put_table_id(inspection, table);
		flash_put(&inspection->output, Int32GetDatum((int32) row_bucket(table, row, number)));
		flash_put(&inspection->output, Int32GetDatum((int32) number));
		flash_put_tid(&inspection->output, &tid);
		flash_end_row(&inspection->output);
	}
}

/* Segments differ in their tables, so a number that one of them lacks is no error. */
static void
show_buckets(Inspection *inspection)
{
	FlashLocator locator = flash_locator_begin(RelationGetRelid(inspection->index));

	for (int segment = 0; segment < inspection->image.count; segment++)
	{
		Table table = get_table(&inspection->image, segment, inspection->table_number - 1);

		if (table.number >= count_tables(table.mapping))
			continue;
		if (inspection->bucket == EVERY_BUCKET)
			for (uint32 number = 0; number < table.counts.reservoirs; number++)
				show_reservoir(inspection, &locator, &table, number);
		else if ((uint32) inspection->bucket < table.counts.buckets)
			show_reservoir(inspection, &locator, &table, reservoir_of(&table, inspection->bucket));
	}
	flash_locator_end(&locator);
}

Datum
flash_buckets(PG_FUNCTION_ARGS)
{
	Inspection inspection = {flash_output_begin(fcinfo), show_buckets, .bucket = EVERY_BUCKET};

	flash_require_argument(fcinfo, 0, "index");
	inspection.table_number = flash_integer_argument(fcinfo, 1, "table_number", 1);
	if (!PG_ARGISNULL(2))
		inspection.bucket = flash_integer_argument(fcinfo, 2, "bucket", 0);

	flash_visit_leaves(flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL), inspect, &inspection);
	return (Datum) 0;
}

static void
show_signature(Inspection *inspection, const Table *table, Datum signature)
{
	put_table_id(inspection, table);
	flash_put(&inspection->output, signature);
	flash_end_row(&inspection->output);
}

/* Features may be long, so only the first of their rows has them as its signature. */
static void
show_segment_hashes(Inspection *inspection, int number, const FlashHash *hash, Datum signature)
{
	Table table = get_table(&inspection->image, number, 0);
	bool is_by_feature = table.counts.is_by_feature;
	uint32 count = is_by_feature ? flash_hash_features(hash)->count : table.counts.tables;
	FlashValueBucket *locations = flash_alloc(count * sizeof(FlashValueBucket));
	FlashOutput *output = &inspection->output;

	if (count == 0)
		show_signature(inspection, &table, signature);
	table.structure->locate(table.segment, hash, locations);
	for (uint32 i = 0; i < count; i++)
	{
		uint32 bucket = locations[i].bucket;
		uint32 reservoir = reservoir_of(&table, bucket);

		CHECK_FOR_INTERRUPTS();
		table.number = is_by_feature ? 0 : i;
		put_table_id(inspection, &table);
		flash_put_if(output, !is_by_feature || i == 0, signature);
		flash_put_if(output, locations[i].has_key, UInt64GetDatum(locations[i].key));
		flash_put(output, Int32GetDatum((int32) bucket));
		flash_put(output, Int32GetDatum((int32) reservoir));
		flash_put(output, Int64GetDatum(get_reservoir(&table, reservoir).kept));
		flash_end_row(output);
	}
	flash_free(locations);
}

static void
show_hashes(Inspection *inspection)
{
	FlashValue value = flash_column_type(inspection->index)->read(inspection->value);
	FlashShape shape = inspection->meta.shape;
	bool fits = flash_check_query(inspection->index, &inspection->meta, &value);
	size_t start = flash_hashes_are_features(&shape) ? 0 : offsetof(FlashHash, code);
	FlashHash *hash;
	Datum signature;

	shape.dimensions = value.dimensions;
	hash = flash_make_hash(&shape, &value);
	signature = PointerGetDatum(cstring_to_text_with_len(
		(char *) hash + start, (int) (flash_size_of_hash(&shape, hash) - start)));

	/* An index that has no live value may have an image of other dimensions. */
	if (inspection->image.count == 0 || !fits)
	{
		show_signature(inspection, NULL, signature);
		return;
	}
	for (int segment = 0; segment < inspection->image.count; segment++)
		show_segment_hashes(inspection, segment, hash, signature);
}

Datum
flash_hashes(PG_FUNCTION_ARGS)
{
	Inspection inspection = {flash_output_begin(fcinfo), show_hashes};
	List *leaves = flash_index_leaves(PG_GETARG_OID(0), FLASH_READ_ALL);
	FlashTarget target = flash_target_resolve(&(FlashTargetName){PG_GETARG_OID(0)});

	inspection.value = flash_target_argument(&target, fcinfo, 1);
	flash_visit_leaves(leaves, inspect, &inspection);
	return (Datum) 0;
}
