/*
 * parallel.h
 *	  The one place where threads are started.
 */
#ifndef FLASH_UTIL_PARALLEL_H
#define FLASH_UTIL_PARALLEL_H

#include <stddef.h>

/*
 * A few milliseconds of work.  It may run on any thread, so it must not call the host.  'thread' is
 * below the number of threads asked for, and no two running tasks have the same.
 */
typedef void (*FlashTaskFunction)(void *argument, size_t task, int thread);

/* Runs tasks 0 to count - 1, and checks for interrupts now and then, while none is running. */
extern void flash_parallel_for(FlashTaskFunction run, void *argument, size_t count, int threads);

/* Checks for interrupts, unless other threads may be running.  So a long task may call this. */
extern void flash_check_interrupts_if_alone(void);

/* Threads stay for the next loop.  This ends them if there are more than 'most' in all. */
extern void flash_limit_idle_threads(int most);

/* The number of processors that this process may use. */
extern int flash_processor_count(void);

#endif /* FLASH_UTIL_PARALLEL_H */
