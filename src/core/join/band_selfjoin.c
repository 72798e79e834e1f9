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

#include "core/join/tiling.h"
#include "core/lsh/banding.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

/* Costs in nanoseconds: of sorting a row by a band, and of comparing two codes in a bucket. */
#define KEY_COST 25
#define PAIR_COST 200

/*
 * The plan compares all pairs in a sample of this many times the square root of the rows, which
 * takes time linear in the rows.
 */
#define SAMPLE_PER_ROOT 1.5
#define MAX_SAMPLE 2048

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
	FlashJoinParams params;
	FlashJoinAccuracy accuracy;
	int least_score; /* of any pair that is emitted */
	uint32_t size;	 /* of a band, in bytes */
	uint32_t bands;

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

static int
least_score(const State *state)
{
	/* No bounds are wider than those of a small set. */
	FlashTerms terms = flash_join_terms(&state->accuracy, &state->params, &(FlashHash){.norm = 1});

	return (int) flash_least_score(&state->params, &terms, (float) state->selfjoin->radius);
}

/* Makes a histogram of the scores of all pairs in a sample, and returns the number of pairs. */
static double
count_scores(const State *state, uint32_t rows, uint32_t *histogram)
{
	const FlashBandSelfjoin *selfjoin = state->selfjoin;
	uint32_t wanted = (uint32_t) fmin(sqrt(rows) * SAMPLE_PER_ROOT, MAX_SAMPLE);
	const FlashHash *sample[MAX_SAMPLE];
	uint32_t count = 0;

	for (uint32_t row = 0, left = rows; count < wanted && left > 0; row++)
	{
		if (selfjoin->hashes[row] == NULL ||
			flash_reduce(flash_mix32(row + 1), left--) >= wanted - count)
			continue;
		for (uint32_t i = 0; i < count; i++)
			histogram[flash_agreement(&state->params, sample[i], selfjoin->hashes[row])]++;
		sample[count++] = selfjoin->hashes[row];
	}
	return count * (count - 1.0) / 2;
}

/* Chooses the size and number of bands with the least cost.  Returns false if tiles cost less. */
static bool
plan(State *state)
{
	const FlashBandSelfjoin *selfjoin = state->selfjoin;
	const FlashJoinParams *params = &state->params;
	double miss = (1 - selfjoin->recall) * FLASH_TABLES_MISS_SHARE;
	double radius_share = state->accuracy.family->expected_agreement(selfjoin->radius);
	uint32_t histogram[FLASH_PROJECTIONS + 1] = {0};
	uint32_t rows = 0;

	for (uint32_t row = 0; row < selfjoin->count; row++)
		rows += selfjoin->hashes[row] != NULL;

	double pairs = rows * (rows - 1.0) / 2;
	double least = pairs * params->width * FLASH_TILE_SYMBOL_COST;
	double sampled = count_scores(state, rows, histogram);

	for (uint32_t size = 1; size <= FLASH_MAX_BAND_SIZE && sampled > 0; size++)
	{
		double bands = flash_bands_needed(params->width, radius_share, miss, size);
		double cost = (double) rows * KEY_COST;

		/* Rows that are near enough soon join one group, and are then not compared. */
		for (uint32_t score = 0; score <= params->width; score++)
		{
			double share = (double) score / params->width;

			if (histogram[score] > 0 && (selfjoin->parents == NULL || share < radius_share))
				cost += pairs * histogram[score] / sampled *
						flash_band_chance(params->width, share, size) * PAIR_COST;
		}
		if (bands * size <= FLASH_BANDED_SIZE && bands * cost < least)
		{
			least = bands * cost;
			state->size = size;
			state->bands = (uint32_t) bands;
		}
	}
	return state->bands > 0;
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
	const FlashHash *const *hashes = state->selfjoin->hashes;
	size_t count = state->selfjoin->count;
	size_t first = state->first_keyed;
	size_t keyed = state->keyed;
	uint32_t size = state->size;

	for (size_t row = range_start(state, range), end = range_start(state, range + 1); row < end;
		 row++)
	{
		const FlashHash *ahead = hashes[FLASH_MIN(row + PREFETCHED, end - 1)];

		for (size_t i = 0; ahead && i < keyed * size + FLASH_CACHE_LINE; i += FLASH_CACHE_LINE)
			__builtin_prefetch(ahead->code + first * size + i);
		for (size_t i = 0; i < keyed; i++)
			state->keys[i * count + row] =
				hashes[row] ? FLASH_MAX(flash_hash_band(hashes[row], first + i, size) >> 32, 1)
							: NO_KEY;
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
	for (size_t i = 0; i <= FLASH_BANDED_SIZE; i += FLASH_CACHE_LINE)
		__builtin_prefetch(hash->code + i);
}

static bool
is_first_shared(const State *state, const FlashHash *a, const FlashHash *b)
{
	for (uint32_t band = 0; band <= state->band; band++)
		if (flash_hash_band(a, band, state->size) == flash_hash_band(b, band, state->size))
			return band == state->band;
	return false;
}

static void
compare(const State *state, uint32_t a, uint32_t b, Partition *partition)
{
	const FlashJoinParams *params = &state->params;
	const FlashHash *own = state->selfjoin->hashes[a];
	const FlashHash *other = state->selfjoin->hashes[b];
	int score = flash_agreement(params, own, other);

	if (score < state->least_score || !is_first_shared(state, own, other))
		return;

	FlashQuery query = {.terms = flash_join_terms(&state->accuracy, params, own),
						.hash = (FlashHash *) own};
	FlashTerms estimating = flash_estimate_terms(params, query.terms);
	float key = flash_tiled_key(params, &query.terms, score, other);
	float estimate = flash_tiled_key(params, &estimating, score, other);

	if (flash_key_distance(&query, key) <= state->selfjoin->radius)
		partition->pairs[partition->found++] =
			(FlashPair){a, b, flash_key_distance(&query, fmaxf(key, estimate))};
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

	for (; state->band < state->bands; state->band++)
	{
		if (state->band == state->first_keyed + state->keyed)
		{
			state->first_keyed = state->band;
			state->keyed = FLASH_MIN(most_keyed, state->bands - state->band);
			flash_parallel_for(make_keys, state, partitions, resources->threads);
		}
		run_band(state, resources->threads);
		state->selfjoin->report(state->selfjoin, (state->band + 1.0) / state->bands);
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
	State state = {
		.selfjoin = selfjoin,
		.params = {.kind = selfjoin->shape.kind,
				   .width = flash_code_width(&selfjoin->shape),
				   .max_norm = 1},
		.accuracy = flash_join_accuracy(&selfjoin->shape, selfjoin->metric, selfjoin->recall,
										selfjoin->trusts_estimates),
	};

	if (!flash_can_band_selfjoin(selfjoin) || !plan(&state))
		return false;
	state.least_score = least_score(&state);
	run_bands(&state, resources);
	return true;
}
