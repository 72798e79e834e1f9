/*
 * link.h
 *	  A backend's connections to the service, and what flash.device makes of their failures.
 *
 * Under "gpu" and "opencl" every failure here is an error, so NULL and false are returned only
 * under "auto", where they leave the work to the CPU.  Nothing here may be called under "cpu".  A
 * stage is
 *
 *		FlashLink *link = flash_link_await();
 *
 *		return link != NULL && flash_link_succeeded(link, flash_remote_hash(link, batch));
 */
#ifndef FLASH_GPU_LINK_H
#define FLASH_GPU_LINK_H

#include "device/client/remote.h"

/* Whether flash.device is "auto". */
extern bool flash_link_is_optional(void);

/* The backend's link, for calls that take a moment.  Starts the service if need be, and waits. */
extern FlashLink *flash_link_await(void);

/* The same under "auto", if a GPU serves now.  Otherwise has the service start, and does not wait.
 */
extern FlashLink *flash_link_try(void);

/* The number of the run that those two last reached. */
extern uint32 flash_link_run(void);

/*
 * Another link to that run, for a call that takes long or that goes on while the backend does other
 * work.  It has no timeout, and is closed with the current memory context at the latest.
 */
extern FlashLink *flash_link_open(void);
extern void flash_link_close(FlashLink *link);

/* Judges a call.  A failure closes a link that is of no more use, and any of flash_link_open(). */
extern bool flash_link_succeeded(FlashLink *link, FlashStatus status);

/*
 * One call on a link of its own, under any flash.device.  It starts no service and waits only a few
 * seconds.  A failure has no effect but on the reply's status and cause.
 */
extern FlashReply flash_link_inquire(FlashMessageType type,
									 const struct iovec body[FLASH_BODY_PARTS],
									 const struct iovec result[2]);

#endif /* FLASH_GPU_LINK_H */
