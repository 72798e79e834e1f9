/*
 * sketch.h
 *	  The service's side of a sketch's adds: the functions of a FlashMessageKind.
 */
#ifndef FLASH_DEVICE_SKETCH_H
#define FLASH_DEVICE_SKETCH_H

#include "device/resident.h"
#include "device/wire_sketch.h"

extern const char *flash_check_sketch(const void *body, size_t size);
extern void flash_serve_sketch(FlashResidents *residents, FlashConnection *connection);

#endif /* FLASH_DEVICE_SKETCH_H */
