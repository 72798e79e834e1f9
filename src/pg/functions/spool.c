/*
 * spool.c
 *	  Packs rows into chunks, each of which is one tuple of a tuplestore.
 *
 * Rows that have the same name and consecutive ranks form a run.  The run's head entry has the
 * name and the first rank, and each row's entry has its key and distance.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "pg/common/compat.h"
#include "pg/functions/spool.h"

#define CHUNK_ENTRIES 2048

typedef union Entry
{
	struct
	{
		Datum name;
		int32 first_rank;
		int32 count;
	} head;
	struct
	{
		Datum key;
		double distance;
	} row;
} Entry;

/* A varlena that is aligned for its entries, also in a tuple. */
typedef struct Chunk
{
	int32 vl_len_;
	int32 count;
	Entry entries[CHUNK_ENTRIES];
} Chunk;

struct FlashSpool
{
	Tuplestorestate *store;
	TupleTableSlot *slot;

	Chunk filling;
	Entry *open_head; /* NULL if the chunk is empty */

	/* The read position, in the chunk that the slot holds. */
	const Entry *head;
	const Entry *next;
	const Entry *end;
};

FlashSpool *
flash_spool_begin(void)
{
	FlashSpool *spool = palloc0(sizeof(FlashSpool));
	TupleDesc description = CreateTemplateTupleDesc(1);

	/* Any type will do that has this alignment. */
	TupleDescInitEntry(description, 1, "chunk", FLOAT8ARRAYOID, -1, 1);
	spool->slot = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
	spool->store = tuplestore_begin_heap(false, false, work_mem);
	return spool;
}

void
flash_spool_end(FlashSpool *spool)
{
	ExecDropSingleTupleTableSlot(spool->slot);
	tuplestore_end(spool->store);
	pfree(spool);
}

static void
store_chunk(FlashSpool *spool)
{
	Chunk *chunk = &spool->filling;
	Datum value = PointerGetDatum(chunk);
	bool isnull = false;

	CHECK_FOR_INTERRUPTS();

	/* A short varlena would be packed, and so lose its alignment. */
	SET_VARSIZE(chunk,
				offsetof(Chunk, entries) + Max(chunk->count * sizeof(Entry), VARATT_SHORT_MAX));
	tuplestore_putvalues(spool->store, spool->slot->tts_tupleDescriptor, &value, &isnull);
	chunk->count = 0;
	spool->open_head = NULL;
}

void
flash_spool_put(FlashSpool *spool, Datum name, Datum key, double distance, int32 rank)
{
	Chunk *chunk = &spool->filling;
	Entry *head;

	if (chunk->count + 2 > CHUNK_ENTRIES)
		store_chunk(spool);
	head = spool->open_head;
	if (head == NULL || head->head.name != name || head->head.first_rank != rank - head->head.count)
	{
		head = spool->open_head = &chunk->entries[chunk->count++];
		*head = (Entry){.head = {name, rank, 0}};
	}
	head->head.count++;
	chunk->entries[chunk->count++] = (Entry){.row = {key, distance}};
}

void
flash_spool_rewind(FlashSpool *spool)
{
	if (spool->filling.count > 0)
		store_chunk(spool);
	tuplestore_rescan(spool->store);
	spool->next = spool->end = NULL;
}

static bool
load_chunk(FlashSpool *spool)
{
	const Chunk *chunk;
	bool isnull;

	if (!tuplestore_gettupleslot(spool->store, true, false, spool->slot))
		return false;
	chunk = (const Chunk *) DatumGetPointer(slot_getattr(spool->slot, 1, &isnull));
	spool->head = chunk->entries;
	spool->next = chunk->entries + 1;
	spool->end = chunk->entries + chunk->count;
	return true;
}

bool
flash_spool_get(FlashSpool *spool, Datum *values, int columns)
{
	if (spool->next == spool->end && !load_chunk(spool))
		return false;
	if (spool->next > spool->head + spool->head->head.count)
		spool->head = spool->next++;

	values[0] = spool->head->head.name;
	values[1] = spool->next->row.key;
	values[2] = Float8GetDatum(spool->next->row.distance);
	if (columns > 3)
		values[3] =
			Int32GetDatum(spool->head->head.first_rank + (int32) (spool->next - spool->head - 1));
	spool->next++;
	return true;
}
