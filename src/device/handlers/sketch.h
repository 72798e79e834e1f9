/*
 * sketch.h
 *	  The service's side of a sketch's adds: the functions of a FlashMessageKind.
 */
#ifndef FLASH_HANDLERS_SKETCH_H
#define FLASH_HANDLERS_SKETCH_H

#include "device/protocol/wire_sketch.h"
#include "device/server/resident.h"

extern const char *flash_check_sketch(const void *body, size_t size);
extern void flash_serve_sketch(FlashResidents *residents, FlashConnection *connection);

#endif /* FLASH_HANDLERS_SKETCH_H */
