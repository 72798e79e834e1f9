/*
 * read_ahead.c
 *	  Reading ahead fetches just the pages asked for, and is on only while pages are missing.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util/read_ahead.h"
#include "support/unit.h"

#define PAGES 1024
#define MOST_WAITS 20000

static size_t page;
static int file;
static char *memory;

static size_t
count_resident(size_t first, size_t count)
{
	unsigned char status[PAGES];
	size_t resident = 0;

	CHECK(mincore(memory + first * page, count * page, status) == 0);
	for (size_t i = 0; i < count; i++)
		resident += status[i] & 1;
	return resident;
}

static void
make_file(void)
{
	char name[] = "read_ahead.XXXXXX";
	char *ones = memset(malloc(PAGES * page), 1, PAGES * page);

	file = mkstemp(name);
	CHECK(file >= 0 && unlink(name) == 0);
	CHECK_EQUAL(write(file, ones, PAGES * page), PAGES * page);
	CHECK(fsync(file) == 0);
	free(ones);
	memory = mmap(NULL, PAGES * page, PROT_READ, MAP_SHARED, file, 0);
	CHECK(memory != MAP_FAILED);
}

static void
evict(void)
{
	CHECK(madvise(memory, PAGES * page, MADV_DONTNEED) == 0);
	CHECK(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
	if (count_resident(0, PAGES) > 0)
		unit_skip("this file system keeps its files in memory");
}

/* Announces the first page until reading ahead is off.  Returns false if it stays on. */
static bool
stops(void)
{
	for (int i = 0; i < 100000 && flash_should_read_ahead(); i++)
	{
		FlashReadAhead ahead = {0};

		flash_read_ahead_add(&ahead, memory, 1);
		flash_read_ahead_flush(&ahead);
	}
	return !flash_should_read_ahead();
}

static void
test_sampling(void)
{
	CHECK(stops());
	flash_sample_mapping(memory, PAGES * page);
	CHECK(!flash_should_read_ahead());

	evict();
	flash_sample_mapping(memory, PAGES * page);
	CHECK(flash_should_read_ahead());
}

static void
test_exact_reads(void)
{
	FlashReadAhead ahead = {0};

	flash_read_ahead_add(&ahead, memory, page);
	flash_read_ahead_add(&ahead, memory + 3 * page - 1, 2);
	flash_read_ahead_add(&ahead, memory + 3 * page + 5, 1);
	flash_read_ahead_add(&ahead, memory + 4 * page, 1);
	flash_read_ahead_add(&ahead, memory + 6 * page, 1);
	flash_read_ahead_add(&ahead, memory + 500 * page, 300 * page);
	flash_read_ahead_add(&ahead, memory + 100 * page, 1);
	flash_read_ahead_flush(&ahead);

	for (int i = 0; i < MOST_WAITS && count_resident(0, PAGES) < 306; i++)
		usleep(1000);
	CHECK_EQUAL(count_resident(0, 1) + count_resident(2, 3) + count_resident(6, 1), 5);
	CHECK_EQUAL(count_resident(100, 1) + count_resident(500, 300), 301);
	CHECK_EQUAL(count_resident(0, PAGES), 306);
}

static void
test_faults(void)
{
	CHECK(stops());
	CHECK_EQUAL(memory[(PAGES - 1) * page], 1);
	for (int i = 0; i < MOST_WAITS && !flash_should_read_ahead(); i++)
		usleep(1000);
	CHECK(flash_should_read_ahead());
}

int
main(void)
{
	page = (size_t) sysconf(_SC_PAGESIZE);
	make_file();
	test_sampling();
	test_exact_reads();
	test_faults();
	return unit_finish();
}
