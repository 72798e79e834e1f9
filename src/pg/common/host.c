/*
 * host.c
 *	  Implements core/util/host.h with the server's memory contexts and interrupts.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/common/host.h"

void (*flash_interrupt_hook)(void);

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
	if (flash_interrupt_hook)
		flash_interrupt_hook();
}
