/*
 * calls.h
 *	  A small call of each kind that a backend makes to the service.
 */
#ifndef FLASH_TEST_CALLS_H
#define FLASH_TEST_CALLS_H

#include "device/client/remote.h"

/* This many calls come first, and load the segments that the others need. */
#define CALLS_LOADING 4
#define CALLS 22

/* Writes the segments' files, to a directory in which the program then works. */
extern void calls_prepare(void);

/* If the call succeeds, checks that its result is safe to use. */
extern FlashStatus calls_make(uint32_t number, FlashLink *link);

/* A link that never waits, with its other end.  The caller closes both sockets. */
extern FlashLink calls_loop_back(int *other_end);

#endif /* FLASH_TEST_CALLS_H */
