/*
 * fuzz.h
 *	  What a fuzz target defines.  It is a unit test, and also a program for libFuzzer.
 */
#ifndef FLASH_TEST_FUZZ_H
#define FLASH_TEST_FUZZ_H

#include "support/unit.h"

/* Calls fuzz_seed(), and returns how many inputs the unit test should try. */
extern size_t fuzz_set_up(void);

/* Makes its checks, and returns whether the input was accepted. */
extern bool fuzz_try(const uint8_t *input, size_t size);

/* Copies an input that will be accepted. */
extern void fuzz_seed(const void *input, size_t size);

/* A copy with a NUL after it and no room to spare, from flash_alloc(). */
extern char *fuzz_text(const uint8_t *input, size_t size);

#endif /* FLASH_TEST_FUZZ_H */
