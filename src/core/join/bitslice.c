/*
 * bitslice.c
 *	  Joins codes of symbols by bit slicing: 256 queries at a time, each in one bit of a register.
 *
 * For each place in a code and each symbol, a table has the set of queries with that symbol in that
 * place.  A row's code selects one entry for each place, and the sum of those entries is its 256
 * scores.  The sum is kept with one register for each binary digit, and carry-save addition takes
 * five operations for each entry.
 *
 * If the queries are themselves rows, the score of two of them is computed once and offered to
 * both.
 */
#include <string.h>

#include "core/join/tiling.h"
#include "core/quantize/minhash.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/quantize/projection.h"

#define LANES 256
#define WORDS (LANES / 64)
#define CODE_SIZE (FLASH_PROJECTIONS / 8)

/* The binary digits of the greatest score. */
#define DIGITS 13

/* The table for a run of RUN places fits the first-level cache, and a batch of rows shares it. */
#define RUN_DIGITS 6
#define RUN (1 << RUN_DIGITS)
#define BATCH_ROWS 128

/* A task with this many symbols in its rows takes about 4 ms. */
#define SYMBOLS_PER_TASK (1U << 23)

/* With fewer queries than this, each is compared with each row directly. */
#define MIN_QUERIES 24

static_assert(FLASH_SET_BINS * FLASH_SYMBOL_BITS == FLASH_PROJECTIONS, "codes have one size");

typedef uint64_t Lanes __attribute__((vector_size(LANES / 8)));

typedef struct Space
{
	Lanes table[FLASH_SET_BINS << FLASH_SYMBOL_BITS];
	Lanes sums[BATCH_ROWS][DIGITS];
	Lanes floors[DIGITS];
	uint16_t offsets[BATCH_ROWS][RUN];
	uint16_t known_floors[LANES];
	uint32_t rows[BATCH_ROWS];
	uint32_t row_queries[BATCH_ROWS]; /* for each row, the query that it is, or FLASH_NO_ROW */
	size_t first;					  /* the first of the queries in the table */
} Space;

typedef struct Slicer
{
	const FlashTiling *tiling;
	uint32_t task_rows;
	size_t parts; /* the tasks that share a table */
	bool is_symmetric;
	uint16_t *floors; /* the least score that can be within each query's limit */
	Space *spaces;
} Slicer;

/* Otherwise they have FLASH_SYMBOL_BITS. */
FLASH_INLINE bool
has_one_bit_symbols(const FlashJoinParams *params)
{
	return params->width == CODE_SIZE * 8;
}

FLASH_INLINE int
agreement(const FlashJoinParams *params, const uint8_t *a, const uint8_t *b)
{
	uint8_t lanes[32] = {0};
	int equal = 0;

	if (has_one_bit_symbols(params))
	{
		for (size_t i = 0; i < CODE_SIZE; i += sizeof(uint64_t))
		{
			uint64_t words[2];

			memcpy(&words[0], a + i, sizeof(uint64_t));
			memcpy(&words[1], b + i, sizeof(uint64_t));
			equal += __builtin_popcountll(~(words[0] ^ words[1]));
		}
		return equal;
	}

	for (size_t i = 0; i < CODE_SIZE; i += sizeof(lanes))
	{
		for (size_t lane = 0; lane < sizeof(lanes); lane++)
		{
			uint8_t difference = a[i + lane] ^ b[i + lane];

			lanes[lane] +=
				(uint8_t) ((difference & 0x0F) == 0) + (uint8_t) ((difference & 0xF0) == 0);
		}
	}
	for (size_t lane = 0; lane < sizeof(lanes); lane++)
		equal += lanes[lane];
	return equal;
}

FLASH_SIMD_VARIANTS(int, agreement,
					(const FlashJoinParams *params, const uint8_t *a, const uint8_t *b),
					return agreement(params, a, b))

int
flash_agreement(const FlashJoinParams *params, const FlashHash *a, const FlashHash *b)
{
	return FLASH_SIMD_PICK(agreement)(params, a->code, b->code);
}

