/*
 * band_selfjoin.c
 *	  Sorts the rows by one band after another, and compares the rows that have the same band.
 *
 * The rows are partitioned by the band's hash.  A partition fits in the cache, and one thread sorts
 * and scans it.  A bucket is a run of rows with the same key.  A scan pauses at intervals, so that
 * its pairs can be emitted from the calling thread.  A pair is emitted only for the first band that
 * it shares, so no record of earlier pairs is needed.
 */
#include "core/join/band_selfjoin.h"

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

/*
 * The plan compares all pairs in a sample of this many times the square root of the rows, which
 * takes time linear in the rows.
 */
#define SAMPLE_PER_ROOT 1.5

/* Fetching a code costs more than hashing a band, so up to this many are hashed for each fetch. */
#define MAX_KEYED_BANDS 16

#define NO_KEY 0
#define PARTITION_ROWS 8192
#define MAX_PARTITIONS 1024

/* A partition is radix-sorted by two digits of the keys.  The scan rejects false collisions. */
#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)
#define KEY_MASK (DIGITS * DIGITS - 1)

/* The bitmaps of drop_most_singles() have sixteen bits for each row of a partition. */
#define SEEN_WORDS (PARTITION_ROWS / 2)

#define STEPS_PER_SCAN 16384
#define PAIRS_PER_SCAN 256
#define PREFETCHED 8

typedef struct Entry
{
	uint32_t key;
	uint32_t row;
} Entry;

/* The state of a partition's scan.  The first five fields are places in 'entries', ascending. */
typedef struct Partition
{
	uint32_t anchor;	 /* is being compared with the rest of its bucket */
	uint32_t rest;		 /* the entries before this are in the anchor's group */
	uint32_t next;		 /* to be compared */
	uint32_t bucket_end; /* of the anchor's bucket */
	uint32_t end;

	uint32_t prefetched; /* up to here */
	uint32_t found;
	FlashPair pairs[PAIRS_PER_SCAN];
} Partition;

typedef struct State
{
	FlashBandSelfjoin *selfjoin;
	FlashBands *bands;

	uint32_t band; /* the one under way */
	uint32_t first_keyed;
	uint32_t keyed;
	uint32_t *keys; /* for each of those bands and each row */

	uint32_t partition_count; /* the rows are read in as many ranges */
	uint32_t *places;		  /* for each range and partition */
	Entry *entries;
	Entry *spare;
	Partition *partitions;
	uint32_t *unfinished; /* numbers of partitions */
	FlashPair *pairs;	  /* from all partitions */
} State;

/* Returns NULL if flash_join() costs less. */
static FlashBands *
plan_bands(const FlashBandSelfjoin *selfjoin)
{
	FlashBandSample sample = {0};
	uint32_t wanted;

	for (uint32_t row = 0; row < selfjoin->count; row++)
		sample.rows += selfjoin->hashes[row] != NULL;
	wanted = (uint32_t) fmin(sqrt(sample.rows) * SAMPLE_PER_ROOT, FLASH_MAX_BAND_SAMPLE);
	for (uint32_t row = 0, left = sample.rows; sample.count < wanted && left > 0; row++)
		if (selfjoin->hashes[row] != NULL &&
			flash_reduce(flash_mix32(row + 1), left--) < wanted - sample.count)
			sample.hashes[sample.count++] = selfjoin->hashes[row];

	if (sample.count < 2)
		return NULL;
	return selfjoin->shape.kind == FLASH_BITS ? flash_plan_bit_bands(selfjoin, &sample)
											  : flash_plan_symbol_bands(selfjoin, &sample);
}

FLASH_INLINE void
prefetch_bytes(const uint8_t *start, size_t size)
{
	for (size_t i = 0; i < size; i += FLASH_CACHE_LINE)
		__builtin_prefetch(start + i);
	__builtin_prefetch(start + size - 1);
}

