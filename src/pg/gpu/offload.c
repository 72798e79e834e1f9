/*
 * offload.c
 *	  Finds the link and the uploaded segment that some work needs, or counts a fallback.
 */
#include "postgres.h"

#include "pg/common/settings.h"
#include "pg/gpu/offload.h"
#include "pg/gpu/service.h"
#include "pg/gpu/usage.h"

/* Under "auto", a segment whose full scan reads fewer bytes is not uploaded. */
#define MIN_SCAN_SIZE ((size_t) 512 << 10)

#define NOT_UPLOADED "the segment is being uploaded, or the device has no room for it"

bool
flash_may_use_device(void)
{
	return flash_device_is_required() || (flash_link_is_optional() && !flash_gpu_is_absent());
}

FlashLink *
flash_choose_link(FlashKernel kernel, FlashBenefit benefit)
{
	FlashLink *link;

	if (flash_device_is_required())
		return flash_link_await();
	if (!flash_link_is_optional() || benefit == FLASH_NOT_WORTH_SENDING)
		return NULL;

	link = benefit == FLASH_WORTH_WAITING && !flash_service_is_avoided() ? flash_link_await()
																		 : flash_link_try();
	if (link == NULL)
		flash_fall_back(kernel, flash_why_no_gpu());
	return link;
}

bool
flash_device_succeeded(FlashKernel kernel, FlashLink *link, FlashStatus status)
{
	return flash_link_succeeded(link, status) || flash_fall_back(kernel, link->reply.cause);
}

FlashLink *
flash_open_own_link(FlashKernel kernel)
{
	FlashLink *link = flash_link_open();

	if (link == NULL)
		flash_fall_back(kernel, flash_why_no_gpu());
	return link;
}

bool
flash_is_worth_uploading(const FlashSegment *segment)
{
	return !flash_link_is_optional() || flash_segment_scan_size(segment) >= MIN_SCAN_SIZE;
}

FlashLink *
flash_await_link_for(const FlashSegment *segment)
{
	if (!flash_may_use_device() || !flash_is_worth_uploading(segment))
		return NULL;
	return flash_link_await();
}

bool
flash_is_uploaded(const FlashSegment *segment, FlashPurpose purpose, FlashChunking *chunking)
{
	FlashLink *link = flash_segment_scan_size(segment) >= MIN_SCAN_SIZE ? flash_link_try() : NULL;

	return link != NULL && flash_upload_try(link, segment, purpose, chunking);
}

bool
flash_is_ready(FlashKernel kernel, const FlashSegment *segment, FlashPurpose purpose,
			   FlashChunking *chunking)
{
	if (flash_segment_scan_size(segment) < MIN_SCAN_SIZE)
		return false;
	return flash_is_uploaded(segment, purpose, chunking) ||
		   flash_fall_back(kernel, flash_link_try() != NULL ? NOT_UPLOADED : flash_why_no_gpu());
}
