/*
 * walks.h
 *	  Runs walks where flash.device says.
 */
#ifndef FLASH_PAGERANK_WALKS_H
#define FLASH_PAGERANK_WALKS_H

#include "core/pagerank/walk.h"

/* As flash_walk(). */
extern void flash_run_walks(FlashWalks *walks);

#endif /* FLASH_PAGERANK_WALKS_H */
