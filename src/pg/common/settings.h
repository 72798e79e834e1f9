/*
 * settings.h
 *	  The configuration parameters.
 */
#ifndef FLASH_COMMON_SETTINGS_H
#define FLASH_COMMON_SETTINGS_H

#include "core/structure/request.h"

#define FLASH_DEFAULT_RECALL 0.95
#define FLASH_MIN_RECALL 0.1
#define FLASH_MAX_WORKERS 64

typedef enum FlashDeviceSetting
{
	FLASH_DEVICE_AUTO,
	FLASH_DEVICE_CPU,
	FLASH_DEVICE_GPU,
	FLASH_DEVICE_OPENCL
} FlashDeviceSetting;

extern int flash_device_setting; /* a FlashDeviceSetting */
extern int flash_device_memory;	 /* in kilobytes; -1 leaves the choice to the service */
extern int flash_device_timeout; /* in milliseconds */
extern char *flash_device_program;
extern char *flash_device_name;		  /* without white space around it */
extern uint32 flash_device_name_hash; /* never 0 */
extern int flash_probes;
extern int flash_selection;		 /* a FlashSelection */
extern int flash_max_image_size; /* in megabytes; -1 for no limit */
extern int flash_max_workers;

static inline bool
flash_device_is_required(void)
{
	return flash_device_setting == FLASH_DEVICE_GPU || flash_device_setting == FLASH_DEVICE_OPENCL;
}

extern void flash_define_settings(void);

/* Returns flash.recall if it is set, else the index's option if that is not 0, else the default. */
extern double flash_recall_in_force(double index_recall);

/* The number of threads that a statement may use, given flash.threads and flash.max_threads. */
extern int flash_threads(void);

/* The same, but unless flash.threads is set, up to so many processors are left to others. */
extern int flash_threads_leaving(int spare);

#endif /* FLASH_COMMON_SETTINGS_H */
