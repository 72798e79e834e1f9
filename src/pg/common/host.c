/*
 * host.c
 *	  Lends the core the server's memory contexts and interrupts.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/segments/worker.h"

void *
flash_alloc(size_t size)
{
	return palloc_extended(size, MCXT_ALLOC_HUGE);
}

void
flash_free(void *pointer)
{
	pfree(pointer);
}

void
flash_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	flash_worker_give_way();
}
