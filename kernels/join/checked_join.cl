/*
 * checked_join.cl
 *	  Raises the keys of queued candidates to those of their features, or nearly so.
 *
 * The host checks the candidates that remain, so a key here need only be a close lower bound.  So
 * vectors are multiplied in floats, and only the low 32 bits of a set's elements are compared.  But
 * a row must get the same key each time, because a trial's limit counts on finding it again.
 *
 * A work-group keeps one query as a hash table in local memory, and a sub-group takes one of its
 * candidates at a time.  OpenCL 1.2 has no sub-groups, so except on NVIDIA's GPUs each is a single
 * work-item.
 */

#define CHECK_LANES (FLASH_NVIDIA >= 60 ? 32U : 1U)
#define CHECK_LANE ((uint) get_local_id(0) % CHECK_LANES)

/* A work-item decodes so many consecutive keys at a time. */
#define LANE_KEYS 4

/*
 * A vector's table has half as many slots as a set's, and then a weight for each.  Fewer than half
 * of the slots are used, and a query with more keys than that is compared in several passes.
 */
#define TABLE_WORDS 7168U
#define TABLE_SLOTS(has_weights) ((has_weights) ? TABLE_WORDS / 2U : TABLE_WORDS)
#define TABLE_KEYS(has_weights) ((has_weights) ? 1664U : 3328U)

static_assert(TABLE_KEYS(true) % (CHECK_LANES * LANE_KEYS) == 0, "a pass ends with a whole step");

/* A work-group takes no further share once it has read this many features in a launch. */
#define FEATURES_PER_LAUNCH (1U << 21)

/* Covers the rounding of a sum of floats, for each of its terms. */
#define TERM_ROUNDING 0x1p-22F
#define OTHER_ROUNDINGS 64

/* Covers a product that is too small for a float. */
#define LEAST_PRODUCT 0x1p-60F

/* Decodes a value's keys, for the work-items of a sub-group together. */
typedef struct KeyStream
{
	__global const uint *words;
	uint first_bit; /* of the gap before the first key, if it had one */
	uint last_word;
	uint bits;
	uint mask;
	uint count;
	uint key; /* the last one that the sub-group has decoded */
} KeyStream;

/* The query that a work-group is checking, and its share of that query's queue. */
typedef struct Checking
{
	uint number;
	uint first;
	uint end;
	FeatureReader features;
} Checking;

/* Returns the sum over the earlier work-items of the sub-group, and sets 'total' to that of all. */
FLASH_INLINE uint
sum_before_lane(uint own, uint *total)
{
	uint sum = own;

#if FLASH_NVIDIA >= 60
#pragma unroll
	for (uint step = 1; step < CHECK_LANES; step *= 2)
	{
		uint other;

		__asm__ volatile("shfl.sync.up.b32 %0, %1, %2, 0, -1;" : "=r"(other) : "r"(sum), "r"(step));
		sum += CHECK_LANE >= step ? other : 0;
	}
	__asm__ volatile("shfl.sync.idx.b32 %0, %1, 31, 31, -1;" : "=r"(*total) : "r"(sum));
#else
	*total = sum;
#endif
	return sum - own;
}

FLASH_INLINE float
sum_over_lanes(float sum)
{
#if FLASH_NVIDIA >= 60
#pragma unroll
	for (uint step = 1; step < CHECK_LANES; step *= 2)
	{
		uint other;

		__asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
						 : "=r"(other)
						 : "r"(as_uint(sum)), "r"(step));
		sum += as_float(other);
	}
#endif
	return sum;
}

/* The head has more than 64 bits, so the words start within the features. */
FLASH_INLINE KeyStream
open_keys(const FeatureReader *value)
{
	uint bits = value->head.gap_bits;
	ulong first_bit = value->gaps - bits;
	KeyStream stream = {(__global const uint *) value->words + (first_bit - 1) / 32,
						(first_bit - 1) % 32 + 1};

	stream.count = value->head.count;
	stream.last_word = (stream.first_bit + stream.count * bits - 1) / 32;
	stream.bits = bits;
	stream.mask = bits < 32 ? (1U << bits) - 1 : UINT_MAX;
	stream.key = (uint) key_step(value, 0);
	return stream;
}

