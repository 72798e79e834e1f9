/*
 * band_join.c
 *	  Joins codes of symbols within a small radius, by comparing only those that share a band.
 *
 * This is a hash join: the queries are indexed by each of their bands (lsh/banding.h), and every
 * row looks up its own bands.  The segment's LSH tables cannot serve instead.  Their keys are too
 * short for a small radius, so that a fixed share of all pairs collides, and their reservoirs drop
 * rows.
 */
#include "core/join/tiling.h"
#include "core/lsh/banding.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

/* Most collisions come from near pairs, which are rare, so a large join takes a large sample. */
#define MIN_SAMPLE 2048
#define MAX_SAMPLE 65536
#define SAMPLE_SHARE 1e-6

/* Costs in nanoseconds: of inserting or looking up a key, and of comparing two codes. */
#define KEY_COST 15
#define PAIR_COST 250

#define PREFETCHED 16

#define STEPS_PER_TASK 200000
#define MAX_TASK_ROWS 1024

typedef struct Entry
{
	uint32_t number; /* of a query; ascending within a bucket */
	uint32_t tag;	 /* more bits of the hashed band */
} Entry;

/*
 * Every block of queries is probed by every row, so most lookups must end in a Bloom filter that is
 * small enough to stay in the cache.  It has one 64-bit word for this many queries.
 */
#define QUERIES_PER_WORD 4

#define MAX_BANDS                                                                                  \
	(FLASH_BAND_BYTES / (sizeof(uint64_t) / QUERIES_PER_WORD + sizeof(uint32_t) + sizeof(Entry)))

typedef struct Bands
{
	const FlashTiling *tiling;
	uint32_t size; /* in bytes */
	uint32_t count;
	size_t words; /* in each band's Bloom filter */
	uint64_t *filters;
	uint32_t *starts; /* for each band: one bucket for each query, and then the end */
	uint64_t *hashed; /* for each thread and query, while a band is indexed */
	Entry *entries;
	uint32_t *marks; /* for each thread and query, the last row compared with it */
	uint32_t longest[MAX_BANDS];
	bool is_ordered; /* whether the queries' first rows ascend */
	uint32_t first_row;
	uint32_t task_rows;
} Bands;

/*
 * Chooses the size and number of bands with the least cost, as estimated from a sample of the
 * pairs.  Returns false if tiles would cost less.
 */
static bool
plan(Bands *bands, double dissimilarity, double miss)
{
	const FlashTiling *tiling = bands->tiling;
	const FlashJoinParams *params = &tiling->params;
	const FlashFamily *family = flash_family(&tiling->segment->header->shape);
	uint32_t rows = tiling->segment->header->rows;
	double pairs = (double) tiling->count * rows;
	double least = pairs * params->width * FLASH_TILE_SYMBOL_COST;
	uint32_t sample = (uint32_t) fmin(fmax(pairs * SAMPLE_SHARE, MIN_SAMPLE), MAX_SAMPLE);
	double counts[FLASH_MAX_BAND_SIZE + 1];
	double compared[FLASH_MAX_BAND_SIZE + 1] = {0}; /* the share of the pairs */

	if (dissimilarity >= 1 || miss <= 0 || least < sample * PAIR_COST)
		return false;

	for (int size = 1; size <= FLASH_MAX_BAND_SIZE; size++)
		counts[size] = flash_bands_needed(params->width, family->expected_agreement(dissimilarity),
										  miss, size);

	for (uint32_t i = 0; i < sample; i++)
	{
		const FlashHash *own = tiling->hashes[flash_reduce(flash_mix32(2 * i + 1), tiling->count)];
		uint32_t row = flash_reduce(flash_mix32(2 * i + 2), rows);
		double share = flash_agreement(params, own, flash_segment_hash(tiling->segment, row)) /
					   (double) params->width;
		double in_byte = flash_band_chance(params->width, share, 1);
		double chance = 1;

		for (int size = 1; size <= FLASH_MAX_BAND_SIZE && flash_is_allowed(tiling->allowed, row);
			 size++)
		{
			chance *= in_byte;
			compared[size] += fmin(counts[size] * chance, 1) / sample;
		}
	}

	for (uint32_t size = 1; size <= FLASH_MAX_BAND_SIZE; size++)
	{
		double count = counts[size];
		double cost =
			count * ((double) rows + tiling->count) * KEY_COST + pairs * compared[size] * PAIR_COST;

		if (count * size <= FLASH_BANDED_SIZE && count <= (uint32_t) MAX_BANDS && cost < least)
		{
			least = cost;
			bands->size = size;
			bands->count = (uint32_t) count;
		}
	}
	return bands->count > 0;
}

