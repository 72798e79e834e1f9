/*
 * partition_build.h
 *	  Builds a segment's partition, in the steps of a FlashBuilder.
 */
#ifndef FLASH_LSH_PARTITION_BUILD_H
#define FLASH_LSH_PARTITION_BUILD_H

#include "core/structure/builder.h"

typedef struct FlashPartitionBuilder FlashPartitionBuilder;

/* Counts rows by class.  All must have been counted before the other steps. */
extern void flash_partition_survey(const FlashSegment *segment, FlashWindow window);

/* These take 4 bytes for each row, and as many again on each thread. */
extern FlashPartitionBuilder *flash_partition_start(const FlashSegment *segment,
													const FlashResources *resources);
extern void flash_partition_add(FlashPartitionBuilder *builder, FlashWindow window);
extern void flash_partition_finish(FlashPartitionBuilder *builder);

#endif /* FLASH_LSH_PARTITION_BUILD_H */
