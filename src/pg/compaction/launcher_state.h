/*
 * launcher_state.h
 *	  Whether the launcher (workers/launcher.c) is running, and how other processes start it.
 */
#ifndef FLASH_COMPACTION_LAUNCHER_STATE_H
#define FLASH_COMPACTION_LAUNCHER_STATE_H

/* For _PG_init().  Has the launcher run once after each start of the server. */
extern void flash_start_launcher_at_load(void);

/*
 * Starts the launcher unless it is running, and is cheap if it is.  If no worker slot is free, this
 * process reclaims the space of replaced and dropped segments instead.
 */
extern void flash_ensure_launcher(void);

extern void flash_wake_launcher(void);

/* Whether a worker can be expected.  None can once the attempts to start one keep failing. */
extern bool flash_workers_are_available(void);

/* The rest is for the launcher itself. */

/*
 * Makes this process the launcher, or returns false if another is.  'is_caught_up' tells whether an
 * earlier launcher has finished its work since the server started, and no later one has failed.
 */
extern bool flash_claim_launcher(bool *is_caught_up);

/* Gives that up.  If the launcher has not finished its work, the postmaster will restart it. */
extern void flash_release_launcher(bool has_finished);

/* Records whether there is work for which no worker could be started. */
extern void flash_report_stalled(bool is_stalled);

#endif /* FLASH_COMPACTION_LAUNCHER_STATE_H */
