/*
 * shingle.c
 *	  Hashes the shingles of a text in one pass.
 *
 * A unit's hash starts as the seed of its kind, and takes in each code point c as mix(hash ^ c).
 * A shingle's is mix(u[1] * BASE^(n-1) + ... + u[n]) of its n units, and that sum is rolled along.
 */
#include "core/shingle.h"

#include "core/host.h"
#include "core/random.h"
#include "core/sort.h"
#include "core/unicode.h"

#define CHARACTER_SEED 0x243f6a8885a308d3U /* the fraction of pi */
#define WORD_SEED 0x13198a2e03707344U
#define BASE 0x9e3779b97f4a7c15U

#define BYTE_ORDER_MARK 0xfeff
#define SLICE_BYTES 65536

typedef struct Window
{
	uint64_t *units; /* the last FLASH_MAX_SHINGLE_SIZE, as a ring; zeros before the first */
	size_t seen;
	size_t size;
	uint64_t sum;
	uint64_t leaving; /* BASE to the power of size */
	int64_t *hashes;
	size_t count;
} Window;

static inline void
push(Window *window, uint64_t unit)
{
	uint64_t oldest = window->units[(window->seen - window->size) % FLASH_MAX_SHINGLE_SIZE];

	window->sum = window->sum * BASE + (unit - oldest * window->leaving);
	window->units[window->seen++ % FLASH_MAX_SHINGLE_SIZE] = unit;
	if (window->seen >= window->size)
		window->hashes[window->count++] = (int64_t) flash_mix64(window->sum);
}

static inline uint32_t
decode(const uint8_t **next, const uint8_t *end)
{
	uint32_t c = *(*next)++;
	int following;

	if (c < 0x80)
		return c;
	following = c < 0xe0 ? 1 : c < 0xf0 ? 2 : 3;
	for (c &= 0x3f >> following; following > 0 && *next < end; following--)
		c = c << 6 | (*(*next)++ & 0x3f);
	return c;
}

bool
flash_shingle(const char *text, size_t length, FlashShingling how, FlashShingles *shingles)
{
	const uint8_t *next = (const uint8_t *) text;
	const uint8_t *end = next + length;
	uint64_t units[FLASH_MAX_SHINGLE_SIZE] = {0};
	Window window = {.units = units, .size = how.size, .leaving = 1};
	uint64_t word = WORD_SEED;
	bool begun = false;
	bool after_space = false;

	/* The limit is looked at between slices. */
	window.hashes = flash_alloc(
		((length < FLASH_MAX_KEYS ? length : FLASH_MAX_KEYS + SLICE_BYTES) + 2) * sizeof(int64_t));
	for (uint32_t i = 0; i < how.size; i++)
		window.leaving *= BASE;

	while (next < end && window.count <= FLASH_MAX_KEYS)
	{
		const uint8_t *slice_end = end - next > SLICE_BYTES ? next + SLICE_BYTES : end;

		flash_check_interrupts();
		while (next < slice_end)
		{
			uint32_t c = decode(&next, end);

			if (c == BYTE_ORDER_MARK)
				continue;
			if ((how.fold || how.words) && flash_is_space(c))
			{
				after_space = begun;
				continue;
			}
			if (after_space)
			{
				push(&window, how.words ? word : flash_mix64(CHARACTER_SEED ^ ' '));
				word = WORD_SEED;
			}
			begun = true;
			after_space = false;

			c = how.fold ? flash_fold_case(c) : c;
			if (how.words)
				word = flash_mix64(word ^ c);
			else
				push(&window, flash_mix64(CHARACTER_SEED ^ c));
		}
	}
	if (how.words && begun)
		push(&window, word);
	if (window.count == 0 && begun)
		window.hashes[window.count++] = (int64_t) flash_mix64(window.sum);

	shingles->hashes = window.hashes;
	if (window.count > FLASH_MAX_KEYS)
		return false;
	shingles->count = flash_sort_distinct(window.hashes, (uint32_t) window.count);
	return true;
}
