/*
 * band_selfjoin.c
 *	  Sorts the rows by one band after another, and compares those that come together.
 *
 * The rows are dealt into piles by the band's hash.  A pile fits a cache, and is sorted and scanned
 * by one thread.  A scan pauses after a while, so that the caller can have its pairs.  A pair is
 * given for the first band that it shares, and so needs no memory of the others.
 */
#include "core/lsh/band_selfjoin.h"

#include "core/join/tiling.h"
#include "core/lsh/band_join.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* In nanoseconds: sorting a row by a band, and comparing two codes of a bucket. */
#define KEY_COST 25
#define PAIR_COST 200

/* The plan compares all pairs of a sample of the rows, so its time is linear in these. */
#define SAMPLE_PER_ROOT 1.5
#define MAX_SAMPLE 2048

/* Fetching a code costs more than hashing so many of its bands. */
#define MAX_KEYED_BANDS 16

#define NO_KEY 0
#define PILE_ROWS 8192
#define MAX_PILES 1024

/* A pile is sorted by two digits.  Rows whose keys differ otherwise are told apart by the scan. */
#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)
#define KEY_MASK (DIGITS * DIGITS - 1)

/* Sixteen bits for each row of a pile. */
#define SEEN_WORDS (PILE_ROWS / 2)

#define STEPS_PER_SCAN 16384
#define PAIRS_PER_SCAN 256
#define PREFETCHED 8

typedef struct Entry
{
	uint32_t key;
	uint32_t row;
} Entry;

/* Its places in the entries ascend in the order of these fields. */
typedef struct Pile
{
	uint32_t anchor;	 /* is being compared with the rest of its bucket */
	uint32_t rest;		 /* the entries before this are in the anchor's group */
	uint32_t next;		 /* to be compared */
	uint32_t bucket_end; /* of the anchor's */
	uint32_t end;

	uint32_t prefetched; /* up to here */
	uint32_t found;
	FlashPair pairs[PAIRS_PER_SCAN];
} Pile;

typedef struct Collision
{
	FlashBandSelfjoin *collider;
	FlashJoinParams params;
	FlashJoin join; /* only what the terms depend on */
	double deviations;
	int least_score; /* of any pair that is given */
	uint32_t size;	 /* of a band, in bytes */
	uint32_t bands;

	uint32_t band; /* the one under way */
	uint32_t first_keyed;
	uint32_t keyed;
	uint32_t *keys; /* for each of those bands and each row */

	uint32_t pile_count; /* the rows are read in as many stretches */
	uint32_t *places;	 /* for each stretch and pile */
	Entry *entries;
	Entry *spare;
	Pile *piles;
	uint32_t *unfinished; /* piles */
	FlashPair *pairs;	  /* of all piles */
} Collision;

static int
least_score(const Collision *collision)
{
	/* No bounds are wider than those of a small set. */
	FlashTerms terms = flash_join_terms(&collision->join, &collision->params, collision->deviations,
										&(FlashHash){.weight = 1});

	return (int) flash_least_score(&collision->params, &terms, (float) collision->collider->radius);
}

/* Counts the pairs of a sample by their scores, and returns their number. */
static double
tally_scores(const Collision *collision, uint32_t rows, uint32_t *tallies)
{
	const FlashBandSelfjoin *collider = collision->collider;
	uint32_t wanted = (uint32_t) fmin(sqrt(rows) * SAMPLE_PER_ROOT, MAX_SAMPLE);
	const FlashHash *sample[MAX_SAMPLE];
	uint32_t count = 0;

	for (uint32_t row = 0, left = rows; count < wanted && left > 0; row++)
	{
		if (collider->hashes[row] == NULL ||
			flash_reduce(flash_mix32(row + 1), left--) >= wanted - count)
			continue;
		for (uint32_t i = 0; i < count; i++)
			tallies[flash_agreement(&collision->params, sample[i], collider->hashes[row])]++;
		sample[count++] = collider->hashes[row];
	}
	return count * (count - 1.0) / 2;
}

