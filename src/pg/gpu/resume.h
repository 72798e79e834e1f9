/*
 * resume.h
 *	  Has the images that were on the device uploaded again, without waiting for a query.
 */
#ifndef FLASH_GPU_RESUME_H
#define FLASH_GPU_RESUME_H

/*
 * Starts the service if images were on the device when it last ran, unless flash.device is "cpu".
 * Needs shared memory but no database connection, and does not wait.  May be called at any time.
 */
extern void flash_device_resume(void);

#endif /* FLASH_GPU_RESUME_H */
