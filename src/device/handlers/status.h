/*
 * status.h
 *	  The FlashMessageKinds of wire_status.h.
 */
#ifndef FLASH_HANDLERS_STATUS_H
#define FLASH_HANDLERS_STATUS_H

#include "device/server/resident.h"

extern const char *flash_check_status(const void *body, size_t size);
extern void flash_serve_status(FlashResidents *residents, FlashConnection *connection);

extern const char *flash_check_trial(const void *body, size_t size);
extern void flash_serve_trial(FlashResidents *residents, FlashConnection *connection);

#endif /* FLASH_HANDLERS_STATUS_H */