/* Gives this work-item's keys, from 'first' on.  Those beyond the count are arbitrary. */
FLASH_INLINE void
read_keys(KeyStream *stream, uint first, uint keys[LANE_KEYS])
{
	uint own = 0;
	uint before;
	uint total;

#pragma unroll
	for (uint i = 0; i < LANE_KEYS; i++)
	{
		uint bit = stream->first_bit + (first + i) * stream->bits;
		ulong both = upsample(stream->words[min(bit / 32 + 1, stream->last_word)],
							  stream->words[min(bit / 32, stream->last_word)]);

		own += first + i > 0 ? ((uint) (both >> bit % 32) & stream->mask) + 1 : 0;
		keys[i] = own;
	}

	before = stream->key + sum_before_lane(own, &total);
	stream->key += total;
#pragma unroll
	for (uint i = 0; i < LANE_KEYS; i++)
		keys[i] += before;
}

/*
 * Returns a key's first slot, and sets its entry, which is never 0.  Only two keys have the same
 * entry, and their first slots are half a table apart, which is farther than any search goes.
 */
FLASH_INLINE uint
first_slot(uint key, bool has_weights, uint *entry)
{
	uint hashed = key * 0x9e3779b1U;

	hashed = (hashed ^ hashed >> 15) * 0x85ebca6bU;
	*entry = hashed << 1 | 1;
	return mul_hi(hashed, TABLE_SLOTS(has_weights));
}

FLASH_INLINE uint
next_slot(uint slot, bool has_weights)
{
	return slot + 1 < TABLE_SLOTS(has_weights) ? slot + 1 : 0;
}

/* A weight over its vector's norm. */
FLASH_INLINE float
weight_share(const FeatureReader *value, uint n)
{
	return feature_weight(value, n) * (1 / value->head.norm) * (1 / (float) FLASH_NORM_UNIT);
}

/* Inserts the keys of one pass.  One sub-group must call this. */
FLASH_INLINE void
fill_key_table(__local uint *table, const FeatureReader *query, KeyStream *stream, uint start,
			   bool has_weights)
{
	uint end = min(start + TABLE_KEYS(has_weights), stream->count);

	for (uint step = start; step < end; step += CHECK_LANES * LANE_KEYS)
	{
		uint first = step + CHECK_LANE * LANE_KEYS;
		uint keys[LANE_KEYS];

		read_keys(stream, first, keys);
#pragma unroll
		for (uint i = 0; i < LANE_KEYS; i++)
		{
			uint entry;
			uint slot = first_slot(keys[i], has_weights, &entry);
			uint found;

			if (first + i >= end)
				continue;
			while ((found = atomic_cmpxchg(&table[slot], 0, entry)) != 0 && found != entry)
				slot = next_slot(slot, has_weights);
			if (has_weights)
				table[TABLE_SLOTS(true) + slot] = as_uint(weight_share(query, first + i));
		}
	}
}

/*
 * An upper bound on the number of elements that a row shares with the table, or on their cosine.
 * 'rounding' is as in FlashQuery.
 */
FLASH_INLINE float
bound_overlap(__local const uint *table, const FeatureReader *row, float rounding, bool has_weights)
{
	KeyStream stream = open_keys(row);
	float error = (stream.count + OTHER_ROUNDINGS) * TERM_ROUNDING;
	float sum = 0;

	for (uint step = 0; step < stream.count; step += CHECK_LANES * LANE_KEYS)
	{
		uint first = step + CHECK_LANE * LANE_KEYS;
		uint keys[LANE_KEYS];

		read_keys(&stream, first, keys);
#pragma unroll
		for (uint i = 0; i < LANE_KEYS; i++)
		{
			uint entry;
			uint slot = first_slot(keys[i], has_weights, &entry);
			uint found;
			float product;

			while ((found = table[slot]) != 0 && found != entry)
				slot = next_slot(slot, has_weights);
			if (!has_weights)
				sum += found != 0 && first + i < stream.count;
			else if (found != 0 && first + i < stream.count)
			{
				product = as_float(table[TABLE_SLOTS(true) + slot]) * weight_share(row, first + i);
				sum += product + fabs(product) * (product < 0 ? error + 2 * rounding : error) +
					   LEAST_PRODUCT;
			}
		}
	}
	return sum_over_lanes(sum);
}

/* No more than the dissimilarity that overlap.c gives, and also exactly 1 if nothing is shared. */
FLASH_INLINE float
least_dissimilarity(FlashFeatures query, FlashFeatures row, float overlap, bool has_weights)
{
	if (!has_weights)
		return set_dissimilarity(query.count, row.count,
								 min((uint) overlap, min(query.count, row.count)));
	return overlap != 0 ? fmax(1 - 2 * FLASH_SIMILARITY_ROUNDING - overlap, 0.0F) : 1;
}

FLASH_INLINE bool
can_check(FlashFeatures head, bool has_weights)
{
	return head.count > 0 && head.count <= FLASH_MAX_CHECKED_FEATURES &&
		   (!has_weights || head.norm >= LEAST_NORM);
}

