/*
 * shingle.c
 *	  Hashes the shingles of a text, a slice at a time.
 *
 * A unit's hash starts as the seed of its kind, and takes in each code point c as mix(hash ^ c).
 * A shingle's is mix(u[1] * BASE^(n-1) + ... + u[n]) of its n units, and that sum is rolled along.
 *
 * Most short shingles are repeats, and sorting costs far more than rolling.  So a sum is dropped if
 * a small cache still has it, and only the few repeats that slip by are left to the sort.
 */
#include "core/values/shingle.h"

#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"
#include "core/util/random.h"
#include "core/util/simd.h"
#include "core/util/sort.h"

#define CHARACTER_SEED 0x243f6a8885a308d3U /* the fraction of pi */
#define WORD_SEED 0x13198a2e03707344U
#define BASE 0x9e3779b97f4a7c15U

#define ASCII 0x80
#define SLICE_BYTES 512
#define SLICE_UNITS (SLICE_BYTES + 2)
#define FEW_UNITS 8
#define MAX_CACHE_BITS 13

/* Turns text into units. */
typedef struct Reader
{
	const uint8_t *next;
	const uint8_t *end;
	uint64_t word; /* so far */
	bool begun;
	bool after_space;
} Reader;

/* Turns units into sums. */
typedef struct Window
{
	size_t size;
	uint64_t leaving; /* BASE to the power of size */
	size_t seen;
	uint64_t sum;
	uint64_t *cache; /* by the high bits of a sum, the last that had them */
	int shift;
	uint64_t *sums;
	size_t count;
} Window;

static uint64_t ascii_units[ASCII];

__attribute__((constructor)) static void
hash_ascii(void)
{
	for (uint32_t c = 0; c < ASCII; c++)
		ascii_units[c] = flash_mix64(CHARACTER_SEED ^ c);
}

static inline uint32_t
decode(const uint8_t **next, const uint8_t *end)
{
	uint32_t c = *(*next)++;
	int following;

	if (__builtin_expect(c < ASCII, 1))
		return c;
	following = c < 0xe0 ? 1 : c < 0xf0 ? 2 : 3;
	for (c &= 0x3f >> following; following > 0 && *next < end; following--)
		c = c << 6 | (*(*next)++ & 0x3f);
	return c;
}

