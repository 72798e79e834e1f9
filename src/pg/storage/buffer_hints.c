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

void
flash_prefetch_hinted_page(Relation relation, BlockNumber block)
{
	Buffer guess =
		RelationUsesLocalBuffers(relation) ? InvalidBuffer : *find_guess(relation, block);

	if (guess == InvalidBuffer)
		return;
	__builtin_prefetch(GetBufferDescriptor(guess - 1), 1);
	__builtin_prefetch(BufferGetPage(guess));
}

Buffer
flash_read_hinted_buffer(Relation relation, BlockNumber block)
{
	Buffer *guess;

	if (RelationUsesLocalBuffers(relation))
		return ReadBuffer(relation, block);

	guess = find_guess(relation, block);
	if (*guess == InvalidBuffer || !flash_pin_if_holds(relation, block, *guess))
		return *guess = ReadBuffer(relation, block);
	pgstat_count_buffer_read(relation);
	pgstat_count_buffer_hit(relation);
	return *guess;
}
