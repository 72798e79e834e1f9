/*
 * references.h
 *	  Keeps views and other definitions that name an index working after REINDEX CONCURRENTLY.
 */
#ifndef FLASH_AM_REFERENCES_H
#define FLASH_AM_REFERENCES_H

#include "utils/relcache.h"

/*
 * Called for an index that is being built concurrently.  If the command goes on to put it in the
 * place of another, the transaction that does so also updates the definitions that name that one.
 */
extern void flash_references_watch(Relation heap, Relation index);

#endif /* FLASH_AM_REFERENCES_H */
