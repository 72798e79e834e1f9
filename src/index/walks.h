/*
 * walks.h
 *	  Runs walks where flash.device says.
 */
#ifndef FLASH_WALKS_H
#define FLASH_WALKS_H

#include "core/walk.h"

/* As flash_walk(). */
extern void flash_run_walks(FlashWalks *walks);

#endif /* FLASH_WALKS_H */
