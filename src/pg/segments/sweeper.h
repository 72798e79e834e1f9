/*
 * sweeper.h
 *	  The removal of the images of dropped indexes.
 */
#ifndef FLASH_SEGMENTS_SWEEPER_H
#define FLASH_SEGMENTS_SWEEPER_H

/* Starts the sweeper unless it is running.  If no worker slot is free, sweeps once itself. */
extern void flash_need_sweeper(void);

#endif /* FLASH_SEGMENTS_SWEEPER_H */
