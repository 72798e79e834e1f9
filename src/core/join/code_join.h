/*
 * code_join.h
 *	  The steps of a join by codes, for a caller that works on its candidates.
 */
#ifndef FLASH_JOIN_CODE_JOIN_H
#define FLASH_JOIN_CODE_JOIN_H

#include "core/join/join_method.h"
#include "core/join/tiling.h"

typedef struct FlashCodeJoin
{
	FlashPendingJoin pending;
	FlashJoin join;
	const FlashResources *resources;
	FlashTiling tiling;
	FlashJoinAccuracy accuracy;
	bool is_matched; /* whether flash_band_join() has done the work */
	void *ticket;	 /* if a device is at work */
	bool on_device;	 /* whether one has done the work */
	size_t *starts;	 /* of each query's candidates in the tiling, and one for the end */
} FlashCodeJoin;

/* The number of queries that fit in 'memory', if each of their candidates takes so many bytes. */
extern uint32_t flash_code_join_size(const FlashSegment *segment, uint32_t wanted,
									 size_t candidate_size, size_t memory);

/* Prepares the queries.  The FlashJoin is copied. */
extern FlashCodeJoin *flash_code_join_open(const FlashJoin *join, const FlashResources *resources);

/* Either of these may then take the join, in this order.  They return whether they did. */
extern bool flash_code_join_try_bands(FlashCodeJoin *code_join);
extern bool flash_code_join_try_device(FlashCodeJoin *code_join);

/* Gets the candidates from the device or else from the CPU, and sets 'starts'. */
extern void flash_code_join_wait(FlashCodeJoin *code_join);

extern void flash_code_join_close(FlashCodeJoin *code_join);

/* As much of a FlashQuery as the conversions between keys and distances need. */
static inline FlashQuery
flash_code_join_query(const FlashCodeJoin *code_join, size_t number)
{
	return (FlashQuery){.terms = code_join->tiling.queries[number].terms,
						.hash = (FlashHash *) code_join->tiling.hashes[number],
						.rounding = code_join->join.rounding};
}

/* Whether a query may have further candidates within its limit. */
static inline bool
flash_code_join_is_cut(const FlashCodeJoin *code_join, size_t number)
{
	const FlashTiling *tiling = &code_join->tiling;

	return tiling->counts[number] == tiling->params.wanted &&
		   tiling->counts[number] < tiling->segment->header->rows;
}

#endif /* FLASH_JOIN_CODE_JOIN_H */