static inline uint32_t
floor_of(const Slicer *slicer, size_t number)
{
	return __atomic_load_n(&slicer->floors[number], __ATOMIC_RELAXED);
}

/* If two threads race, the lower floor may be stored last.  That costs only time. */
static void
set_floor(const Slicer *slicer, size_t number)
{
	const FlashTileQuery *query = &slicer->tiling->queries[number];

	__atomic_store_n(
		&slicer->floors[number],
		flash_least_score(&slicer->tiling->params, &query->terms, flash_tile_query_limit(query)),
		__ATOMIC_RELAXED);
}

static void
offer(const Slicer *slicer, uint32_t number, uint32_t row, uint32_t score)
{
	const FlashTileQuery *query = &slicer->tiling->queries[number];
	float limit = flash_tile_query_limit(query);

	if (score >= floor_of(slicer, number) &&
		flash_tiling_offer(slicer->tiling, number, row, (int) score) &&
		flash_tile_query_limit(query) < limit)
		set_floor(slicer, number);
}

FLASH_INLINE size_t
entry_of(const uint8_t *code, size_t place, size_t bits)
{
	return (place << bits) + (code[place * bits / 8] >> place * bits % 8 & ((1U << bits) - 1));
}

FLASH_INLINE void
fill_table(const FlashTiling *tiling, Space *space, size_t count, size_t bits)
{
	memset(space->table, 0, (CODE_SIZE * 8 / bits << bits) * sizeof(Lanes));
	for (size_t start = 0; start < CODE_SIZE * 8 / bits; start += RUN)
	{
		for (size_t lane = 0; lane < count; lane++)
		{
			const uint8_t *code = tiling->hashes[space->first + lane]->code + start * bits / 8;
			Lanes *table = space->table + (start << bits);

#pragma GCC unroll 8
			for (size_t place = 0; place < RUN; place++)
				table[entry_of(code, place, bits)][lane / 64] |= (uint64_t) 1 << lane % 64;
		}
	}
}

/* A full adder: adds two bits to a digit, and leaves the carry in the second. */
FLASH_INLINE void
add_two(Lanes *digit, const Lanes *first, Lanes *second)
{
	Lanes odd = *digit ^ *first;
	Lanes carry = (*digit & *first) | (odd & *second);

	*digit = odd ^ *second;
	*second = carry;
}

/* Finds the table entries that a run of a code selects, as offsets in words and in any order. */
FLASH_INLINE void
locate_run(const uint8_t *code, size_t bits, uint16_t *restrict offsets)
{
	size_t bytes = RUN * bits / 8;

	for (size_t part = 0; part < 8 / bits; part++)
	{
#pragma omp simd
		for (uint16_t i = 0; i < (uint16_t) bytes; i++)
			offsets[part * bytes + i] = (uint16_t) ((i * (8 / bits) + part) << bits |
													(code[i] >> part * bits & ((1U << bits) - 1))) *
										WORDS;
	}
}

FLASH_INLINE void
add_run(const Lanes *table, const uint16_t *offsets, Lanes *restrict sums)
{
	Lanes digits[RUN_DIGITS];
	Lanes waiting[RUN_DIGITS + 1];

#pragma GCC unroll 8
	for (size_t digit = 0; digit < RUN_DIGITS; digit++)
		digits[digit] = sums[digit];

#pragma GCC unroll 64
	for (size_t place = 0; place < RUN; place++)
	{
		Lanes carry = *(const Lanes *) ((const uint64_t *) table + offsets[place]);
		size_t carries = __builtin_ctz(~place);

#pragma GCC unroll 8
		for (size_t digit = 0; digit < RUN_DIGITS; digit++)
			if (digit < carries)
				add_two(&digits[digit], &waiting[digit], &carry);
		waiting[carries] = carry;
	}

#pragma GCC unroll 16
	for (size_t digit = 0; digit < DIGITS; digit++)
	{
		Lanes before = sums[digit];

		sums[digit] = digit < RUN_DIGITS ? digits[digit] : before ^ waiting[RUN_DIGITS];
		if (digit >= RUN_DIGITS)
			waiting[RUN_DIGITS] &= before;
	}
}

