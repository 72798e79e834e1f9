/*
 * parallel.c
 *	  Runs tasks on OpenMP's threads, in slices, with signals blocked.
 */
#include "core/parallel.h"

#include <omp.h>
#include <signal.h>

#include "core/host.h"

#define TASKS_PER_THREAD_AND_SLICE 16

static void
run_slice(FlashTask run, void *argument, size_t first, size_t end, int threads)
{
	sigset_t all;
	sigset_t saved;

	/* New threads inherit the mask, so the host's handlers only ever run on its own thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);

#pragma omp parallel for num_threads(threads) schedule(dynamic)
	for (size_t task = first; task < end; task++)
		run(argument, task, omp_get_thread_num());

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
}

void
flash_parallel_for(FlashTask run, void *argument, size_t count, int threads)
{
	size_t slice = threads > 1 ? (size_t) threads * TASKS_PER_THREAD_AND_SLICE : 1;

	for (size_t first = 0; first < count; first += slice)
	{
		size_t end = count - first < slice ? count : first + slice;

		flash_check_interrupts();
		if (end - first == 1)
			run(argument, first, 0);
		else
			run_slice(run, argument, first, end, threads);
	}
}

int
flash_processor_count(void)
{
	return omp_get_num_procs();
}
