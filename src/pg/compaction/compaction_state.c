/*
 * compaction_state.c
 *	  Keeps the counters of compaction in shared memory, and names its locks.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/common/compat.h"
#include "pg/compaction/compaction_state.h"

/* How long a failure is remembered. */
#define RETRY_MS 10000

/* SQL's advisory locks have 1 or 2 in this field. */
#define FIRST_LOCK_KIND 0xF1A6

typedef struct Counters
{
	pg_atomic_uint64 page_waste;
	pg_atomic_uint64 merge_waste[FLASH_MERGE_POSITIONS];
	pg_atomic_uint64 failed_until; /* 0 if no failure is remembered */
	pg_atomic_uint64 failed_cost;
	pg_atomic_uint32 failed_image; /* the hash of its id */
} Counters;

static void
initialise(void *memory)
{
	Counters *sets = memory;

	for (Counters *counters = sets; counters < sets + FLASH_COUNTER_SETS; counters++)
	{
		pg_atomic_init_u64(&counters->page_waste, 0);
		for (int i = 0; i < FLASH_MERGE_POSITIONS; i++)
			pg_atomic_init_u64(&counters->merge_waste[i], 0);
		pg_atomic_init_u64(&counters->failed_until, 0);
		pg_atomic_init_u64(&counters->failed_cost, 0);
		pg_atomic_init_u32(&counters->failed_image, 0);
	}
}

static uint32
hash_image(const FlashImageId *id)
{
	return hash_bytes((const unsigned char *) id, sizeof(FlashImageId));
}

static Counters *
find_counters(const FlashImageId *id)
{
	static Counters *sets;

	if (sets == NULL)
		sets = flash_attach_shared("flash compaction", FLASH_COUNTER_SETS * sizeof(Counters),
								   initialise);
	return &sets[hash_image(id) % FLASH_COUNTER_SETS];
}

/* Searches that waste nothing must not contend for the counters' cache line. */
static uint64
add(pg_atomic_uint64 *counter, uint64 more)
{
	return more > 0 ? pg_atomic_add_fetch_u64(counter, (int64) more) : pg_atomic_read_u64(counter);
}

FlashWaste
flash_add_waste(const FlashImageId *id, const FlashWaste *more)
{
	Counters *counters = find_counters(id);
	FlashWaste total = {add(&counters->page_waste, more->pages)};

	for (int i = 0; i < FLASH_MERGE_POSITIONS; i++)
		total.merges[i] = add(&counters->merge_waste[i], more->merges[i]);
	return total;
}

void
flash_reset_page_waste(const FlashImageId *id)
{
	pg_atomic_write_u64(&find_counters(id)->page_waste, 0);
}

void
flash_reset_merge_waste(const FlashImageId *id, int position)
{
	Counters *counters = find_counters(id);

	for (int i = Min(position, FLASH_MERGE_POSITIONS - 1); i < FLASH_MERGE_POSITIONS; i++)
		pg_atomic_write_u64(&counters->merge_waste[i], 0);
}

void
flash_note_failure(const FlashImageId *id, uint64 cost)
{
	Counters *counters = find_counters(id);

	pg_atomic_write_u32(&counters->failed_image, hash_image(id));
	pg_atomic_write_u64(&counters->failed_cost, cost);
	pg_atomic_write_u64(&counters->failed_until,
						TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS));
}

uint64
flash_max_job_cost(const FlashImageId *id)
{
	Counters *counters = find_counters(id);
	TimestampTz until = (TimestampTz) pg_atomic_read_u64(&counters->failed_until);

	if (until == 0 || pg_atomic_read_u32(&counters->failed_image) != hash_image(id) ||
		GetCurrentTimestamp() >= until)
		return PG_UINT64_MAX;
	return pg_atomic_read_u64(&counters->failed_cost) - 1;
}

void
flash_forget_failure(const FlashImageId *id, uint64 cost)
{
	if (cost > flash_max_job_cost(id))
		pg_atomic_write_u64(&find_counters(id)->failed_until, 0);
}

LOCKTAG
flash_compaction_lock(Relation index, FlashCompactionLock kind, uint64 key)
{
	bool is_global = kind == FLASH_LOCK_LONG_MERGE;
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, is_global ? InvalidOid : MyDatabaseId,
						 is_global ? InvalidOid : RelationGetRelid(index), (uint32) key,
						 FIRST_LOCK_KIND + kind);
	return tag;
}
