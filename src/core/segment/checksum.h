/*
 * checksum.h
 *	  The checksums of a stored segment, and their verification.
 *
 * Every FLASH_CHECKSUM_BLOCK bytes have a checksum of their own, so a reader can verify just what
 * it is about to use.  The first search after a restart then reads little more than any other.
 * A checksum also depends on the block's position and on the segment's seed, so a block of another
 * file, or from another place, does not pass.
 */
#ifndef FLASH_SEGMENT_CHECKSUM_H
#define FLASH_SEGMENT_CHECKSUM_H

#include "core/segment/segment.h"

/* What one process knows about the checksums of one segment.  The host allocates it, zeroed. */
struct FlashVerifier
{
	bool is_complete; /* every block has been verified, perhaps by another process */
	bool is_damaged;
	uint32_t *verified; /* a bit for each block; flash_verifier_size() bytes, unless is_complete */

	/* See flash_watch_for_truncation().  The pointer is NULL before that. */
	const volatile uint32_t *last_checksum;
	uint32_t last_value;
};

extern size_t flash_verifier_size(const FlashSegment *segment);

/*
 * Computes the checksums of the blocks that overlap the bytes from 'start' up to 'end', which are
 * offsets in the segment.  A builder must do this for all bytes before 'layout.checksums'.
 */
extern void flash_checksum_range(const FlashSegment *segment, size_t start, size_t end,
								 int threads);

/* Use flash_verify() instead. */
extern bool flash_verify_range(const FlashSegment *segment, const void *start, size_t size);

/* Prefetches the block of an address, and its checksum, if that has yet to be verified. */
extern void flash_prefetch_unverified(const FlashSegment *segment, const void *address);

/* Verifies the parts that every search reads: the header, mean, cells, radii and pack. */
extern bool flash_verify_head(const FlashSegment *segment);

/* Verifies every block, in sequence.  This checks for interrupts. */
extern bool flash_verify_segment(const FlashSegment *segment, int threads);

/*
 * A truncated file reads as zeros up to the end of its last page, with no fault.  After this call,
 * flash_is_damaged() notices that, because it reads the very end of the segment.
 */
extern void flash_watch_for_truncation(const FlashSegment *segment);

/*
 * Whether these bytes of a segment may be used.  If not, the caller must skip them, and the segment
 * counts as damaged from then on.  This may run on a thread.
 */
static inline bool
flash_verify(const FlashSegment *segment, const void *start, size_t size)
{
	return segment->verifier == NULL || segment->verifier->is_complete ||
		   flash_verify_range(segment, start, size);
}

/* The row itself must have been verified. */
static inline bool
flash_verify_features(const FlashSegment *segment, size_t row)
{
	const FlashFeatures *features;

	if (segment->verifier == NULL || segment->verifier->is_complete)
		return true;
	features = flash_segment_features(segment, row);
	return flash_verify_range(segment, features, sizeof(FlashFeatures)) &&
		   flash_verify_range(segment, features, flash_features_size(features));
}

/* Covers all that flash_segment_hash() leads to. */
static inline bool
flash_verify_row(const FlashSegment *segment, size_t row)
{
	return flash_verify(segment, flash_segment_row(segment, row), segment->layout.row_size) &&
		   (!flash_has_only_features(segment->header) || flash_verify_features(segment, row));
}

/* Makes every later verification fail.  This may run on a thread, or in a signal handler. */
static inline void
flash_mark_damaged(FlashVerifier *verifier)
{
	__atomic_store_n(&verifier->is_damaged, true, __ATOMIC_SEQ_CST);
	__atomic_store_n(&verifier->is_complete, false, __ATOMIC_SEQ_CST);
}

/* If this is false, all that has been verified and read before the call was right. */
static inline bool
flash_is_damaged(const FlashSegment *segment)
{
	FlashVerifier *verifier = segment->verifier;

	if (verifier == NULL)
		return false;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (verifier->last_checksum != NULL && *verifier->last_checksum != verifier->last_value)
		flash_mark_damaged(verifier);
	return __atomic_load_n(&verifier->is_damaged, __ATOMIC_RELAXED);
}

#endif /* FLASH_SEGMENT_CHECKSUM_H */