static inline uint32_t *
start_of(const Bands *bands, size_t band, uint64_t hashed)
{
	uint32_t count = bands->tiling->count;

	return &bands->starts[band * (count + 1) + flash_reduce((uint32_t) (hashed >> 32), count)];
}

static inline uint64_t *
filter_of(const Bands *bands, size_t band, uint64_t hashed)
{
	return &bands->filters[band * bands->words +
						   flash_reduce((uint32_t) (hashed >> 32), (uint32_t) bands->words)];
}

static inline uint64_t
filter_bits(uint64_t hashed)
{
	return (uint64_t) 1 << (hashed >> 26 & 63) | (uint64_t) 1 << (hashed >> 20 & 63) |
		   (uint64_t) 1 << (hashed >> 14 & 63);
}

static void
index_band(void *argument, size_t band, int thread)
{
	Bands *bands = argument;
	const FlashTiling *tiling = bands->tiling;
	uint32_t count = tiling->count;
	uint64_t *hashed = bands->hashed + (size_t) thread * count;
	uint32_t *starts = bands->starts + band * (count + 1);
	uint32_t longest = 0;

	memset(bands->filters + band * bands->words, 0, bands->words * sizeof(uint64_t));
	memset(starts, 0, (count + 1) * sizeof(uint32_t));
	for (uint32_t number = 0; number < count; number++)
	{
		__builtin_prefetch(tiling->hashes[FLASH_MIN(number + PREFETCHED, count - 1)]->code +
						   band * bands->size);
		hashed[number] = flash_hash_band(tiling->hashes[number], band, bands->size);
		*filter_of(bands, band, hashed[number]) |= filter_bits(hashed[number]);
		++*start_of(bands, band, hashed[number]);
	}
	for (uint32_t bucket = 0, end = 0; bucket <= count; bucket++)
	{
		longest = FLASH_MAX(longest, starts[bucket]);
		starts[bucket] = end += starts[bucket];
	}
	for (uint32_t number = count; number-- > 0;)
		bands->entries[band * count + --*start_of(bands, band, hashed[number])] =
			(Entry){number, (uint32_t) hashed[number]};
	bands->longest[band] = longest;
}

/*
 * Offers a row to those of the first 'end' queries that share a band with it.  The work is split
 * into several loops so that the cache misses of each loop overlap.
 */
static void
look_up(const Bands *bands, uint32_t row, uint32_t end, uint32_t *marks)
{
	const FlashTiling *tiling = bands->tiling;
	const FlashHash *hash = flash_segment_hash(tiling->segment, row);
	uint64_t hashed[MAX_BANDS];
	uint32_t hits[MAX_BANDS];
	size_t count = 0;

	for (size_t i = 0; i < (size_t) bands->count * bands->size + FLASH_CACHE_LINE;
		 i += FLASH_CACHE_LINE)
		__builtin_prefetch(hash->code + 4 * tiling->segment->layout.row_size + i);
	for (uint32_t band = 0; band < bands->count; band++)
	{
		hashed[band] = flash_hash_band(hash, band, bands->size);
		__builtin_prefetch(filter_of(bands, band, hashed[band]));
	}
	for (uint32_t band = 0; band < bands->count; band++)
	{
		hits[count] = band;
		count += (filter_bits(hashed[band]) & ~*filter_of(bands, band, hashed[band])) == 0;
	}
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&bands->entries[(size_t) hits[i] * tiling->count +
										   *start_of(bands, hits[i], hashed[hits[i]])]);

	for (size_t i = 0; i < count; i++)
	{
		const Entry *entries = bands->entries + (size_t) hits[i] * tiling->count;
		const uint32_t *start = start_of(bands, hits[i], hashed[hits[i]]);

		for (uint32_t place = start[0]; place < start[1] && entries[place].number < end; place++)
		{
			uint32_t number = entries[place].number;

			if (entries[place].tag != (uint32_t) hashed[hits[i]] || marks[number] == row)
				continue;
			marks[number] = row;
			__builtin_prefetch(&tiling->queries[number]);
			flash_tiling_offer(tiling, number, row,
							   flash_agreement(&tiling->params, tiling->hashes[number], hash));
		}
	}
}