/* Picks the size and number of bands that are quickest. */
static bool
plan(Collision *collision)
{
	const FlashBandSelfjoin *collider = collision->collider;
	const FlashJoinParams *params = &collision->params;
	double miss = (1 - collider->recall) * FLASH_TABLES_MISS_SHARE;
	double joining_share = flash_expected_agreement(params, collider->radius);
	uint32_t tallies[FLASH_PROJECTIONS + 1] = {0};
	uint32_t rows = 0;

	for (uint32_t row = 0; row < collider->count; row++)
		rows += collider->hashes[row] != NULL;

	double pairs = rows * (rows - 1.0) / 2;
	double least = pairs * params->width * FLASH_TILE_SYMBOL_COST;
	double sampled = tally_scores(collision, rows, tallies);

	for (uint32_t size = 1; size <= FLASH_MAX_BAND_SIZE && sampled > 0; size++)
	{
		double bands = flash_bands_needed(params, collider->radius, miss, size);
		double cost = (double) rows * KEY_COST;

		/* Rows that are near enough soon join one group, and are then not compared. */
		for (uint32_t score = 0; score <= params->width; score++)
		{
			double share = (double) score / params->width;

			if (tallies[score] > 0 && (collider->parents == NULL || share < joining_share))
				cost += pairs * tallies[score] / sampled * flash_band_chance(params, share, size) *
						PAIR_COST;
		}
		if (bands * size <= FLASH_BANDED_SIZE && bands * cost < least)
		{
			least = bands * cost;
			collision->size = size;
			collision->bands = (uint32_t) bands;
		}
	}
	return collision->bands > 0;
}

static size_t
stretch_start(const Collision *collision, size_t stretch)
{
	return stretch * collision->collider->count / collision->pile_count;
}

static void
make_keys(void *argument, size_t stretch, int thread)
{
	const Collision *collision = argument;
	const FlashHash *const *hashes = collision->collider->hashes;
	size_t count = collision->collider->count;
	size_t first = collision->first_keyed;
	size_t keyed = collision->keyed;
	uint32_t size = collision->size;

	for (size_t row = stretch_start(collision, stretch),
				end = stretch_start(collision, stretch + 1);
		 row < end; row++)
	{
		const FlashHash *ahead = hashes[FLASH_MIN(row + PREFETCHED, end - 1)];

		for (size_t i = 0; ahead && i < keyed * size + FLASH_CACHE_LINE; i += FLASH_CACHE_LINE)
			__builtin_prefetch(ahead->code + first * size + i);
		for (size_t i = 0; i < keyed; i++)
			collision->keys[i * count + row] =
				hashes[row] ? FLASH_MAX(flash_hash_band(hashes[row], first + i, size) >> 32, 1)
							: NO_KEY;
	}
}

/* Advances a stretch's place in each pile, and writes its rows there unless 'entries' is NULL. */
FLASH_INLINE void
deal(const Collision *collision, size_t stretch, Entry *entries)
{
	const uint32_t *keys = collision->keys + (size_t) (collision->band - collision->first_keyed) *
												 collision->collider->count;
	uint32_t piles = collision->pile_count;
	uint32_t places[MAX_PILES]; /* here, no other thread writes to their cache lines */

	memcpy(places, collision->places + stretch * piles, piles * sizeof(uint32_t));
	for (size_t row = stretch_start(collision, stretch),
				end = stretch_start(collision, stretch + 1);
		 row < end; row++)
	{
		uint32_t key = keys[row];
		uint32_t place;

		if (key == NO_KEY)
			continue;
		place = places[flash_reduce(key, piles)]++;
		if (entries == NULL)
			continue;
		__builtin_prefetch((char *) &entries[place] + FLASH_CACHE_LINE, 1);
		entries[place] = (Entry){key & KEY_MASK, (uint32_t) row};
	}
	memcpy(collision->places + stretch * piles, places, piles * sizeof(uint32_t));
}

static void
count_stretch(void *argument, size_t stretch, int thread)
{
	deal(argument, stretch, NULL);
}

static void
deal_stretch(void *argument, size_t stretch, int thread)
{
	deal(argument, stretch, ((const Collision *) argument)->entries);
}

