/*
 * fuzz.c
 *	  Runs a fuzz target on damaged copies of its seeds, or hands it to libFuzzer.
 */
#include "support/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/numeric.h"

#define MAX_SEEDS 256

typedef struct Input
{
	uint8_t *bytes;
	size_t size;
} Input;

static Input seeds[MAX_SEEDS];
static size_t seed_count;

char *
fuzz_text(const uint8_t *input, size_t size)
{
	char *text = memcpy(flash_alloc(size + 1), input, size);

	text[size] = '\0';
	return text;
}

void
fuzz_seed(const void *input, size_t size)
{
	if (CHECK(seed_count < MAX_SEEDS))
		seeds[seed_count++] = (Input){(uint8_t *) fuzz_text(input, size), size};
}

#ifdef FLASH_LIBFUZZER

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

/* The last argument is the directory of the corpus. */
int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	fuzz_set_up();
	for (size_t i = 0; i < seed_count; i++)
	{
		char path[FILENAME_MAX];
		FILE *file;

		snprintf(path, sizeof(path), "%s/seed-%zu", (*argv)[*argc - 1], i);
		if ((file = fopen(path, "w")) != NULL)
		{
			fwrite(seeds[i].bytes, 1, seeds[i].size, file);
			fclose(file);
		}
	}
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	fuzz_try(input, size);
	if (unit_failures > 0)
		abort();
	return 0;
}

#else

#define MAX_CHANGES 3
#define MAX_RUN 24

/* Half of the changes are among so many bytes at the start, where a long input has its header. */
#define HEAD_SIZE 320

static const uint32_t edges[] = {0,	  1,	 2,		   31,		  32,		33,			255,
								 256, 65535, 1U << 24, INT32_MAX, 1U << 31, 0x7f800000, UINT32_MAX};
static const char marks[] = "0123456789{}:,/+-.*=eExnaif# \t\r\n\xef\xbb\xbf";

static size_t
below(size_t end)
{
	return unit_random() % FLASH_MAX(end, 1);
}

/* Returns the place of the bytes that are added, which the caller fills in. */
static uint8_t *
splice(Input *input, size_t at, size_t removed, size_t added)
{
	removed = FLASH_MIN(removed, input->size - at);
	memmove(input->bytes + at + added, input->bytes + at + removed, input->size - at - removed);
	input->size += added - removed;
	return input->bytes + at;
}

static void
change_word(Input *input, size_t at)
{
	uint32_t word = 0;

	at -= at % sizeof(word);
	memcpy(&word, input->bytes + at, FLASH_MIN(sizeof(word), input->size - at));
	word = below(2) ? edges[below(LENGTH(edges))] : word + (uint32_t) below(9) - 4;
	memcpy(splice(input, at, sizeof(word), sizeof(word)), &word, sizeof(word));
}

static void
change(Input *input)
{
	size_t at = below(1 + (below(2) ? input->size : FLASH_MIN(input->size, HEAD_SIZE)));
	size_t run = below(4) == 0 ? 1 + below(MAX_RUN) : 1;
	const Input *other = &seeds[below(seed_count)];
	size_t from = below(other->size);

	switch (below(8))
	{
		case 0:
			*splice(input, at, 1, 1) ^= 1U << below(8);
			break;
		case 1:
		case 2:
			change_word(input, at);
			break;
		case 3:
		case 4:
			memset(splice(input, at, below(2), run), marks[below(sizeof(marks))], run);
			break;
		case 5:
			run = 1 + below(FLASH_MIN(MAX_RUN, other->size - from));
			memcpy(splice(input, at, below(2) * run, run), other->bytes + from, run);
			break;
		default:
			splice(input, at, below(4) == 0 ? SIZE_MAX : run, 0);
	}
}

static bool
try_damaged(const Input *seed)
{
	Input input = {calloc(seed->size + (size_t) MAX_CHANGES * MAX_RUN, 1), seed->size};
	uint8_t *tight;
	bool is_accepted;

	memcpy(input.bytes, seed->bytes, seed->size);
	for (size_t changes = 1 + below(MAX_CHANGES); changes > 0; changes--)
		change(&input);

	/* A sanitizer then sees any read past its end. */
	tight = memcpy(flash_alloc(input.size), input.bytes, input.size);
	is_accepted = fuzz_try(tight, input.size);
	flash_free(tight);
	free(input.bytes);
	return is_accepted;
}

int
main(void)
{
	size_t rounds = fuzz_set_up();
	size_t accepted = 0;

	for (size_t i = 0; i < seed_count; i++)
		CHECK_THAT(fuzz_try(seeds[i].bytes, seeds[i].size), "seed %zu is refused", i);
	for (size_t round = 0; round < rounds && seed_count > 0 && unit_failures == 0; round++)
		accepted += try_damaged(&seeds[round % seed_count]);

	/* Otherwise the changes would be too coarse or too slight to test anything. */
	CHECK_THAT(accepted > rounds / 100 && accepted < rounds - rounds / 10, "accepted %zu of %zu",
			   accepted, rounds);
	return unit_finish();
}

#endif
