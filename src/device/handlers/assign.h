/*
 * assign.h
 *	  The service's side of the assign stage: the functions of a FlashMessageKind.
 */
#ifndef FLASH_HANDLERS_ASSIGN_H
#define FLASH_HANDLERS_ASSIGN_H

#include "device/server/resident.h"

extern const char *flash_check_assign(const void *body, size_t size);
extern void flash_serve_assign(FlashResidents *residents, FlashConnection *connection);

#endif /* FLASH_HANDLERS_ASSIGN_H */