/* Turns counts into places. */
static void
lay_out_piles(Collision *collision)
{
	uint32_t place = 0;

	for (uint32_t number = 0; number < collision->pile_count; number++)
	{
		Pile *pile = &collision->piles[number];

		pile->anchor = pile->rest = pile->next = pile->bucket_end = pile->prefetched = place;
		for (size_t stretch = 0; stretch < collision->pile_count; stretch++)
		{
			uint32_t *count = &collision->places[stretch * collision->pile_count + number];

			place += *count;
			*count = place - *count;
		}
		pile->end = place;
		collision->unfinished[number] = number;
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

/* Most rows are alone in their bucket, which is quicker to see than to sort them.  Returns the
 * rest. */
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

static bool
has_open_pair(const uint32_t *parents, const Entry *bucket, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (parents == NULL ||
			flash_root(parents, bucket[i].row) != flash_root(parents, bucket[0].row))
			return true;
	return false;
}

/* Keeps only the buckets with rows to compare.  A group's rows come together in band after band. */
static void
sort_pile(void *argument, size_t number, int thread)
{
	const Collision *collision = argument;
	const uint32_t *parents = collision->collider->parents;
	Pile *pile = &collision->piles[number];
	Entry *entries = collision->entries + pile->anchor;
	Entry *spare = collision->spare + pile->anchor;
	size_t count = drop_most_singles(entries, pile->end - pile->anchor);

	sort_by_digit(entries, count, 0, spare);
	sort_by_digit(spare, count, DIGIT_BITS, entries);

	pile->end = pile->anchor;
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		for (; end < count && entries[end].key == entries[first].key; end++)
			if (parents != NULL)
				__builtin_prefetch(
					&parents[entries[FLASH_MIN(end + 2 * PREFETCHED, count - 1)].row]);
		if (has_open_pair(parents, entries + first, end - first))
			while (first < end)
				collision->entries[pile->end++] = entries[first++];
	}
}

/* Asks memory for one entry's code, and for a later one's address and group. */
FLASH_INLINE void
prefetch_entry(const Collision *collision, const Pile *pile, size_t place)
{
	const FlashHash *const *hashes = collision->collider->hashes;
	const FlashHash *hash = hashes[collision->entries[place].row];
	uint32_t later = collision->entries[FLASH_MIN(place + PREFETCHED, pile->end - 1)].row;

	__builtin_prefetch(&hashes[later]);
	if (collision->collider->parents != NULL)
		__builtin_prefetch(&collision->collider->parents[later]);
	for (size_t i = 0; i <= FLASH_BANDED_SIZE; i += FLASH_CACHE_LINE)
		__builtin_prefetch(hash->code + i);
}

static bool
is_first_shared(const Collision *collision, const FlashHash *a, const FlashHash *b)
{
	for (uint32_t band = 0; band <= collision->band; band++)
		if (flash_hash_band(a, band, collision->size) == flash_hash_band(b, band, collision->size))
			return band == collision->band;
	return false;
}

static void
compare(const Collision *collision, uint32_t a, uint32_t b, Pile *pile)
{
	const FlashJoinParams *params = &collision->params;
	const FlashHash *own = collision->collider->hashes[a];
	const FlashHash *other = collision->collider->hashes[b];
	int score = flash_agreement(params, own, other);

	if (score < collision->least_score || !is_first_shared(collision, own, other))
		return;

	FlashQuery query = {.terms =
							flash_join_terms(&collision->join, params, collision->deviations, own),
						.hash = (FlashHash *) own};
	FlashTerms estimating = flash_estimate_terms(params, query.terms);
	float key = flash_score_key(params, &query.terms, score, other);
	float estimate = flash_score_key(params, &estimating, score, other);

	if (flash_key_distance(&query, key) <= collision->collider->radius)
		pile->pairs[pile->found++] =
			(FlashPair){a, b, flash_key_distance(&query, fmaxf(key, estimate))};
}

/* Moves on to the next anchor, in this bucket or the next.  Returns false if there is none. */
static bool
advance(const Collision *collision, Pile *pile)
{
	if (pile->rest < pile->bucket_end)
	{
		pile->anchor++;
		pile->rest = FLASH_MAX(pile->rest, pile->anchor + 1);
	}
	else if (pile->bucket_end < pile->end)
	{
		pile->anchor = pile->bucket_end;
		pile->rest = pile->anchor + 1;
		while (pile->bucket_end < pile->end &&
			   collision->entries[pile->bucket_end].key == collision->entries[pile->anchor].key)
			pile->bucket_end++;
	}
	else
		return false;
	pile->next = pile->rest;
	return true;
}

/* Rows of the anchor's group are moved before the rest, so a large group costs only its size. */
static void
scan_pile(void *argument, size_t task, int thread)
{
	const Collision *collision = argument;
	const uint32_t *parents = collision->collider->parents;
	Pile *pile = &collision->piles[collision->unfinished[task]];
	Entry *entries = collision->entries;

	pile->found = 0;
	for (int step = 0; step < STEPS_PER_SCAN && pile->found < PAIRS_PER_SCAN; step++)
	{
		if (pile->next == pile->bucket_end)
		{
			if (!advance(collision, pile))
				break;
			continue;
		}

		while (pile->prefetched < FLASH_MIN((size_t) pile->next + PREFETCHED, pile->end))
			prefetch_entry(collision, pile, pile->prefetched++);

		uint32_t a = entries[pile->anchor].row;
		uint32_t b = entries[pile->next].row;

		if (parents != NULL && flash_root(parents, a) == flash_root(parents, b))
		{
			entries[pile->next].row = entries[pile->rest].row;
			entries[pile->rest++].row = b;
		}
		else
			compare(collision, a, b, pile);
		pile->next++;
	}
}

static void
run_band(Collision *collision, int threads)
{
	uint32_t left = collision->pile_count;

	memset(collision->places, 0, (size_t) left * left * sizeof(uint32_t));
	flash_parallel_for(count_stretch, collision, left, threads);
	lay_out_piles(collision);
	flash_parallel_for(deal_stretch, collision, left, threads);
	flash_parallel_for(sort_pile, collision, left, threads);

	while (left > 0)
	{
		uint32_t scanned = left;
		size_t found = 0;

		flash_parallel_for(scan_pile, collision, scanned, threads);
		left = 0;
		for (uint32_t task = 0; task < scanned; task++)
		{
			const Pile *pile = &collision->piles[collision->unfinished[task]];

			memcpy(collision->pairs + found, pile->pairs, pile->found * sizeof(FlashPair));
			found += pile->found;
			if (pile->rest < pile->end)
				collision->unfinished[left++] = collision->unfinished[task];
		}
		if (found > 0)
			collision->collider->meet(collision->collider, collision->pairs, found);
	}
}

static void
run_bands(Collision *collision, const FlashResources *resources)
{
	size_t count = collision->collider->count;
	size_t piles = FLASH_MIN(flash_divide_up(count, PILE_ROWS), MAX_PILES);
	size_t fit = resources->memory / (count * sizeof(uint32_t));
	uint32_t most_keyed = (uint32_t) FLASH_MAX(FLASH_MIN(fit, MAX_KEYED_BANDS), 1);

	collision->keys = flash_alloc(most_keyed * count * sizeof(uint32_t));
	collision->pile_count = (uint32_t) piles;
	collision->places = flash_alloc(piles * piles * sizeof(uint32_t));
	collision->entries = flash_alloc(count * sizeof(Entry));
	collision->spare = flash_alloc(count * sizeof(Entry));
	collision->piles = flash_alloc(piles * sizeof(Pile));
	collision->unfinished = flash_alloc(piles * sizeof(uint32_t));
	collision->pairs = flash_alloc(piles * PAIRS_PER_SCAN * sizeof(FlashPair));

	for (; collision->band < collision->bands; collision->band++)
	{
		if (collision->band == collision->first_keyed + collision->keyed)
		{
			collision->first_keyed = collision->band;
			collision->keyed = FLASH_MIN(most_keyed, collision->bands - collision->band);
			flash_parallel_for(make_keys, collision, piles, resources->threads);
		}
		run_band(collision, resources->threads);
		collision->collider->report(collision->collider,
									(collision->band + 1.0) / collision->bands);
	}

	flash_free(collision->pairs);
	flash_free(collision->unfinished);
	flash_free(collision->piles);
	flash_free(collision->spare);
	flash_free(collision->entries);
	flash_free(collision->places);
	flash_free(collision->keys);
}

bool
flash_band_selfjoin(FlashBandSelfjoin *collider, const FlashResources *resources)
{
	Collision collision = {
		.collider = collider,
		.params = {.kind = collider->shape.kind,
				   .width = flash_code_width(&collider->shape),
				   .heaviest = 1},
		.join = {.metric = collider->metric,
				 .recall = collider->recall,
				 .trusts_estimates = collider->trusts_estimates},
		.deviations = flash_deviations(&collider->shape, collider->recall),
	};

	if (!flash_can_band_selfjoin(collider) || !plan(&collision))
		return false;
	collision.least_score = least_score(&collision);
	run_bands(&collision, resources);
	return true;
}
