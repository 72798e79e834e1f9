/*
 * opencl.h
 *	  The version of OpenCL that the service is written for.
 */
#ifndef FLASH_RUNTIME_OPENCL_H
#define FLASH_RUNTIME_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>

#endif /* FLASH_RUNTIME_OPENCL_H */
