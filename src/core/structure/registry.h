/*
 * registry.h
 *	  Finds the search structure of a segment, or of a request.
 */
#ifndef FLASH_STRUCTURE_REGISTRY_H
#define FLASH_STRUCTURE_REGISTRY_H

#include "core/structure/structure.h"

/* Chooses the structure of a new segment, and sizes it in the header. */
extern void flash_plan_structure(const FlashSegmentOptions *options, FlashSegmentHeader *header);

extern const FlashStructure *flash_structure(const FlashSegmentHeader *header);

/* The structure that never gives up on a segment: its inverted lists, or else a flat scan. */
extern const FlashStructure *flash_fallback_structure(const FlashSegmentHeader *header);

/* A request with probes is one for the segment's own structure. */
static inline const FlashStructure *
flash_request_structure(const FlashRequest *request)
{
	return request->probes > 0 ? flash_structure(request->segment->header)
							   : flash_fallback_structure(request->segment->header);
}

static inline void
flash_answer(const FlashRequest *request, const FlashResources *resources, FlashAnswer *answer)
{
	flash_request_structure(request)->answer(request, resources, answer);
}

/* The CPU's time for a request, as the bytes that a scan reads in the same time. */
static inline size_t
flash_request_size(const FlashRequest *request)
{
	return flash_request_structure(request)->cost(request);
}

#endif /* FLASH_STRUCTURE_REGISTRY_H */
