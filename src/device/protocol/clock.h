/*
 * clock.h
 *	  The time by which the service and its clients set deadlines.
 */
#ifndef FLASH_PROTOCOL_CLOCK_H
#define FLASH_PROTOCOL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define FLASH_MILLISECOND INT64_C(1000)
#define FLASH_SECOND INT64_C(1000000)

/* In microseconds.  It is the same in every process, and never goes back. */
static inline int64_t
flash_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * FLASH_SECOND + now.tv_nsec / 1000;
}

#endif /* FLASH_PROTOCOL_CLOCK_H */