/* The property White_Space of Unicode 15.0.  Stored shingles depend on it, so it never changes. */
static inline bool
is_white_space(uint32_t c)
{
	if (c < ASCII)
		return (c == ' ') | (c - '\t' <= '\r' - '\t');
	return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
		   c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

static inline uint32_t
lower_ascii(uint32_t c)
{
	return c + (c - 'A' <= 'Z' - 'A') * ('a' - 'A');
}

/*
 * Writes the units of a slice, which are at most one more than its bytes, and returns their number.
 * White space is too frequent to branch on, so a unit is written first and counted afterwards.
 */
FLASH_INLINE size_t
read_slice(Reader *reader, bool words, bool fold, uint64_t *restrict units)
{
	Reader at = *reader;
	const uint8_t *stop = at.end - at.next > SLICE_BYTES ? at.next + SLICE_BYTES : at.end;
	size_t count = 0;

	while (at.next < stop)
	{
		uint32_t c = decode(&at.next, at.end);
		bool is_space = (words || fold) && is_white_space(c);

		c = fold ? lower_ascii(c) : c;
		if (words || fold)
		{
			units[count] = words ? at.word : ascii_units[' '];
			count += at.after_space & !is_space;
		}
		if (words && !is_space)
			at.word = flash_mix64((at.after_space ? WORD_SEED : at.word) ^ c);
		if (!words)
		{
			units[count] = c < ASCII ? ascii_units[c] : flash_mix64(CHARACTER_SEED ^ c);
			count += !is_space;
		}
		at.begun |= !is_space;
		at.after_space = at.begun & is_space;
	}
	if (words && at.begun && at.next == at.end)
		units[count++] = at.word;
	*reader = at;
	return count;
}

/* With nothing to fold, a run of ASCII is its own units. */
static size_t
read_verbatim(Reader *reader, uint64_t *restrict units)
{
	size_t count = FLASH_MIN((size_t) (reader->end - reader->next), SLICE_BYTES);
	uint8_t all = 0;

	for (size_t i = 0; i < count; i++)
		all |= reader->next[i];
	if (all >= ASCII)
		return read_slice(reader, false, false, units);

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		units[i] = ascii_units[reader->next[i]];
	reader->next += count;
	return count;
}

static size_t
read_units(Reader *reader, FlashShingling how, uint64_t *units)
{
	if (how.words)
		return read_slice(reader, true, how.fold, units);
	if (how.fold)
		return read_slice(reader, false, true, units);
	return read_verbatim(reader, units);
}

static Window
open_window(uint32_t size, size_t length)
{
	Window window = {.size = size, .leaving = 1};
	int bits = 1;

	for (uint32_t i = 0; i < size; i++)
		window.leaving *= BASE;

	/* The cache starts empty: each entry holds a sum that cannot map to it. */
	while (bits < MAX_CACHE_BITS && (size_t) 1 << bits < length)
		bits++;
	window.shift = 64 - bits;
	window.cache = memset(flash_alloc(sizeof(uint64_t) << bits), 0, sizeof(uint64_t) << bits);
	window.cache[0] = UINT64_MAX;

	/* The limit is looked at between slices. */
	window.sums = flash_alloc(
		((length < FLASH_MAX_KEYS ? length : FLASH_MAX_KEYS + SLICE_BYTES) + 2) * sizeof(uint64_t));
	return window;
}

/*
 * Rolls over a few units, and returns a bit for each sum that the cache lacked.  The units are read
 * first: some processors let no read begin before the places of all earlier writes are known.
 */
FLASH_INLINE uint64_t
roll_few(Window *window, const uint64_t *units, size_t count, uint64_t *sums)
{
	uint64_t changes[FEW_UNITS];
	uint64_t lacked = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
		changes[i] = units[i] - (units - window->size)[i] * window->leaving;
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++)
	{
		uint64_t sum = sums[i] = window->sum = window->sum * BASE + changes[i];

		lacked |= (uint64_t) (window->cache[sum >> window->shift] != sum) << i;
		window->cache[sum >> window->shift] = sum;
	}
	return lacked;
}

/* 'units' is preceded in memory by the units in the window, or by zeros at the text's start. */
static void
roll(Window *window, const uint64_t *units, size_t count)
{
	Window at = *window;
	size_t next = 0;

	for (; next < count && at.seen + next + 1 < at.size; next++)
		at.sum = at.sum * BASE + units[next];

	while (next < count)
	{
		uint64_t sums[64];
		size_t run = FLASH_MIN(count - next, 64);
		uint64_t lacked = 0;
		size_t i = 0;

		for (; i + FEW_UNITS <= run; i += FEW_UNITS)
			lacked |= roll_few(&at, units + next + i, FEW_UNITS, sums + i) << i;
		for (; i < run; i++)
			lacked |= roll_few(&at, units + next + i, 1, sums + i) << i;
		for (; lacked != 0; lacked &= lacked - 1)
			at.sums[at.count++] = sums[__builtin_ctzll(lacked)];
		next += run;
	}
	at.seen += count;
	*window = at;
}

bool
flash_shingle(const char *text, size_t length, FlashShingling how, FlashShingles *shingles)
{
	Reader reader = {(const uint8_t *) text, (const uint8_t *) text + length, WORD_SEED};
	Window window = open_window(how.size, length);
	uint64_t units[FLASH_MAX_SHINGLE_SIZE + SLICE_UNITS];
	size_t too_many = FLASH_MAX_KEYS + how.size;

	memset(units, 0, how.size * sizeof(uint64_t));
	while (reader.next < reader.end && window.seen < too_many)
	{
		size_t count = read_units(&reader, how, units + how.size);

		flash_check_interrupts();
		roll(&window, units + how.size, count);
		memmove(units, units + count, how.size * sizeof(uint64_t));
	}
	flash_free(window.cache);

	shingles->hashes = (int64_t *) window.sums;
	if (window.seen >= too_many)
		return false;
	if (window.count == 0 && window.seen > 0)
		window.sums[window.count++] = window.sum;
	for (size_t i = 0; i < window.count; i++)
		window.sums[i] = flash_mix64(window.sums[i]);
	shingles->count = flash_sort_distinct(shingles->hashes, (uint32_t) window.count);
	return true;
}
