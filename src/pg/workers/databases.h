/*
 * databases.h
 *	  Which databases the launcher has workers look through, unasked.
 *
 * To read pg_database, these functions run a transaction.  They palloc in the current context.
 */
#ifndef FLASH_WORKERS_DATABASES_H
#define FLASH_WORKERS_DATABASES_H

/* InvalidOid once the database has been dropped, or a DROP DATABASE has failed halfway. */
extern Oid flash_database_owner(Oid database);

/* Queues a task for each database that allows connections. */
extern void flash_queue_all_databases(void);

/* On a standby: the same, for those whose poll is due, if replay has advanced since the last. */
extern void flash_poll_databases(void);

/* Sets the time until a database's next poll, now that a worker has listed its indexes. */
extern void flash_note_index_count(Oid database, int indexes);

#endif /* FLASH_WORKERS_DATABASES_H */