static size_t
range_start(const State *state, size_t range)
{
	return range * state->selfjoin->count / state->partition_count;
}

static void
make_keys(void *argument, size_t range, int thread)
{
	const State *state = argument;
	const FlashBands *bands = state->bands;
	const FlashHash *const *hashes = state->selfjoin->hashes;
	size_t count = state->selfjoin->count;
	size_t start = state->first_keyed * bands->stride;
	size_t size = bands->stride > 0 ? state->keyed * bands->stride : bands->code_size;

	for (size_t row = range_start(state, range), end = range_start(state, range + 1); row < end;
		 row++)
	{
		const FlashHash *ahead = hashes[FLASH_MIN(row + PREFETCHED, end - 1)];
		uint32_t keys[MAX_KEYED_BANDS];

		if (ahead != NULL)
			prefetch_bytes(ahead->code + start, size);
		if (hashes[row] != NULL)
			bands->hash(bands, hashes[row], state->first_keyed, state->keyed, keys);
		for (size_t i = 0; i < state->keyed; i++)
			state->keys[i * count + row] = hashes[row] ? FLASH_MAX(keys[i], 1) : NO_KEY;
	}
}

/* Counts a range's rows into their partitions, and also writes them unless 'entries' is NULL. */
FLASH_INLINE void
scatter(const State *state, size_t range, Entry *entries)
{
	const uint32_t *keys =
		state->keys + (size_t) (state->band - state->first_keyed) * state->selfjoin->count;
	uint32_t partitions = state->partition_count;
	uint32_t places[MAX_PARTITIONS]; /* a copy whose cache lines no other thread writes */

	memcpy(places, state->places + range * partitions, partitions * sizeof(uint32_t));
	for (size_t row = range_start(state, range), end = range_start(state, range + 1); row < end;
		 row++)
	{
		uint32_t key = keys[row];
		uint32_t place;

		if (key == NO_KEY)
			continue;
		place = places[flash_reduce(key, partitions)]++;
		if (entries == NULL)
			continue;
		__builtin_prefetch((char *) &entries[place] + FLASH_CACHE_LINE, 1);
		entries[place] = (Entry){key & KEY_MASK, (uint32_t) row};
	}
	memcpy(state->places + range * partitions, places, partitions * sizeof(uint32_t));
}

static void
count_range(void *argument, size_t range, int thread)
{
	scatter(argument, range, NULL);
}

static void
scatter_range(void *argument, size_t range, int thread)
{
	scatter(argument, range, ((const State *) argument)->entries);
}

/* Turns the counts into the places where each range starts to write in each partition. */
static void
lay_out_partitions(State *state)
{
	uint32_t place = 0;

	for (uint32_t number = 0; number < state->partition_count; number++)
	{
		Partition *partition = &state->partitions[number];

		partition->anchor = partition->rest = partition->next = partition->bucket_end =
			partition->prefetched = place;
		for (size_t range = 0; range < state->partition_count; range++)
		{
			uint32_t *count = &state->places[range * state->partition_count + number];

			place += *count;
			*count = place - *count;
		}
		partition->end = place;
		state->unfinished[number] = number;
	}
}

static void
sort_by_digit(const Entry *from, size_t count, int shift, Entry *to)
{
	uint32_t places[DIGITS] = {0};

	for (size_t i = 0; i < count; i++)
		places[from[i].key >> shift & (DIGITS - 1)]++;
	for (uint32_t digit = 0, place = 0; digit < DIGITS; digit++)
	{
		place += places[digit];
		places[digit] = place - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].key >> shift & (DIGITS - 1)]++] = from[i];
}

/*
 * Drops most of the rows that are alone in their bucket, which is faster than sorting them.
 * Returns the number of entries left.
 */