FLASH_INLINE void
add_batch(const FlashSegment *segment, Space *space, size_t rows, size_t bits)
{
	memset(space->sums, 0, rows * sizeof(space->sums[0]));
	for (size_t start = 0; start < CODE_SIZE * 8 / bits; start += RUN)
	{
		for (size_t i = 0; i < rows; i++)
		{
			const uint8_t *code =
				flash_segment_hash(segment, space->rows[i])->code + start * bits / 8;

			__builtin_prefetch(code + FLASH_CACHE_LINE, 0, 2);
			locate_run(code, bits, space->offsets[i]);
		}
		for (size_t i = 0; i < rows; i++)
			add_run(space->table + (start << bits), space->offsets[i], space->sums[i]);
	}
}

/* Updates the bit-sliced copy of the queries' floors. */
static void
slice_floors(const Slicer *slicer, Space *space, size_t count)
{
	for (size_t lane = 0; lane < count; lane++)
	{
		uint32_t floor = floor_of(slicer, space->first + lane);

		for (uint32_t bits = floor ^ space->known_floors[lane]; bits != 0; bits &= bits - 1)
			space->floors[__builtin_ctz(bits)][lane / 64] ^= (uint64_t) 1 << lane % 64;
		space->known_floors[lane] = (uint16_t) floor;
	}
}

/* Compares a row's 256 scores with the floors, and offers those that are not below. */
FLASH_INLINE void
offer_row(const Slicer *slicer, const Space *space, size_t i, size_t count)
{
	const Lanes *sums = space->sums[i];
	uint32_t row_query = space->row_queries[i];
	uint32_t row_query_floor = row_query != FLASH_NO_ROW ? floor_of(slicer, row_query) : UINT32_MAX;
	Lanes below = {0};
	Lanes below_row_query = {0};

	for (size_t digit = 0; digit < DIGITS; digit++)
	{
		Lanes floor = space->floors[digit];
		uint64_t other = -(uint64_t) (row_query_floor >> digit & 1);

		below = (~sums[digit] & (floor | below)) | (floor & below);
		below_row_query = (~sums[digit] & (other | below_row_query)) | (other & below_row_query);
	}
	below &= below_row_query;

	for (size_t word = 0; word < WORDS; word++)
	{
		for (uint64_t bits = ~below[word]; bits != 0; bits &= bits - 1)
		{
			size_t lane = word * 64 + __builtin_ctzll(bits);
			uint32_t score = 0;

			if (lane >= count)
				break;
			for (size_t digit = 0; digit < DIGITS; digit++)
				score |= (uint32_t) (sums[digit][word] >> lane % 64 & 1) << digit;
			offer(slicer, (uint32_t) (space->first + lane), space->rows[i], score);
			if (row_query != FLASH_NO_ROW)
				offer(slicer, row_query, slicer->tiling->queries[space->first + lane].source,
					  score);
		}
	}
}

FLASH_INLINE void
run_batch(const Slicer *slicer, Space *space, size_t first, size_t rows, size_t bits)
{
	size_t count = FLASH_MIN(slicer->tiling->count - first, LANES);

	if (space->first != first)
	{
		space->first = first;
		fill_table(slicer->tiling, space, count, bits);
	}
	add_batch(slicer->tiling->segment, space, rows, bits);
	slice_floors(slicer, space, count);
	for (size_t i = 0; i < rows; i++)
		offer_row(slicer, space, i, count);
}

FLASH_SIMD_VARIANTS(void, run_batch,
					(const Slicer *slicer, Space *space, size_t first, size_t rows),
					if (!has_one_bit_symbols(&slicer->tiling->params))
						run_batch(slicer, space, first, rows, FLASH_SYMBOL_BITS);
					else run_batch(slicer, space, first, rows, 1))