FLASH_INLINE FeatureReader
open_row(JOIN_PARAMETERS, uint row, bool has_weights)
{
	uint position = AT(const FlashRow, segment, job.rows_at + (ulong) row * job.row_size)->features;

	return open_features(segment + job.features_at, job.features_size, position, has_weights);
}

FLASH_INLINE FeatureReader
open_query(JOIN_PARAMETERS, uint number, bool has_weights)
{
	uint source = QUERIES[number].source;

	if (source < job.rows)
		return open_row(segment, work, job, source, has_weights);
	return open_features(work + job.other_features_at, job.other_features_size,
						 AT(const uint, work, job.other_features_at)[source - job.rows],
						 has_weights);
}

/* Between passes, a candidate's estimate is its overlap so far.  The host has no use for it. */
FLASH_INLINE void
check_queue(JOIN_PARAMETERS, __local const uint *table, const Checking *query, uint start,
			bool has_weights)
{
	FlashTerms terms = QUERIES[query->number].terms;
	FlashFeatures head = query->features.head;

	for (uint n = query->first + get_local_id(0) / CHECK_LANES; n < query->end;
		 n += get_local_size(0) / CHECK_LANES)
	{
		__global FlashJoinCandidate *candidate = QUEUE(query->number) + n;
		FeatureReader row = open_row(segment, work, job, candidate->row, has_weights);
		float overlap;

		if (!can_check(row.head, has_weights))
			continue;
		overlap = bound_overlap(table, &row, job.rounding, has_weights);
		if (CHECK_LANE > 0)
			continue;

		overlap += start > 0 ? candidate->estimate : 0;
		candidate->estimate = overlap;
		if (start + TABLE_KEYS(has_weights) >= head.count)
		{
			float dissimilarity = least_dissimilarity(head, row.head, overlap, has_weights);

			candidate->key =
				fmax(candidate->key, compute_key(&terms, dissimilarity, row.head.norm));
		}
	}
}

/* Takes the next share that has candidates.  Its query's number is job.count if there is none. */
FLASH_INLINE Checking
next_share(JOIN_PARAMETERS, bool has_weights)
{
	for (uint share; (share = atomic_inc(&JOIN_PROGRESS->checked)) < FLASH_ALL_SHARES(job);)
	{
		uint number = share % job.count;
		uint first = share / job.count * FLASH_CHECK_SHARE;
		uint queued = min(AT(const uint, work, job.queued_at)[number], job.queue_room);
		Checking query = {number, first, min(first + FLASH_CHECK_SHARE, queued)};

		if (first >= queued)
			continue;
		query.features = open_query(segment, work, job, number, has_weights);
		if (can_check(query.features.head, has_weights))
			return query;
	}
	return (Checking){job.count};
}

/*
 * The body of join_check_sparse and join_check_set.  Each turn of its loop is one pass, which
 * compares a query's candidates with as many of its keys as the table holds.
 */
FLASH_INLINE void
check_queues(JOIN_PARAMETERS, __local uint *table, __local Checking *shared, bool has_weights)
{
	Checking query;
	KeyStream stream = {0};
	uint start = 0;
	uint spent = 0;

	while (start > 0 || spent < FEATURES_PER_LAUNCH)
	{
		if (get_local_id(0) == 0 && start == 0)
			*shared = next_share(segment, work, job, has_weights);
		FOR_GROUP (slot, TABLE_SLOTS(has_weights))
			table[slot] = 0;
		barrier(CLK_LOCAL_MEM_FENCE);

		query = *shared;
		if (query.number == job.count)
			break;
		if (start == 0)
			stream = open_keys(&query.features);
		if (get_local_id(0) < CHECK_LANES)
			fill_key_table(table, &query.features, &stream, start, has_weights);
		barrier(CLK_LOCAL_MEM_FENCE);

		check_queue(segment, work, job, table, &query, start, has_weights);
		barrier(CLK_LOCAL_MEM_FENCE);

		spent += TABLE_WORDS + (query.end - query.first) * max(stream.count, job.mean_features);
		start += TABLE_KEYS(has_weights);
		start = start < stream.count ? start : 0;
	}
}

/* Any number of work-groups take the shares.  If some are left, the host launches it again. */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_check_sparse(JOIN_PARAMETERS)
{
	__local uint table[TABLE_WORDS];
	__local Checking shared;

	check_queues(segment, work, job, table, &shared, true);
}

KERNEL(FLASH_WORK_GROUP_SIZE)
join_check_set(JOIN_PARAMETERS)
{
	__local uint table[TABLE_WORDS];
	__local Checking shared;

	check_queues(segment, work, job, table, &shared, false);
}
