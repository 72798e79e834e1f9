/*
 * sample.h
 *	  The rows that a dense segment's mean, centroids and calibration are learned from.
 *
 * Each round of k-means wants random rows of its own, and reading those where they lie would take a
 * pass over the segment for each round.  So one pass copies them all, round after round, to the
 * place of the signatures, which are not written yet.  From a few million rows on, that has room
 * for every round.  With fewer, further passes replace the copies that have been used, since rounds
 * that reuse rows make worse cells.  With fewer still, the rounds that draw more than there is room
 * for read the rows where they lie.  A small segment is its own sample.
 *
 * The sample depends only on the rows.  It is valid until they are moved or signed.
 */
#ifndef FLASH_IVF_SAMPLE_H
#define FLASH_IVF_SAMPLE_H

#include "core/structure/builder.h"

/* The rounds of k-means are numbered from 1. */
#define FLASH_ROUNDS 6

/* Rows that no round trains on, to measure the result with. */
#define FLASH_HELD_OUT 0
#define FLASH_HELD_OUT_ROWS 4096

typedef struct FlashSample
{
	const FlashSegment *segment;
	FlashSegment view;	 /* the segment, but with the sample's rows */
	bool is_copy;		 /* if not, those are the segment's own */
	uint32_t rounds;	 /* the number whose copies there is room for */
	uint32_t round_rows; /* the most that a round may draw */
} FlashSample;

extern FlashSample flash_sample(const FlashSegment *segment);

/* The same sample if a round can draw so many rows from it, or else the segment's own rows. */
extern FlashSample flash_sample_for_rounds(const FlashSample *sample, uint32_t wanted);

/* Copies those of a window's rows that the first rounds draw.  May run on a thread. */
extern void flash_copy_to_sample(const FlashSample *sample, FlashWindow window);

/* Is called before each round in turn, and copies its rows if that has not been done. */
extern void flash_renew_sample(const FlashSample *sample, uint32_t round, int threads);

/* The number of rows that a round draws to learn so many centroids. */
extern uint32_t flash_round_rows(const FlashSegmentHeader *header, uint32_t centroids);

/*
 * Draws a stratified random sample of up to 'wanted' rows for a round or for FLASH_HELD_OUT, and
 * returns its size.  The numbers are those of the view's rows, in ascending order.
 */
extern uint32_t flash_draw_sample(const FlashSample *sample, uint32_t round, uint32_t wanted,
								  uint32_t *rows);

#endif /* FLASH_IVF_SAMPLE_H */
