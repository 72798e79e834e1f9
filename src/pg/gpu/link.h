/*
 * link.h
 *	  A backend's connections to the service, and the handling of their failures.
 *
 * Under "gpu" and "opencl" every failure here is an error.  So NULL and false are returned only
 * under "auto", where they mean that the CPU must do the work.  Unless it says otherwise, no
 * function here may be called under "cpu".  A typical use is:
 *
 *		FlashLink *link = flash_link_await();
 *
 *		return link != NULL && flash_link_succeeded(link, flash_remote_hash(link, batch));
 */
#ifndef FLASH_GPU_LINK_H
#define FLASH_GPU_LINK_H

#include "device/client/remote.h"

/* Whether flash.device is "auto".  May be called under any setting. */
extern bool flash_link_is_optional(void);

/* Returns the backend's link for short calls.  Starts the service if need be, and waits for it. */
extern FlashLink *flash_link_await(void);

/*
 * Under "auto", returns that link if a GPU is ready.  If not, starts the service without waiting.
 */
extern FlashLink *flash_link_try(void);

/* The number of the service's run (see service.h) that those two last connected to. */
extern uint32 flash_link_run(void);

/*
 * Another link to that run, for a call that takes long or that goes on while the backend does other
 * work.  It has no timeout, and is closed with the current memory context at the latest.
 */
extern FlashLink *flash_link_open(void);
extern void flash_link_close(FlashLink *link);

/* Handles a call's status.  A failure closes a broken link, and any from flash_link_open(). */
extern bool flash_link_succeeded(FlashLink *link, FlashStatus status);

/*
 * A link of its own, under any flash.device.  It starts no service, and its calls wait only a few
 * seconds.  If it cannot connect, its socket is -1.  It is closed as flash_link_open()'s is.
 */
extern FlashLink *flash_link_open_quietly(void);

/* One call on such a link.  A failure has no effect but on the reply's status and cause. */
extern FlashReply flash_link_inquire(FlashMessageType type,
									 const struct iovec body[FLASH_BODY_PARTS],
									 const struct iovec result[2]);

#endif /* FLASH_GPU_LINK_H */