static size_t
drop_most_singles(Entry *entries, size_t count)
{
	struct
	{
		uint32_t once;
		uint32_t twice;
	} seen[SEEN_WORDS] = {{0}};
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
	{
		uint32_t word = entries[i].key / 32 % SEEN_WORDS;
		uint32_t bit = 1U << entries[i].key % 32;

		seen[word].twice |= seen[word].once & bit;
		seen[word].once |= bit;
	}
	for (size_t i = 0; i < count; i++)
	{
		Entry entry = entries[i];

		entries[kept] = entry;
		kept += seen[entry.key / 32 % SEEN_WORDS].twice >> entry.key % 32 & 1;
	}
	return kept;
}

/* Whether a bucket has two rows that are not known to be in one group. */
static bool
has_open_pair(const uint32_t *parents, const Entry *bucket, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (parents == NULL ||
			flash_root(parents, bucket[i].row) != flash_root(parents, bucket[0].row))
			return true;
	return false;
}

/*
 * Sorts a partition, and keeps only the buckets that have a pair to compare.  That matters because
 * the rows of a group collide again in band after band.
 */
static void
sort_partition(void *argument, size_t number, int thread)
{
	const State *state = argument;
	const uint32_t *parents = state->selfjoin->parents;
	Partition *partition = &state->partitions[number];
	Entry *entries = state->entries + partition->anchor;
	Entry *spare = state->spare + partition->anchor;
	size_t count = drop_most_singles(entries, partition->end - partition->anchor);

	sort_by_digit(entries, count, 0, spare);
	sort_by_digit(spare, count, DIGIT_BITS, entries);

	partition->end = partition->anchor;
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		for (; end < count && entries[end].key == entries[first].key; end++)
			if (parents != NULL)
				__builtin_prefetch(
					&parents[entries[FLASH_MIN(end + 2 * PREFETCHED, count - 1)].row]);
		if (has_open_pair(parents, entries + first, end - first))
			while (first < end)
				state->entries[partition->end++] = entries[first++];
	}
}

/* Prefetches one entry's code, and the hash pointer and the parent of a later entry. */
FLASH_INLINE void
prefetch_entry(const State *state, const Partition *partition, size_t place)
{
	const FlashHash *const *hashes = state->selfjoin->hashes;
	const FlashHash *hash = hashes[state->entries[place].row];
	uint32_t later = state->entries[FLASH_MIN(place + PREFETCHED, partition->end - 1)].row;

	__builtin_prefetch(&hashes[later]);
	if (state->selfjoin->parents != NULL)
		__builtin_prefetch(&state->selfjoin->parents[later]);
	prefetch_bytes(hash->code, state->bands->code_size);
}

static void
compare(const State *state, uint32_t a, uint32_t b, Partition *partition)
{
	const FlashHash *const *hashes = state->selfjoin->hashes;
	FlashPair pair = {a, b};

	if (state->bands->compare(state->bands, state->band, hashes[a], hashes[b], &pair.estimate))
		partition->pairs[partition->found++] = pair;
}

/* Moves on to the next anchor, in this bucket or the next.  Returns false if there is none. */
static bool
advance(const State *state, Partition *partition)
{
	if (partition->rest < partition->bucket_end)
	{
		partition->anchor++;
		partition->rest = FLASH_MAX(partition->rest, partition->anchor + 1);
	}
	else if (partition->bucket_end < partition->end)
	{
		partition->anchor = partition->bucket_end;
		partition->rest = partition->anchor + 1;
		while (partition->bucket_end < partition->end &&
			   state->entries[partition->bucket_end].key == state->entries[partition->anchor].key)
			partition->bucket_end++;
	}
	else
		return false;
	partition->next = partition->rest;
	return true;
}

/*
 * Compares the pairs in a partition's buckets until it is time to pause.  Rows of the anchor's
 * group are moved before 'rest', so a large group costs time linear in its size.
 */
