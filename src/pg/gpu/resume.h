/*
 * resume.h
 *	  Has the images that were on the device uploaded again, without waiting for a query.
 *
 * The supervisor lists the images that the service has loaded and not evicted, and stores that list
 * in a file.  It offers the service every segment of those images once in each run, so they return
 * after a restart, and a segment that a compaction has made follows the ones that it replaced. Such
 * an upload takes only free room.
 *
 * The list is advisory.  A backend searches only segments that it trusts, so a wrong entry costs at
 * most some device memory.  All of this follows flash.device in the server's configuration: it does
 * nothing under "cpu", and needs a GPU unless that is "opencl".
 */
#ifndef FLASH_GPU_RESUME_H
#define FLASH_GPU_RESUME_H

/*
 * Starts the service if images were on the device when it last ran.  Needs shared memory but no
 * database connection, and does not wait.  May be called at any time.
 */
extern void flash_device_resume(void);

/* Whether there are such images.  Also gives whether the service must have a GPU. */
extern bool flash_should_resume(bool *gpu_only);

/* The supervisor's list, for one run.  It lives in the memory context that was current then. */
typedef struct FlashResumption FlashResumption;

extern FlashResumption *flash_resumption_begin(void);

/* These add and remove the image that a segment file belongs to. */
extern void flash_resumption_add(FlashResumption *resumption, const char *path, Oid owner);
extern void flash_resumption_remove(FlashResumption *resumption, const char *path);

/* Offers new segments, and forgets dropped images.  To be called about once a second. */
extern void flash_resumption_advance(FlashResumption *resumption);

#endif /* FLASH_GPU_RESUME_H */
