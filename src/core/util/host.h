/*
 * host.h
 *	  What the core asks of the program that it is linked into.
 *
 * The server, the device service and the unit tests each define these functions.  The core calls
 * them only from the thread that called it, never inside a parallel loop.  Any of them may leave by
 * longjmp: the core holds no resource but memory from flash_alloc(), which the host then reclaims.
 */
#ifndef FLASH_UTIL_HOST_H
#define FLASH_UTIL_HOST_H

#include <stddef.h>

/* Uninitialised memory, aligned to 8 bytes.  Never returns NULL. */
extern void *flash_alloc(size_t size);
extern void flash_free(void *pointer);

/* Called between the slices of every long loop. */
extern void flash_check_interrupts(void);

#endif /* FLASH_UTIL_HOST_H */
