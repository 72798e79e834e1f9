/*
 * unit.h
 *	  The harness of the unit tests: checks, seeded random numbers, and the core's host.
 *
 * Each file in test/unit is a program whose main() ends with "return unit_finish()".  A
 * failed check is reported and the test goes on.  Nothing here may be called from a second thread.
 */
#ifndef FLASH_UNIT_H
#define FLASH_UNIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Each is true if the check passed. */
#define CHECK(condition) unit_check((condition), __FILE__, __LINE__, "%s", #condition)
#define CHECK_THAT(condition, ...) unit_check((condition), __FILE__, __LINE__, __VA_ARGS__)
#define CHECK_EQUAL(actual, expected)                                                              \
	unit_check_equal((int64_t) (actual), (int64_t) (expected), __FILE__, __LINE__, #actual)
#define CHECK_NEAR(actual, expected, tolerance)                                                    \
	unit_check_near((actual), (expected), (tolerance), __FILE__, __LINE__, #actual)

extern bool unit_check(bool passed, const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
extern bool unit_check_equal(int64_t actual, int64_t expected, const char *file, int line,
							 const char *text);
extern bool unit_check_near(double actual, double expected, double tolerance, const char *file,
							int line, const char *text);

/* The exit status: a failure if a check failed, or if there was none. */
extern int unit_finish(void);

/* Ends a test that cannot run here, with the status that says so. */
extern _Noreturn void unit_skip(const char *reason);

/* The sequence is the same in every run, and unit_seed() starts another. */
extern void unit_seed(uint64_t seed);
extern uint64_t unit_random(void);
extern double unit_uniform(void); /* in [0, 1) */
extern double unit_normal(void);

/* Each bit is set with a chance of one in four. */
static inline uint32_t
unit_sparse_bits(void)
{
	uint64_t bits = unit_random();

	return (uint32_t) (bits & bits >> 32);
}

/* How far the share of successes in so many trials may be from their probability, by chance. */
extern double unit_margin(double chance, double trials);

extern uint64_t unit_checksum(const void *data, size_t size);

/* For qsort(): FlashCandidates by key, and then by row. */
extern int unit_compare_candidates(const void *a, const void *b);

/* Counts the calls of flash_check_interrupts(). */
extern uint64_t unit_interrupt_checks;

/* The checks that have failed so far. */
extern uint64_t unit_failures;

#endif /* FLASH_UNIT_H */
