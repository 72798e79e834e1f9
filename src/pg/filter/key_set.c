/*
 * key_set.c
 *	  A blocked Bloom filter: each key sets three bits of one word.
 *
 * PostgreSQL's own Bloom filter is opaque, so it could not be copied to parallel workers.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "core/util/random.h"
#include "pg/filter/key_set.h"
#include "pg/filter/methods.h"

/* The number of keys is only an estimate, so there is room for many in any case. */
#define LEAST_WORDS 4096
#define MOST_WORDS (1 << 24)
#define WORK_MEM_SHARE 0.25

uint32
flash_key_set_words(double keys)
{
	double room = WORK_MEM_SHARE * work_mem * 1024 / sizeof(uint64);

	return pg_prevpower2_32((uint32) Min(Min(room, MOST_WORDS), Max(2 * keys, LEAST_WORDS)));
}

void
flash_key_set_init(FlashKeySet *set, List *join)
{
	Oid opno = list_nth_oid(join, FLASH_JOIN_OPERATOR);
	Oid hash_column;
	Oid hash_key;

	if (!get_op_hash_functions(opno, &hash_column, &hash_key))
		elog(ERROR, "could not find hash function for hash operator %u", opno);
	*set = (FlashKeySet){.word_count = list_nth_oid(join, FLASH_JOIN_SET_WORDS),
						 .collation = list_nth_oid(join, FLASH_JOIN_COLLATION)};
	fmgr_info(hash_column, &set->hash_column);
	fmgr_info(hash_key, &set->hash_key);
}

static uint64
hash_of(const FlashKeySet *set, FmgrInfo *function, Datum value)
{
	return flash_mix64(DatumGetUInt32(FunctionCall1Coll(function, set->collation, value)));
}

static uint64 *
word_of(const FlashKeySet *set, uint64 hash)
{
	return &set->words[(hash >> 32) & (set->word_count - 1)];
}

static uint64
bits_of(uint64 hash)
{
	const uint64 one = 1;

	return one << hash % 64 | one << (hash >> 6) % 64 | one << (hash >> 12) % 64;
}

void
flash_key_set_read(FlashKeySet *set, PlanState *keys)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "flash key", ALLOCSET_SMALL_SIZES);

	set->words = palloc0(set->word_count * sizeof(uint64));
	ExecReScan(keys);
	for (TupleTableSlot *row = ExecProcNode(keys); !TupIsNull(row); row = ExecProcNode(keys))
	{
		bool isnull;
		Datum key = slot_getattr(row, 1, &isnull);
		MemoryContext caller;
		uint64 hash;

		if (isnull)
			continue;
		caller = MemoryContextSwitchTo(scratch);
		hash = hash_of(set, &set->hash_key, key);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		*word_of(set, hash) |= bits_of(hash);
	}
	MemoryContextDelete(scratch);
}

void
flash_key_set_forget(FlashKeySet *set)
{
	if (set->words != NULL)
		pfree(set->words);
	set->words = NULL;
}

bool
flash_key_set_may_have(FlashKeySet *set, Datum column)
{
	uint64 hash = hash_of(set, &set->hash_column, column);

	return (*word_of(set, hash) & bits_of(hash)) == bits_of(hash);
}
