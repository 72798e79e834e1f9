/*
 * buffer_hints.c
 *	  Remembers the buffer of each page, as a guess that the buffer manager verifies.
 *
 * A lookup in the buffer manager's hash table costs several cache misses, which is more than it
 * costs to read the few rows that a search wants from the page.  In this table, consecutive pages
 * have consecutive entries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/buf_internals.h"
#include "utils/memutils.h"

#include "core/util/random.h"
#include "core/util/simd.h"
#include "pg/common/compat.h"
#include "pg/storage/buffer_hints.h"

#define MAX_GUESSES (1 << 20)

static Buffer *guesses;
static uint32 guess_mask;

static Buffer *
find_guess(Relation relation, BlockNumber block)
{
	if (guesses == NULL)
	{
		guess_mask = pg_nextpower2_32(Min(NBuffers, MAX_GUESSES / 2) * 2) - 1;
		guesses = MemoryContextAllocZero(TopMemoryContext, (guess_mask + 1) * sizeof(Buffer));
	}
	return &guesses[(flash_mix32(RelationGetRelid(relation)) + block) & guess_mask];
}

static void
prefetch_buffer(Buffer buffer)
{
	__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
	__builtin_prefetch(BufferGetPage(buffer));
}

void
flash_prefetch_hinted_page(Relation relation, BlockNumber block)
{
	Buffer guess =
		RelationUsesLocalBuffers(relation) ? InvalidBuffer : *find_guess(relation, block);

	if (guess != InvalidBuffer)
		prefetch_buffer(guess);
}

/* The buffer is not pinned and may hold any page, but prefetching a wrong address does no harm. */
void
flash_prefetch_hinted_tuple(Relation relation, const ItemPointerData *tid, size_t size)
{
	Buffer guess = RelationUsesLocalBuffers(relation)
					   ? InvalidBuffer
					   : *find_guess(relation, BlockIdGetBlockNumber(&tid->ip_blkid));
	ItemIdData item;

	if (guess == InvalidBuffer || tid->ip_posid > MaxHeapTuplesPerPage)
		return;
	item = *PageGetItemId(BufferGetPage(guess), tid->ip_posid);
	__builtin_prefetch(BufferGetPage(guess) + item.lp_off + item.lp_len - 1);
	for (size_t i = 0; i < Min(item.lp_len, size + FLASH_CACHE_LINE); i += FLASH_CACHE_LINE)
		__builtin_prefetch(BufferGetPage(guess) + item.lp_off + i, 0, 2);
}

static Buffer
read_buffer(Relation relation, BlockNumber block, Buffer guess, BufferAccessStrategy strategy)
{
	if (guess == InvalidBuffer || !flash_pin_if_holds(relation, block, guess))
		return ReadBufferExtended(relation, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	pgstat_count_buffer_read(relation);
	pgstat_count_buffer_hit(relation);
	return guess;
}

Buffer
flash_read_hinted_buffer(Relation relation, BlockNumber block)
{
	Buffer *guess;

	if (RelationUsesLocalBuffers(relation))
		return ReadBuffer(relation, block);

	guess = find_guess(relation, block);
	return *guess = read_buffer(relation, block, *guess, NULL);
}

Buffer
flash_read_next_buffer(Relation relation, BlockNumber block, Buffer previous,
					   BufferAccessStrategy strategy)
{
	bool can_guess = previous > 0 && previous + 1 < NBuffers;

	if (can_guess)
		prefetch_buffer(previous + 2);
	return read_buffer(relation, block, can_guess ? previous + 1 : InvalidBuffer, strategy);
}
