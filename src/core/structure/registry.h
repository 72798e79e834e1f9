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

/* The structure that a segment has beside that one, or NULL. */
extern const FlashStructure *flash_secondary_structure(const FlashSegmentHeader *header);

/* The form in which a query searches a segment: that for features, if lists cost less. */
extern const FlashQuery *flash_segment_query(const FlashSegment *segment, const FlashQuery *query,
											 size_t cost);

/* The structure that never gives up on a query in this form: inverted lists, or a flat scan. */
extern const FlashStructure *flash_fallback_structure(const FlashQuery *query);

/* The structure with which such a query begins. */
static inline const FlashStructure *
flash_first_structure(const FlashSegment *segment, const FlashQuery *query)
{
	return flash_is_list_shape(&query->shape) ? flash_fallback_structure(query)
											  : flash_structure(segment->header);
}

/* A request with probes is one for the segment's own structure. */
static inline const FlashStructure *
flash_request_structure(const FlashRequest *request)
{
	return request->probes > 0 ? flash_structure(request->segment->header)
							   : flash_fallback_structure(request->query);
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
