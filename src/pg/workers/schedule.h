/*
 * schedule.h
 *	  Decides which worker serves which task, and when a worker must go.
 */
#ifndef FLASH_WORKERS_SCHEDULE_H
#define FLASH_WORKERS_SCHEDULE_H

/* How soon flash_schedule() wants to be called again, if there are workers, or else only tasks. */
#define FLASH_WORKER_CHECK_MS 10
#define FLASH_TASK_CHECK_MS 200

/* Does all that can be done without waiting.  Returns false if there is work, but no slot for it.
 */
extern bool flash_schedule(void);

#endif /* FLASH_WORKERS_SCHEDULE_H */
