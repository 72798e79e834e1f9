/*
 * read_ahead.c
 *	  Reads ahead with madvise(), for as long as that has saved more than it has cost.
 *
 * The process has a credit, counted in system calls.  Each missing page adds what announcing it
 * saves, and each announcement takes one away.  A page is known to have been missing if it caused a
 * major fault.  Reading ahead prevents those, so some of the announced pages are looked up too.
 *
 * Threads may lose each other's updates of these counts, which does no harm.
 */
#include "core/util/read_ahead.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "core/util/numeric.h"

/* Waiting for one read from an SSD takes about as long as this many system calls. */
#define MISS_CREDIT 200

/* Once every page is in memory, reading ahead wastes a few milliseconds before it stops. */
#define MAX_CREDIT 10000

/* One announcement in this many is looked up. */
#define SAMPLE_INTERVAL 16

#define MAPPING_SAMPLES 16

/* Linux may cut a longer request short, depending on the storage device's settings. */
#define MAX_REQUEST ((size_t) 128 << 10)

static atomic_long credit;
static atomic_ulong announced;
static atomic_long known_faults;
static atomic_long last_tick;

static size_t
page_size(void)
{
	return (size_t) sysconf(_SC_PAGESIZE);
}

static const char *
page_of(const char *address)
{
	return address - ((uintptr_t) address & (page_size() - 1));
}

static void
add_credit(long amount)
{
	long sum = credit + amount;

	credit = FLASH_MAX(0, FLASH_MIN(sum, MAX_CREDIT));
}

static void
sample_page(const char *page)
{
	unsigned char status;

	if (mincore((void *) page, 1, &status) == 0 && (status & 1) == 0)
		add_credit((long) MISS_CREDIT * SAMPLE_INTERVAL);
}

static void
count_faults(void)
{
	struct timespec now;
	struct rusage usage;
	long tick;

	/* This clock is read without a system call, and moves once in a few milliseconds. */
	if (clock_gettime(CLOCK_MONOTONIC_COARSE, &now) != 0)
		return;
	tick = now.tv_sec ^ now.tv_nsec;
	if (tick == last_tick || getrusage(RUSAGE_SELF, &usage) != 0)
		return;
	last_tick = tick;
	add_credit(MISS_CREDIT * (usage.ru_majflt - atomic_exchange(&known_faults, usage.ru_majflt)));
}

bool
flash_should_read_ahead(void)
{
	count_faults();
	return credit > 0;
}

void
flash_sample_mapping(const void *start, size_t size)
{
	size_t samples = FLASH_MIN(flash_divide_up(size, MAX_REQUEST), MAPPING_SAMPLES);

	for (size_t i = 0; i < samples; i++)
		sample_page(page_of((const char *) start + size / (2 * samples) * (2 * i + 1)));
}

void
flash_read_ahead_add(FlashReadAhead *ahead, const void *start, size_t size)
{
	const char *first = page_of(start);
	const char *end = (const char *) start + size;

	if (ahead->start == NULL || first < ahead->start || first >= ahead->end + page_size())
	{
		flash_read_ahead_flush(ahead);
		*ahead = (FlashReadAhead){first, end};
	}
	ahead->end = FLASH_MAX(ahead->end, end);
}

void
flash_read_ahead_flush(FlashReadAhead *ahead)
{
	while (ahead->start != ahead->end)
	{
		size_t size = FLASH_MIN((size_t) (ahead->end - ahead->start), MAX_REQUEST);

		if (announced++ % SAMPLE_INTERVAL == 0)
			sample_page(ahead->start);
		add_credit(-1);
		(void) madvise((void *) ahead->start, size, MADV_WILLNEED);
		ahead->start += size;
	}
	*ahead = (FlashReadAhead){0};
}
