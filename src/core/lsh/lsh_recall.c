/*
 * lsh_recall.c
 *	  Works out how likely the tables are to miss a row.
 *
 * There are three ways to be missed: the row's key is not among those probed, its reservoir
 * overflowed, or it was found too few times to be selected.  Tables are independent in all three.
 */
#include "core/lsh/lsh_recall.h"

#include <string.h>

#include "core/util/host.h"

/*
 * A nearer row is likelier to be under a probe with fewer flips.  The chance of a miss must not be
 * greater for a nearer row, so a probe gets no more retention than any probe with a subset of its
 * flips.
 */
static float
bounded_retention(const float *retention, uint32_t probe, float own)
{
	for (uint32_t rest = probe; rest != 0; rest &= rest - 1)
		own = FLASH_MIN(own, retention[probe ^ (rest & -rest)]);
	return own;
}

void
flash_probing_init(FlashProbing *probing, const FlashSegment *segment, const FlashTableKeys *query,
				   uint32_t probes)
{
	const FlashTables *tables = &segment->header->tables;
	size_t count = (size_t) tables->count * probes;

	*probing = (FlashProbing){probes, query->hash_bits > 1, flash_alloc(count * sizeof(uint32_t)),
							  flash_alloc(count * sizeof(float))};
	for (uint32_t table = 0; table < tables->count; table++)
	{
		uint32_t salt = flash_table_salt(&segment->header->shape, table);
		uint32_t *keys = probing->keys + (size_t) table * probes;
		float *retention = probing->retention + (size_t) table * probes;

		flash_probe_keys(tables, query, table, probes, keys);
		for (uint32_t probe = 0; probe < probes; probe++)
		{
			uint32_t reservoir = flash_key_reservoir(tables, salt, keys[probe]);
			uint32_t offered = flash_read_reservoir(segment, table, reservoir).offered;

			retention[probe] =
				(float) tables->reservoir_size / (float) FLASH_MAX(offered, tables->reservoir_size);
			probing->gathered += FLASH_MIN(offered, tables->reservoir_size);
		}
		for (uint32_t probe = 1; probe < probes && !probing->masks; probe++)
			retention[probe] = bounded_retention(retention, probe, retention[probe]);
	}
}

void
flash_probing_free(FlashProbing *probing)
{
	flash_free(probing->keys);
	flash_free(probing->retention);
}

/* The share of their rows that a row's own reservoirs have kept, on average. */
static float
own_retention(const FlashSegment *segment, uint64_t row)
{
	const FlashSegmentHeader *header = segment->header;
	const FlashTables *tables = &header->tables;
	FlashTableKeys table_keys;
	float total = 0;

	if (!flash_verify_row(segment, row))
		return 0;
	flash_table_keys(segment, flash_segment_hash(segment, row), NULL, &table_keys);
	for (uint32_t table = 0; table < tables->count; table++)
	{
		uint32_t reservoir = flash_key_reservoir(tables, flash_table_salt(&header->shape, table),
												 table_keys.keys[table]);
		uint32_t offered = flash_read_reservoir(segment, table, reservoir).offered;

		total +=
			(float) tables->reservoir_size / (float) FLASH_MAX(offered, tables->reservoir_size);
	}
	return total / (float) tables->count;
}

/*
 * A large group of near-duplicates overflows whichever reservoir it falls into.  So a probed
 * reservoir that has kept all its rows says nothing about finding that group, which must be
 * elsewhere.  If such a group is near enough to matter, it includes the nearest or the farthest of
 * the rows found, so the retention is capped by that of their own reservoirs.
 */
void
flash_probing_allow_for_duplicates(FlashProbing *probing, const FlashSegment *segment,
								   const FlashTopK *found)
{
	size_t count = (size_t) segment->header->tables.count * probing->probes;
	const FlashCandidate *nearest = found->candidates;
	const FlashCandidate *farthest = found->candidates;
	bool overflowed = false;
	float most;

	for (size_t i = 0; i < count; i++)
		overflowed |= probing->retention[i] < 1;
	if (!overflowed || found->count == 0)
		return;

	for (const FlashCandidate *other = nearest; other < found->candidates + found->count; other++)
	{
		nearest = flash_is_worse(nearest, other) ? other : nearest;
		farthest = flash_is_worse(other, farthest) ? other : farthest;
	}
	most = fminf(own_retention(segment, nearest->row), own_retention(segment, farthest->row));
	for (size_t i = 0; i < count; i++)
		probing->retention[i] = FLASH_MIN(probing->retention[i], most);
}

static double
same_key_chance(const FlashTables *tables, const float *flips)
{
	double chance = 1;

	for (uint32_t hash = 0; hash < tables->hashes; hash++)
		chance *= 1 - flips[hash];
	return chance;
}

static double
hit_chance(const FlashTables *tables, const FlashProbing *probing, uint32_t table,
		   const float *flips)
{
	const uint32_t *keys = probing->keys + (size_t) table * probing->probes;
	const float *retention = probing->retention + (size_t) table * probing->probes;
	double same = same_key_chance(tables, flips);
	double total = 0;

	for (uint32_t probe = 0; probe < probing->probes && same > 0; probe++)
	{
		double chance = same * retention[probe];

		/* A row can be under several such probes at once, so only the best of them is counted. */
		if (probing->masks)
		{
			for (uint32_t masked = probe; masked != 0; masked &= masked - 1)
				chance /= 1 - flips[__builtin_ctz(masked)];
			total = fmax(total, chance);
			continue;
		}

		for (uint32_t flipped = keys[probe] ^ keys[0]; flipped != 0; flipped &= flipped - 1)
		{
			float flip = flips[__builtin_ctz(flipped)];

			chance *= flip / (1 - flip);
		}
		total += chance;
	}
	return fmin(total, 1);
}

double
flash_miss_chance(const FlashTables *tables, const FlashProbing *probing, const float *flips,
				  uint32_t cut)
{
	double exactly[FLASH_MAX_TABLES] = {1}; /* the chance of so many hits in the tables so far */
	double total = 0;

	if (cut > tables->count)
		return 1;

	for (uint32_t table = 0; table < tables->count; table++)
	{
		double hit = hit_chance(tables, probing, table, flips + (size_t) table * tables->hashes);

		for (uint32_t hits = cut - 1; hits > 0; hits--)
			exactly[hits] = exactly[hits] * (1 - hit) + exactly[hits - 1] * hit;
		exactly[0] *= 1 - hit;
	}
	for (uint32_t hits = 0; hits < cut; hits++)
		total += exactly[hits];
	return total;
}

double
flash_least_miss_chance(const FlashTables *tables, uint32_t probes, const float *flips)
{
	double miss = 1;

	for (uint32_t table = 0; table < tables->count; table++)
	{
		float rest[FLASH_KEY_BITS];

		/* Each doubling of the probes makes the likeliest remaining flip harmless. */
		memcpy(rest, flips + (size_t) table * tables->hashes, tables->hashes * sizeof(float));
		for (uint32_t made = 1; made < probes; made *= 2)
		{
			uint32_t likeliest = 0;

			for (uint32_t hash = 1; hash < tables->hashes; hash++)
				likeliest = rest[hash] > rest[likeliest] ? hash : likeliest;
			rest[likeliest] = 0;
		}
		miss *= 1 - same_key_chance(tables, rest);
	}
	return miss;
}
