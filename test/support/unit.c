/*
 * unit.c
 *	  The harness of the unit tests.
 */
#include "support/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "core/util/topk.h"

#define EXIT_SKIPPED 77
#define MAX_REPORTED_FAILURES 20
#define MARGIN_DEVIATIONS 5

/* malloc() aligns to 16 bytes.  The offset takes away what the core is not promised. */
#define ALLOCATION_OFFSET 8
#define UNINITIALISED_BYTE 0xA5

uint64_t unit_interrupt_checks;
uint64_t unit_failures;

static uint64_t checks;
static uint64_t random_state;

void *
flash_alloc(size_t size)
{
	char *block = malloc(size + ALLOCATION_OFFSET);

	if (block == NULL)
		abort();
	return memset(block + ALLOCATION_OFFSET, UNINITIALISED_BYTE, size);
}

void
flash_free(void *pointer)
{
	free((char *) pointer - ALLOCATION_OFFSET);
}

void
flash_check_interrupts(void)
{
	unit_interrupt_checks++;
}

bool
unit_check(bool passed, const char *file, int line, const char *format, ...)
{
	checks++;
	if (!passed && ++unit_failures <= MAX_REPORTED_FAILURES)
	{
		va_list arguments;

		va_start(arguments, format);
		fprintf(stderr, "%s:%d: failed: ", file, line);
		vfprintf(stderr, format, arguments);
		fputc('\n', stderr);
		va_end(arguments);
	}
	return passed;
}

bool
unit_check_equal(int64_t actual, int64_t expected, const char *file, int line, const char *text)
{
	return unit_check(actual == expected, file, line, "%s is %" PRId64 ", not %" PRId64, text,
					  actual, expected);
}

bool
unit_check_near(double actual, double expected, double tolerance, const char *file, int line,
				const char *text)
{
	return unit_check(fabs(actual - expected) <= tolerance, file, line,
					  "%s is %.17g, not within %g of %.17g", text, actual, tolerance, expected);
}

int
unit_finish(void)
{
	printf("%" PRIu64 " checks, %" PRIu64 " failed\n", checks, unit_failures);
	return checks > 0 && unit_failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

void
unit_skip(const char *reason)
{
	printf("skipped: %s\n", reason);
	exit(unit_failures == 0 ? EXIT_SKIPPED : EXIT_FAILURE);
}

void
unit_seed(uint64_t seed)
{
	random_state = seed;
}

/* SplitMix64 (Steele, Lea and Flood, 2014). */
uint64_t
unit_random(void)
{
	uint64_t bits = random_state += UINT64_C(0x9E3779B97F4A7C15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
	return bits ^ (bits >> 31);
}

double
unit_uniform(void)
{
	return (double) (unit_random() >> 11) * 0x1p-53;
}

/* The Box-Muller transform. */
double
unit_normal(void)
{
	double radius = sqrt(-2 * log(1 - unit_uniform()));

	return radius * cos(2 * M_PI * unit_uniform());
}

double
unit_margin(double chance, double trials)
{
	return MARGIN_DEVIATIONS * sqrt(chance * (1 - chance) / trials);
}

uint64_t
unit_checksum(const void *data, size_t size)
{
	uint64_t sum = UINT64_C(0xCBF29CE484222325); /* FNV-1a (Fowler, Noll and Vo) */

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ ((const uint8_t *) data)[i]) * UINT64_C(0x100000001B3);
	return sum;
}

int
unit_compare_candidates(const void *a, const void *b)
{
	const FlashCandidate *left = a;
	const FlashCandidate *right = b;

	if (left->key != right->key)
		return left->key < right->key ? -1 : 1;
	return left->row < right->row ? -1 : 1;
}