/*
 * Returns a number of queries that includes all that may find this row.  Queries that look ahead
 * are usually in order, and then only the first few may.
 */
static uint32_t
count_eligible_queries(const Bands *bands, uint32_t row)
{
	uint32_t last = bands->tiling->count - 1;
	uint32_t low = bands->is_ordered && bands->tiling->queries[last].first_row > row ? 0 : last + 1;

	for (uint32_t high = bands->tiling->count; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (bands->tiling->queries[middle].first_row <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
look_up_some(void *argument, size_t task, int thread)
{
	const Bands *bands = argument;
	const FlashTiling *tiling = bands->tiling;
	uint32_t first = bands->first_row + (uint32_t) task * bands->task_rows;
	uint32_t end_row = FLASH_MIN(first + bands->task_rows, tiling->segment->header->rows);

	for (uint32_t row = first; row < end_row; row++)
		if (flash_is_allowed(tiling->allowed, row))
			look_up(bands, row, count_eligible_queries(bands, row),
					bands->marks + (size_t) thread * tiling->count);
}

bool
flash_band_join(FlashTiling *tiling, double dissimilarity, double miss, int threads)
{
	uint32_t rows = tiling->segment->header->rows;
	size_t marks_size = (size_t) threads * tiling->count * sizeof(uint32_t);
	Bands bands = {tiling, .is_ordered = true, .first_row = rows};
	size_t steps = 1;

	if (!plan(&bands, dissimilarity, miss))
		return false;

	bands.words = flash_divide_up(tiling->count, QUERIES_PER_WORD);
	bands.filters = flash_alloc(bands.count * bands.words * sizeof(uint64_t));
	bands.starts = flash_alloc((size_t) bands.count * (tiling->count + 1) * sizeof(uint32_t));
	bands.hashed = flash_alloc((size_t) threads * tiling->count * sizeof(uint64_t));
	bands.entries = flash_alloc((size_t) bands.count * tiling->count * sizeof(Entry));
	bands.marks = flash_alloc(marks_size);
	flash_parallel_for(index_band, &bands, bands.count, threads);
	memset(bands.marks, 0xFF, marks_size);

	/* A task must be short even if each of its rows hits the longest bucket of every band. */
	for (size_t band = 0; band < bands.count; band++)
		steps += bands.longest[band];
	bands.task_rows = (uint32_t) FLASH_MIN(flash_divide_up(STEPS_PER_TASK, steps), MAX_TASK_ROWS);
	for (size_t number = 0; number < tiling->count; number++)
	{
		const FlashTileQuery *query = &tiling->queries[number];

		bands.is_ordered &= number == 0 || query[-1].first_row <= query->first_row;
		bands.first_row = FLASH_MIN(bands.first_row, query->first_row);
	}
	flash_parallel_for(look_up_some, &bands,
					   flash_divide_up(rows - bands.first_row, bands.task_rows), threads);

	flash_free(bands.marks);
	flash_free(bands.entries);
	flash_free(bands.hashed);
	flash_free(bands.starts);
	flash_free(bands.filters);
	return true;
}