/* The first query of a symmetric join whose source is at least this row, or else their number. */
static uint32_t
query_from(const FlashTiling *tiling, uint32_t row)
{
	uint32_t low = 0;

	for (uint32_t high = tiling->count; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (tiling->queries[middle].source < row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
run_task(void *argument, size_t task, int thread)
{
	const Slicer *slicer = argument;
	const FlashTiling *tiling = slicer->tiling;
	Space *space = &slicer->spaces[thread];
	size_t first = task / slicer->parts * LANES;
	size_t end = FLASH_MIN(first + LANES, tiling->count);
	uint32_t start = (uint32_t) (task % slicer->parts) * slicer->task_rows;
	uint32_t end_row = FLASH_MIN(start + slicer->task_rows, tiling->segment->header->rows);
	uint32_t first_row = UINT32_MAX;
	uint32_t next = slicer->is_symmetric ? query_from(tiling, start) : tiling->count;
	size_t rows = 0;

	for (size_t number = first; number < end; number++)
		first_row = FLASH_MIN(first_row, tiling->queries[number].first_row);

	for (uint32_t row = FLASH_MAX(start, first_row); row < end_row; row++)
	{
		uint32_t row_query =
			next < tiling->count && tiling->queries[next].source == row ? next++ : FLASH_NO_ROW;

		if (row_query < first || !flash_is_allowed(tiling->allowed, row))
			continue;
		if (tiling->count < MIN_QUERIES)
		{
			for (uint32_t number = 0; number < tiling->count; number++)
				offer(slicer, number, row,
					  flash_agreement(&tiling->params, tiling->hashes[number],
									  flash_segment_hash(tiling->segment, row)));
			continue;
		}

		space->row_queries[rows] = row_query >= end ? row_query : FLASH_NO_ROW;
		space->rows[rows++] = row;
		if (rows == BATCH_ROWS)
		{
			FLASH_SIMD_PICK(run_batch)(slicer, space, first, rows);
			rows = 0;
		}
	}
	if (rows > 0)
		FLASH_SIMD_PICK(run_batch)(slicer, space, first, rows);
}

/* Whether the queries are allowed rows in ascending order, each of which may find any other. */
static bool
is_symmetric(const FlashTiling *tiling)
{
	for (size_t i = 0; i < tiling->count; i++)
	{
		const FlashTileQuery *query = &tiling->queries[i];

		if (query->source >= tiling->segment->header->rows || query->first_row > 0 ||
			!flash_is_allowed(tiling->allowed, query->source) ||
			(i > 0 && query->source <= query[-1].source))
			return false;
	}
	return true;
}

void
flash_tile_symbols(FlashTiling *tiling, int threads)
{
	char *memory = flash_alloc(threads * sizeof(Space) + FLASH_CACHE_LINE);
	Slicer slicer = {
		.tiling = tiling,
		.task_rows = SYMBOLS_PER_TASK / tiling->params.width,
		.is_symmetric = is_symmetric(tiling),
		.floors = flash_alloc(tiling->count * sizeof(uint16_t)),
		.spaces = (Space *) (memory + -(uintptr_t) memory % FLASH_CACHE_LINE),
	};

	slicer.parts = flash_divide_up(tiling->segment->header->rows, slicer.task_rows);
	for (size_t number = 0; number < tiling->count; number++)
		set_floor(&slicer, number);
	for (int thread = 0; thread < threads; thread++)
	{
		Space *space = &slicer.spaces[thread];

		memset(space->floors, 0, sizeof(space->floors));
		memset(space->known_floors, 0, sizeof(space->known_floors));
		space->first = SIZE_MAX;
	}
	flash_parallel_for(run_task, &slicer, flash_divide_up(tiling->count, LANES) * slicer.parts,
					   threads);

	flash_free(slicer.floors);
	flash_free(memory);
}
