/*
 * offload.h
 *	  What all kinds of work share on their way to the device: the link, the upload, the fallback.
 */
#ifndef FLASH_GPU_OFFLOAD_H
#define FLASH_GPU_OFFLOAD_H

#include "pg/gpu/upload.h"

/* How much a GPU is expected to help with some work.  This matters only under "auto". */
typedef enum FlashBenefit
{
	FLASH_NOT_WORTH_SENDING,
	FLASH_WORTH_SENDING, /* if the service is running already */
	FLASH_WORTH_WAITING	 /* even if the service has to start first */
} FlashBenefit;

/* Whether flash.device allows a device, and there may be one. */
extern bool flash_may_use_device(void);

/* Returns the link to send some work on, or NULL if the CPU is to do it. */
extern FlashLink *flash_choose_link(FlashKernel kernel, FlashBenefit benefit);

/* Opens a link of its own for a long request.  Returns NULL if the CPU is to take over. */
extern FlashLink *flash_open_own_link(FlashKernel kernel);

/* Whether the segment's searches may go to a device, under a flash.device other than "cpu". */
extern bool flash_is_worth_uploading(const FlashSegment *segment);

/* Waits for the service, if the segment's searches would go there.  Returns NULL if not. */
extern FlashLink *flash_await_link_for(const FlashSegment *segment);

/* As flash_link_succeeded(), but also counts a failure as a fallback. */
extern bool flash_device_succeeded(FlashKernel kernel, FlashLink *link, FlashStatus status);

/* Returns whether the segment is on the GPU.  If not, starts the service or the upload. */
extern bool flash_is_uploaded(const FlashSegment *segment, FlashPurpose purpose,
							  FlashChunking *chunking);

/* The same, but counts a fallback if a large enough segment is not there. */
extern bool flash_is_ready(FlashKernel kernel, const FlashSegment *segment, FlashPurpose purpose,
						   FlashChunking *chunking);

#endif /* FLASH_GPU_OFFLOAD_H */
