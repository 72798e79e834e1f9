/*
 * schedule.h
 *	  Decides which worker serves which task, and when a worker must go.
 */
#ifndef FLASH_WORKERS_SCHEDULE_H
#define FLASH_WORKERS_SCHEDULE_H

/* While there are workers, flash_schedule() must be called this often, for them to give way. */
#define FLASH_WORKER_CHECK_MS 10

/* Never waits for a worker.  Returns false if there is work, but no worker and no free slot. */
extern bool flash_schedule(void);

#endif /* FLASH_WORKERS_SCHEDULE_H */
