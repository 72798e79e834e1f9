/*
 * options.h
 *	  The options of CREATE INDEX ... WITH.
 */
#ifndef FLASH_STORAGE_OPTIONS_H
#define FLASH_STORAGE_OPTIONS_H

#include "pg/storage/page.h"

extern void flash_define_options(void);
extern bytea *flash_parse_options(Datum reloptions, bool validate);

/*
 * The metapage of an empty index.  It freezes every option but "recall" and "dimensions" until the
 * next build.
 */
extern FlashMeta flash_initial_meta(Relation index);

/* The option "dimensions", or 0.  It cannot be set while the caller has the index locked. */
extern uint32 flash_option_dimensions(Relation index);

/* The recall that a search of this index is to have. */
extern double flash_index_recall(Relation index);

#endif /* FLASH_STORAGE_OPTIONS_H */
