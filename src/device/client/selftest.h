/*
 * selftest.h
 *	  Gives a device and the CPU the same generated work, and compares their results bit for bit.
 *
 * Each function returns true if the device did the work and its result is the CPU's.  None frees
 * the memory that it allocates.
 */
#ifndef FLASH_CLIENT_SELFTEST_H
#define FLASH_CLIENT_SELFTEST_H

#include "core/pagerank/walk.h"
#include "core/structure/request.h"
#include "core/sketch/summary.h"

typedef struct FlashSelftest
{
	FlashKind kind;
	const char *name; /* of the test's segment; it must never have been used before */
	FlashResources resources;
	void (*walk)(FlashWalks *walks); /* runs on the device, or raises an error */
	FlashAdder add;					 /* likewise */
} FlashSelftest;

extern bool flash_test_hash(const FlashSelftest *test);
extern bool flash_test_assign(const FlashSelftest *test);
extern bool flash_test_clusters(const FlashSelftest *test);
extern bool flash_test_fill(const FlashSelftest *test);
extern bool flash_test_tables(const FlashSelftest *test);
extern bool flash_test_scan(const FlashSelftest *test);
extern bool flash_test_tokens(const FlashSelftest *test);
extern bool flash_test_check(const FlashSelftest *test);
extern bool flash_test_lists(const FlashSelftest *test);
extern bool flash_test_join(const FlashSelftest *test);
extern bool flash_test_checked_join(const FlashSelftest *test);
extern bool flash_test_walk(const FlashSelftest *test);
extern bool flash_test_sketch(const FlashSelftest *test);

#endif /* FLASH_CLIENT_SELFTEST_H */
