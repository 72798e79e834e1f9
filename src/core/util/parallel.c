/*
 * parallel.c
 *	  Runs tasks on OpenMP's threads, in slices, with signals blocked.
 */
#include "core/util/parallel.h"

#include <omp.h>
#include <signal.h>
#include <stdatomic.h>

#include "core/util/host.h"

/* Threads take no new task after so many seconds, until interrupts have been checked. */
#define SLICE 0.05

/* The threads of the last parallel region, with the caller's.  OpenMP keeps them, and no others. */
static int pool_size = 1;

/* Returns the first task that it left undone, or a number past the last. */
static size_t
run_slice(FlashTaskFunction run, void *argument, size_t first, size_t count, int threads)
{
	double deadline = omp_get_wtime() + SLICE;
	atomic_size_t next = first;
	sigset_t all;
	sigset_t saved;

	/*
	 * New threads inherit the mask, so the host's handlers only ever run on its own thread.  But a
	 * failed read of a mapped file would end the process if SIGBUS were blocked.
	 */
	sigfillset(&all);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &saved);

#pragma omp parallel num_threads(threads)
	for (size_t task; (task = next++) < count;)
	{
		run(argument, task, omp_get_thread_num());
		if (omp_get_wtime() > deadline)
			break;
	}

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pool_size = threads;
	return next;
}

void
flash_parallel_for(FlashTaskFunction run, void *argument, size_t count, int threads)
{
	for (size_t next = 0; next < count;)
	{
		flash_check_interrupts();
		if (threads <= 1 || next == count - 1)
			run(argument, next++, 0);
		else
			next = run_slice(run, argument, next, count, threads);
	}
}

void
flash_check_interrupts_if_alone(void)
{
	if (omp_get_level() == 0)
		flash_check_interrupts();
}

void
flash_limit_idle_threads(int most)
{
	if (pool_size > most && omp_pause_resource_all(omp_pause_hard) == 0)
		pool_size = 1;
}

int
flash_processor_count(void)
{
	return omp_get_num_procs();
}
