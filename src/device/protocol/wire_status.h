/*
 * wire_status.h
 *	  The messages that ask the service about itself and its device.
 */
#ifndef FLASH_PROTOCOL_WIRE_STATUS_H
#define FLASH_PROTOCOL_WIRE_STATUS_H

#include "device/protocol/wire.h"

/* The reply is a FlashDeviceStatus, and a FlashUsage for each kernel and direction of transfer. */
typedef struct FlashStatusMessage
{
	char prefix[FLASH_NAME_SIZE]; /* of the names of the segments that are asked about */
	uint32_t resets;			  /* whether the usage starts again from zero afterwards */
} FlashStatusMessage;

static_assert(sizeof(FlashStatusMessage) == 196, "FlashStatusMessage is sent");

typedef struct FlashDeviceStatus
{
	char name[FLASH_NAME_SIZE];

	/* Of the segments with that prefix.  A complete one counts its directories too. */
	uint64_t resident_bytes;

	/* The segments and chunks that are being uploaded, and the complete chunks of each sort. */
	uint32_t uploads;
	uint32_t signature_chunks;
	uint32_t code_chunks;
	uint32_t padding;
} FlashDeviceStatus;

static_assert(sizeof(FlashDeviceStatus) == 216, "FlashDeviceStatus is sent");

#define FLASH_USAGE_NAME_SIZE 32
#define FLASH_MAX_USAGES 128

/*
 * The counts of one kernel or transfer.  Bytes are 0 for a kernel whose reads depend on the data.
 */
typedef struct FlashUsage
{
	char name[FLASH_USAGE_NAME_SIZE];
	uint64_t calls;
	uint64_t bytes;

	/* The calls that were timed, their bytes, and their nanoseconds on the device. */
	uint64_t timed_calls;
	uint64_t timed_bytes;
	uint64_t time;
} FlashUsage;

static_assert(sizeof(FlashUsage) == 72, "FlashUsage is sent");

#define FLASH_MAX_TRIAL_SIZE ((uint64_t) 64 << 20)

/* Has a buffer allocated, and a pattern sent to it and back.  The reply is a FlashTrialResult. */
typedef struct FlashTrialMessage
{
	uint64_t size;
} FlashTrialMessage;

static_assert(sizeof(FlashTrialMessage) == 8, "FlashTrialMessage is sent");

/* Times are in microseconds. */
typedef struct FlashTrialResult
{
	int64_t allocation_time;
	int64_t upload_time;
	int64_t download_time;
	uint64_t wrong_words;
} FlashTrialResult;

static_assert(sizeof(FlashTrialResult) == 32, "FlashTrialResult is sent");

#endif /* FLASH_PROTOCOL_WIRE_STATUS_H */
