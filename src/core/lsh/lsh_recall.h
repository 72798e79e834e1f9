/*
 * lsh_recall.h
 *	  The chance that the LSH tables have missed a row.
 */
#ifndef FLASH_LSH_LSH_RECALL_H
#define FLASH_LSH_LSH_RECALL_H

#include "core/lsh/tables.h"
#include "core/util/topk.h"

/* A query's probes of all tables.  Both arrays go table by table. */
typedef struct FlashProbing
{
	uint32_t probes; /* in each table */
	bool masks;		 /* whether probes mask hashes instead of flipping them */
	uint32_t *keys;
	float *retention; /* the share of its rows that each probe's reservoir has kept */
	size_t gathered;  /* the rows in those reservoirs, at most */
} FlashProbing;

/* The arrays come from flash_alloc(). */
extern void flash_probing_init(FlashProbing *probing, const FlashSegment *segment,
							   const FlashTableKeys *query, uint32_t probes);
extern void flash_probing_free(FlashProbing *probing);

/* Lowers the retention, to allow for large groups of near-duplicates among the rows found. */
extern void flash_probing_allow_for_duplicates(FlashProbing *probing, const FlashSegment *segment,
											   const FlashTopK *found);

/*
 * The chance that a row is gathered fewer than 'cut' times, given the chance that it differs from
 * the query in each hash.  It is no greater for a row whose chances are smaller.
 */
extern double flash_miss_chance(const FlashTables *tables, const FlashProbing *probing,
								const float *flips, uint32_t cut);

/* The least that flash_miss_chance() could be with so many probes, without reading the tables. */
extern double flash_least_miss_chance(const FlashTables *tables, uint32_t probes,
									  const float *flips);

#endif /* FLASH_LSH_LSH_RECALL_H */
