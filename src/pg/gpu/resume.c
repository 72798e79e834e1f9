/*
 * resume.c
 *	  Starts the service for the images that were on the device.
 */
#include "postgres.h"

#include <unistd.h>

#include "pg/common/settings.h"
#include "pg/common/shared.h"
#include "pg/gpu/resume.h"
#include "pg/gpu/service.h"

void
flash_device_resume(void)
{
	if (flash_device_setting != FLASH_DEVICE_CPU &&
		access(psprintf("%s/device_images", flash_directory()), F_OK) == 0)
		flash_request_run(flash_device_setting != FLASH_DEVICE_OPENCL);
}
