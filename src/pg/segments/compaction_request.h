/*
 * compaction_request.h
 *	  Asks for a background worker to compact an index.
 */
#ifndef FLASH_SEGMENTS_COMPACTION_REQUEST_H
#define FLASH_SEGMENTS_COMPACTION_REQUEST_H

#include "utils/relcache.h"

/* What a compaction worker finds in bgw_extra. */
typedef struct FlashCompactionTarget
{
	Oid database;
	Oid index;
} FlashCompactionTarget;

/* Has a worker call flash_compact_if_due().  Returns false if no worker can. */
extern bool flash_request_compaction(Relation index);

#endif /* FLASH_SEGMENTS_COMPACTION_REQUEST_H */
