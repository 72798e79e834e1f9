/*
 * top.h
 *	  Decides how many of a sketch's listed keys are known to be its heaviest.
 *
 * The list can lack a heavy key: one that was light in each of several merged sketches, or that
 * leads only because others were subtracted.  It can also have a key whose estimate comes only from
 * collisions.  The matrix reveals both cases.  Subtract the listed keys' estimates from their
 * counters, and call what is left the residuals.
 *
 * An unlisted key leaves its count in the residual of every counter that it shares with no listed
 * key.  So no such key is heavier than the greatest residual, unless it collides with a listed key
 * in every row.  At most width / 3 keys are treated as listed, which keeps that chance below the
 * sketch's own e^-depth.  But a list that has room for more keys, and leaves no residual above
 * zero, is taken to be complete however narrow the sketch is.
 *
 * A key is confirmed if its estimate exceeds the noise, and if one of its counters still does
 * without the other listed keys.  The noise is the greater of the greatest residual and the
 * sketch's error bound for the sum of the residuals.
 */
#ifndef FLASH_SKETCH_TOP_H
#define FLASH_SKETCH_TOP_H

#include "core/sketch/summary.h"

typedef struct FlashTop
{
	uint32_t count; /* of the list's first keys, which are confirmed */
	int64_t rest;	/* no other key has a greater count; 0 if there is no other key */
} FlashTop;

/* The sketch must be flushed and settled. */
extern FlashTop flash_summary_top(const FlashSummary *summary);

#endif /* FLASH_SKETCH_TOP_H */
