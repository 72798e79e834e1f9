/*
 * idle_device.h
 *	  The service on a thread of this process, with a device whose kernels do nothing.
 *
 * So a fuzzer sees the service's code at work, and a sanitizer sees every transfer.
 */
#ifndef FLASH_TEST_IDLE_DEVICE_H
#define FLASH_TEST_IDLE_DEVICE_H

/* Returns once it can be connected to.  If the service ever ends, the process aborts. */
extern void idle_device_serve(const char *socket);

#endif /* FLASH_TEST_IDLE_DEVICE_H */
