/*
 * kinds.c
 *	  The table of the messages' kinds.
 */
#include "device/server/kinds.h"

#include "device/handlers/search.h"
#include "device/handlers/assign.h"
#include "device/handlers/build.h"
#include "device/handlers/join.h"
#include "device/handlers/sketch.h"
#include "device/handlers/status.h"
#include "device/handlers/walk.h"
#include "device/server/validate.h"
#include "device/protocol/wire_walk.h"

/* Requests for answers have no function here, for they are served many at a time. */
const FlashMessageKind flash_message_kinds[FLASH_MESSAGE_TYPES] = {
	[FLASH_MESSAGE_LOAD] = {sizeof(FlashLoadMessage), flash_check_name, flash_residents_load},
	[FLASH_MESSAGE_SEARCH] = {sizeof(FlashSearchMessage), flash_check_search},
	[FLASH_MESSAGE_HASH] = {sizeof(FlashHashMessage), flash_check_hash, flash_serve_hash},
	[FLASH_MESSAGE_FILL] = {sizeof(FlashFillMessage), flash_check_fill, flash_serve_fill},
	[FLASH_MESSAGE_JOIN] = {sizeof(FlashJoinMessage), flash_check_name,
							.advance = flash_join_advance, sizeof(FlashJoinTask)},
	[FLASH_MESSAGE_WALK] = {sizeof(FlashWalkMessage), flash_check_walk,
							.advance = flash_walking_advance, sizeof(FlashWalking)},
	[FLASH_MESSAGE_ASSIGN] = {sizeof(FlashAssignMessage), flash_check_assign, flash_serve_assign},
	[FLASH_MESSAGE_READ] = {sizeof(FlashReadMessage), flash_check_read, flash_serve_read},
	[FLASH_MESSAGE_STATUS] = {sizeof(FlashStatusMessage), flash_check_status, flash_serve_status},
	[FLASH_MESSAGE_TRIAL] = {sizeof(FlashTrialMessage), flash_check_trial, flash_serve_trial},
	[FLASH_MESSAGE_SKETCH] = {sizeof(FlashSketchMessage), flash_check_sketch, flash_serve_sketch},
};

const char *
flash_validate_message(const FlashMessage *message, const void *body)
{
	const FlashMessageKind *kind;

	if (message->type == 0 || message->type >= FLASH_MESSAGE_TYPES)
		return "its type is unknown";
	kind = &flash_message_kinds[message->type];
	return message->size < kind->size ? FLASH_WRONG_SIZE : kind->check(body, message->size);
}
