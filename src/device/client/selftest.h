/*
 * selftest.h
 *	  Gives a device and the CPU the same made-up work, and compares their results bit for bit.
 *
 * Each function returns whether they agree, and frees no memory.  The device must be one that
 * leaves no work to the CPU.
 */
#ifndef FLASH_CLIENT_SELFTEST_H
#define FLASH_CLIENT_SELFTEST_H

#include "core/pagerank/walk.h"
#include "core/structure/request.h"
#include "core/sketch/summary.h"

typedef struct FlashSelftest
{
	FlashKind kind;
	const char *name; /* for its segment; no other may ever have had it */
	FlashResources resources;
	void (*walk)(FlashWalks *walks); /* on the device */
	FlashAdder add;					 /* likewise */
} FlashSelftest;

extern bool flash_test_hash(const FlashSelftest *test);
extern bool flash_test_assign(const FlashSelftest *test);
extern bool flash_test_fill(const FlashSelftest *test);
extern bool flash_test_tables(const FlashSelftest *test);
extern bool flash_test_scan(const FlashSelftest *test);
extern bool flash_test_join(const FlashSelftest *test);
extern bool flash_test_walk(const FlashSelftest *test);
extern bool flash_test_sketch(const FlashSelftest *test);

#endif /* FLASH_CLIENT_SELFTEST_H */
