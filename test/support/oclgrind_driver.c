/*
 * oclgrind_driver.c
 *	  Preloaded into the service, makes Oclgrind's simulator a device that can run the kernels.
 */
#include <dlfcn.h>

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>

/* From the LLVM library that Oclgrind compiles with. */
extern void LLVMParseCommandLineOptions(int count, const char *const *options, const char *about);

/*
 * When LLVM inlines a function that returns a struct or has a restrict parameter, it leaves an
 * intrinsic that the simulator does not know.
 */
__attribute__((constructor)) static void
omit_noalias_intrinsics(void)
{
	const char *options[] = {"oclgrind", "-enable-noalias-to-md-conversion=false"};

	LLVMParseCommandLineOptions(2, options, NULL);
}

/* The simulator divides as its host does, but does not say so. */
cl_int
clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *used)
{
	__typeof__(clGetDeviceInfo) *real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
	cl_int error = real(device, name, size, value, used);

	if (name == CL_DEVICE_SINGLE_FP_CONFIG && error == CL_SUCCESS && value != NULL)
		*(cl_device_fp_config *) value |= CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
	return error;
}