static void
scan_partition(void *argument, size_t task, int thread)
{
	const State *state = argument;
	const uint32_t *parents = state->selfjoin->parents;
	Partition *partition = &state->partitions[state->unfinished[task]];
	Entry *entries = state->entries;

	partition->found = 0;
	for (int step = 0; step < STEPS_PER_SCAN && partition->found < PAIRS_PER_SCAN; step++)
	{
		if (partition->next == partition->bucket_end)
		{
			if (!advance(state, partition))
				break;
			continue;
		}

		while (partition->prefetched <
			   FLASH_MIN((size_t) partition->next + PREFETCHED, partition->end))
			prefetch_entry(state, partition, partition->prefetched++);

		uint32_t a = entries[partition->anchor].row;
		uint32_t b = entries[partition->next].row;

		if (parents != NULL && flash_root(parents, a) == flash_root(parents, b))
		{
			entries[partition->next].row = entries[partition->rest].row;
			entries[partition->rest++].row = b;
		}
		else
			compare(state, a, b, partition);
		partition->next++;
	}
}

static void
run_band(State *state, int threads)
{
	uint32_t left = state->partition_count;

	memset(state->places, 0, (size_t) left * left * sizeof(uint32_t));
	flash_parallel_for(count_range, state, left, threads);
	lay_out_partitions(state);
	flash_parallel_for(scatter_range, state, left, threads);
	flash_parallel_for(sort_partition, state, left, threads);

	while (left > 0)
	{
		uint32_t scanned = left;
		size_t found = 0;

		flash_parallel_for(scan_partition, state, scanned, threads);
		left = 0;
		for (uint32_t task = 0; task < scanned; task++)
		{
			const Partition *partition = &state->partitions[state->unfinished[task]];

			memcpy(state->pairs + found, partition->pairs, partition->found * sizeof(FlashPair));
			found += partition->found;
			if (partition->rest < partition->end)
				state->unfinished[left++] = state->unfinished[task];
		}
		if (found > 0)
			state->selfjoin->emit(state->selfjoin, state->pairs, found);
	}
}

static void
run_bands(State *state, const FlashResources *resources)
{
	size_t count = state->selfjoin->count;
	size_t partitions = FLASH_MIN(flash_divide_up(count, PARTITION_ROWS), MAX_PARTITIONS);
	size_t fit = resources->memory / (count * sizeof(uint32_t));
	uint32_t most_keyed = (uint32_t) FLASH_MAX(FLASH_MIN(fit, MAX_KEYED_BANDS), 1);

	state->keys = flash_alloc(most_keyed * count * sizeof(uint32_t));
	state->partition_count = (uint32_t) partitions;
	state->places = flash_alloc(partitions * partitions * sizeof(uint32_t));
	state->entries = flash_alloc(count * sizeof(Entry));
	state->spare = flash_alloc(count * sizeof(Entry));
	state->partitions = flash_alloc(partitions * sizeof(Partition));
	state->unfinished = flash_alloc(partitions * sizeof(uint32_t));
	state->pairs = flash_alloc(partitions * PAIRS_PER_SCAN * sizeof(FlashPair));

	for (; state->band < state->bands->count; state->band++)
	{
		if (state->band == state->first_keyed + state->keyed)
		{
			state->first_keyed = state->band;
			state->keyed = FLASH_MIN(most_keyed, state->bands->count - state->band);
			flash_parallel_for(make_keys, state, partitions, resources->threads);
		}
		run_band(state, resources->threads);
		state->selfjoin->report(state->selfjoin, (state->band + 1.0) / state->bands->count);
	}

	flash_free(state->pairs);
	flash_free(state->unfinished);
	flash_free(state->partitions);
	flash_free(state->spare);
	flash_free(state->entries);
	flash_free(state->places);
	flash_free(state->keys);
}

bool
flash_band_selfjoin(FlashBandSelfjoin *selfjoin, const FlashResources *resources)
{
	State state = {selfjoin, flash_can_band_selfjoin(selfjoin) ? plan_bands(selfjoin) : NULL};

	if (state.bands == NULL)
		return false;
	run_bands(&state, resources);
	flash_free(state.bands);
	return true;
}
