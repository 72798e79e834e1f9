/*
 * build.h
 *	  The stages that build an index: hash and fill.
 *
 * Each replies to a valid message of its type, unless the context has an error.
 */
#ifndef FLASH_HANDLERS_BUILD_H
#define FLASH_HANDLERS_BUILD_H

#include "device/server/resident.h"

extern void flash_serve_hash(FlashResidents *residents, FlashConnection *connection);
extern void flash_serve_fill(FlashResidents *residents, FlashConnection *connection);

#endif /* FLASH_HANDLERS_BUILD_H */
