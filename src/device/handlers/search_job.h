/*
 * search_job.h
 *	  Turns a search that has been validated into a job for the kernels.
 */
#ifndef FLASH_HANDLERS_SEARCH_JOB_H
#define FLASH_HANDLERS_SEARCH_JOB_H

#include "device/protocol/search_args.h"
#include "device/server/resident.h"

typedef struct FlashPendingSearch
{
	FlashConnection *connection; /* NULL once the client has left or been refused */
	const FlashResident *resident;
	FlashJob job;
	FlashKernel kernel;	  /* that of its full pass or its selection, which implies the others */
	size_t read_sizes[2]; /* the bytes that each pass reads */
	size_t listed;		  /* the most rows that its list of candidates can hold */
	FlashOutcome outcome;
} FlashPendingSearch;

/* The bytes of each shared buffer that a submission's searches need. */
typedef struct FlashBufferSizes
{
	size_t input; /* after the jobs */
	size_t scratch;
	size_t output;
} FlashBufferSizes;

/* Fills in a search that has its connection and its segment, and adds what it needs to 'sizes'. */
extern void flash_plan_job(FlashPendingSearch *search, FlashBufferSizes *sizes);

/* Gives jobs that share their launches their work-groups in those. */
extern void flash_plan_launches(FlashPendingSearch *searches, size_t count,
								const FlashDeviceInfo *device);

/* Writes the nth job of the input, and what it points to, which comes after 'jobs_size' bytes. */
extern void flash_write_job(const FlashPendingSearch *search, char *input, size_t n,
							size_t jobs_size);

#endif /* FLASH_HANDLERS_SEARCH_JOB_H */
