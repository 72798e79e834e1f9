/*
 * build.h
 *	  The stages that build an index: hash and fill.
 *
 * Each replies to a valid message of its type, unless the context has an error.
 */
#ifndef FLASH_DEVICE_BUILD_H
#define FLASH_DEVICE_BUILD_H

#include "device/connection.h"
#include "device/context.h"

extern void flash_serve_hash(FlashContext *context, FlashConnection *connection);
extern void flash_serve_fill(FlashContext *context, FlashConnection *connection);

#endif /* FLASH_DEVICE_BUILD_H */
