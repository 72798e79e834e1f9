/*
 * checksum.c
 *	  Computes and verifies the checksums of a segment's blocks.
 *
 * A block is hashed in 32 independent lanes, which vector instructions compute at about the speed
 * of memory.  Each step is invertible, so a change to a single word always changes the checksum.
 * A random change does so but for a chance of 2^-32.
 */
#include "core/segment/checksum.h"

#include "core/util/parallel.h"
#include "core/util/random.h"

#define LANES 32
#define MULTIPLIER 0x9e3779b1U
#define BLOCKS_PER_TASK 256

/* Consecutive blocks of a segment, for threads to share. */
typedef struct Blocks
{
	const FlashSegment *segment;
	size_t first;
	size_t end;
} Blocks;

FLASH_INLINE uint32_t
hash_block(const char *block, uint32_t seed)
{
	uint32_t lanes[LANES];
	uint32_t sum = 0;

	for (uint32_t i = 0; i < LANES; i++)
		lanes[i] = flash_mix32(seed + i);
	for (const char *line = block; line < block + FLASH_CHECKSUM_BLOCK; line += sizeof(lanes))
	{
#pragma omp simd
		for (size_t i = 0; i < LANES; i++)
		{
			uint32_t word;

			memcpy(&word, line + i * sizeof(word), sizeof(word));
			word = (lanes[i] ^ word) * MULTIPLIER;
			lanes[i] = word ^ word >> 15;
		}
	}
	for (size_t i = 0; i < LANES; i++)
		sum += flash_mix32(lanes[i]);
	return sum;
}

FLASH_SIMD_VARIANTS(uint32_t, hash_block, (const char *block, uint32_t seed),
					return hash_block(block, seed))

static uint32_t
compute_checksum(const FlashSegment *segment, size_t block)
{
	return FLASH_SIMD_PICK(hash_block)(
		(const char *) segment->header + block * FLASH_CHECKSUM_BLOCK,
		flash_mix32((uint32_t) block) ^ segment->header->directories.checksum_seed);
}

static Blocks
overlapping_blocks(const FlashSegment *segment, size_t start, size_t end)
{
	size_t first = start / FLASH_CHECKSUM_BLOCK;

	return (Blocks){segment, first,
					end > start ? flash_divide_up(end, FLASH_CHECKSUM_BLOCK) : first};
}

static Blocks
task_blocks(const Blocks *all, size_t task)
{
	size_t first = all->first + task * BLOCKS_PER_TASK;

	return (Blocks){all->segment, first, FLASH_MIN(all->end, first + BLOCKS_PER_TASK)};
}

static void
run_tasks(FlashTaskFunction run, Blocks blocks, int threads)
{
	flash_parallel_for(run, &blocks, flash_divide_up(blocks.end - blocks.first, BLOCKS_PER_TASK),
					   threads);
}

/* There is a spare word for are_verified(). */
size_t
flash_verifier_size(const FlashSegment *segment)
{
	return (segment->layout.checksums / FLASH_CHECKSUM_BLOCK / 32 + 2) * sizeof(uint32_t);
}

static void
store_checksums(void *argument, size_t task, int thread)
{
	Blocks blocks = task_blocks(argument, task);

	for (size_t block = blocks.first; block < blocks.end; block++)
		blocks.segment->checksums[block] = compute_checksum(blocks.segment, block);
}

void
flash_checksum_range(const FlashSegment *segment, size_t start, size_t end, int threads)
{
	run_tasks(store_checksums, overlapping_blocks(segment, start, end), threads);
}

static __attribute__((noinline)) bool
verify_blocks(Blocks blocks)
{
	FlashVerifier *verifier = blocks.segment->verifier;

	for (size_t block = blocks.first; block < blocks.end; block++)
	{
		uint32_t *word = &verifier->verified[block / 32];
		uint32_t bit = 1U << block % 32;

		if (__atomic_load_n(word, __ATOMIC_RELAXED) & bit)
			continue;
		if (compute_checksum(blocks.segment, block) != blocks.segment->checksums[block])
		{
			flash_mark_damaged(verifier);
			return false;
		}

		/* A bit that another thread overwrites costs less than a locked instruction would. */
		__atomic_store_n(word, __atomic_load_n(word, __ATOMIC_RELAXED) | bit, __ATOMIC_RELAXED);
	}
	return true;
}

/* A quick test of a few blocks, which is all that most calls need. */
static inline bool
are_verified(const FlashVerifier *verifier, size_t first, size_t count)
{
	const uint32_t *words = &verifier->verified[first / 32];
	uint64_t bits = __atomic_load_n(&words[0], __ATOMIC_RELAXED) |
					(uint64_t) __atomic_load_n(&words[1], __ATOMIC_RELAXED) << 32;

	return count <= 32 && (~bits >> first % 32 & (((uint64_t) 1 << count) - 1)) == 0;
}

bool
flash_verify_range(const FlashSegment *segment, const void *start, size_t size)
{
	size_t offset = (const char *) start - (const char *) segment->header;
	Blocks blocks = overlapping_blocks(segment, offset, offset + size);

	/* A segment that was mapped as complete has no bitmap, and comes here only if it is damaged. */
	if (__atomic_load_n(&segment->verifier->is_damaged, __ATOMIC_SEQ_CST))
		return false;
	return are_verified(segment->verifier, blocks.first, blocks.end - blocks.first) ||
		   verify_blocks(blocks);
}

void
flash_prefetch_unverified(const FlashSegment *segment, const void *address)
{
	const FlashVerifier *verifier = segment->verifier;
	const char *start = (const char *) segment->header;
	size_t block = (size_t) ((const char *) address - start) / FLASH_CHECKSUM_BLOCK;

	if (verifier == NULL || verifier->is_complete || verifier->is_damaged ||
		are_verified(verifier, block, 1))
		return;
	__builtin_prefetch(&segment->checksums[block]);
	for (size_t line = 0; line < FLASH_CHECKSUM_BLOCK; line += FLASH_CACHE_LINE)
		__builtin_prefetch(start + block * FLASH_CHECKSUM_BLOCK + line);
}

bool
flash_verify_head(const FlashSegment *segment)
{
	const FlashLayout *layout = &segment->layout;

	return flash_verify(segment, segment->header, sizeof(FlashSegmentHeader)) &&
		   flash_verify(segment, segment->mean, layout->centroids - layout->mean) &&
		   flash_verify(segment, segment->radii, layout->blocks - layout->radii);
}

void
flash_watch_for_truncation(const FlashSegment *segment)
{
	FlashVerifier *verifier = segment->verifier;

	verifier->last_checksum =
		&segment->checksums[segment->layout.checksums / FLASH_CHECKSUM_BLOCK - 1];
	verifier->last_value = *verifier->last_checksum;
}

static void
verify_some(void *argument, size_t task, int thread)
{
	(void) verify_blocks(task_blocks(argument, task));
}

bool
flash_verify_segment(const FlashSegment *segment, int threads)
{
	FlashVerifier *verifier = segment->verifier;

	if (verifier != NULL && !verifier->is_complete && !verifier->is_damaged)
	{
		run_tasks(verify_some, overlapping_blocks(segment, 0, segment->layout.checksums), threads);
		verifier->is_complete = !verifier->is_damaged;
	}
	return !flash_is_damaged(segment);
}
