/*
 * serve.h
 *	  The service's loop.
 */
#ifndef FLASH_SERVER_SERVE_H
#define FLASH_SERVER_SERVE_H

#include "device/runtime/context.h"

/* Listens on a Unix socket.  Returns, having printed why, only if it cannot go on. */
extern void flash_serve(FlashContext *context, const char *path);

#endif /* FLASH_SERVER_SERVE_H */
