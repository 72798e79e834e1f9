/*
 * service.h
 *	  A device service for one test program, which then works in a directory of its own.
 *
 * The service takes any OpenCL device, a GPU first.  With FLASH_TEST_DEVICE=gpu, a machine without
 * a GPU fails the test.
 */
#ifndef FLASH_TEST_SERVICE_H
#define FLASH_TEST_SERVICE_H

#include <stdio.h>

#include "device/client/remote.h"

#define SERVICE_SOCKET "socket"

/* What the service prints, after it is ready. */
extern FILE *service_output;

/* Runs ./flash_service with the command "serve" or "profile", until the test ends, or skips it. */
extern void service_start(const char *command);

/* A paused service does nothing.  When it resumes, it sees all waiting requests at once. */
extern void service_pause(void);
extern void service_resume(void);

/* Only moves to the directory, which is removed when the test ends. */
extern void service_enter_directory(void);

extern FlashLink service_connect(void);
extern FlashLink service_connect_as_another(void);

/* Waits until the segment is on the device, or is refused. */
extern FlashStatus service_load(FlashLink *link, const FlashSegment *segment, int64_t budget);

/* Assigns rows, and does joins of segments that are loaded.  A check fails if it cannot. */
extern const FlashDevice service_device;

#endif /* FLASH_TEST_SERVICE_H */
