/*
 * host.h
 *	  Lets a process add a check of its own to the core's checks for interrupts.
 */
#ifndef FLASH_COMMON_HOST_H
#define FLASH_COMMON_HOST_H

/* If set, flash_check_interrupts() calls it.  It may raise an error or end the process. */
extern void (*flash_interrupt_hook)(void);

#endif /* FLASH_COMMON_HOST_H */
