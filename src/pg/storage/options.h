/*
 * options.h
 *	  The options of CREATE INDEX ... WITH.
 */
#ifndef FLASH_STORAGE_OPTIONS_H
#define FLASH_STORAGE_OPTIONS_H

#include "pg/storage/page.h"
#include "pg/types/column.h"

/* Zero stands for an option that was not given. */
typedef struct FlashOptions
{
	int32 vl_len_;
	int buckets;
	int tables;
	int hashes_per_table;
	int bucket_bits;
	int reservoir_size;
	int insert_probes;
	int dimensions;
	int seed;
	double reservoir_fraction;
	double recall;

	/* Frameworks send these options of pgvector's indexes unasked.  They have no effect. */
	int m;
	int ef_construction;
	int lists;
} FlashOptions;

extern void flash_define_options(void);
extern bytea *flash_parse_options(Datum reloptions, bool validate);

/* Whether the relation is a flash index, partitioned or not.  The second needs no lock. */
extern bool flash_is_index(Relation relation);
extern bool flash_oid_is_index(Oid relation);

/* The index's current options.  "dimensions" cannot change while the caller has it locked. */
extern const FlashOptions *flash_options(Relation index);

/* Checks the limits that depend on the column, which is not known when the options are parsed. */
extern void flash_check_options(const FlashOptions *options, const FlashColumnType *type);

/* Sends one NOTICE about those of pgvector's options that a command has set or changed. */
extern void flash_report_ignored_options(const FlashOptions *before, const FlashOptions *after);

/*
 * The metapage of an empty index.  It freezes every option but "recall" and "dimensions" until the
 * next build.
 */
extern FlashMeta flash_initial_meta(Relation index);

/* The recall that a search of this index must reach, given its option and flash.recall. */
extern double flash_index_recall(Relation index);

#endif /* FLASH_STORAGE_OPTIONS_H */
