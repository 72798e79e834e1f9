/*
 * compat.h
 *	  The differences between PostgreSQL 15 and 18, written in the terms of the newest.
 */
#ifndef FLASH_COMPAT_H
#define FLASH_COMPAT_H

#include "access/tableam.h"
#include "miscadmin.h"
#include "nodes/pathnodes.h"
#include "optimizer/cost.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000
#error "flash needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif

#if PG_VERSION_NUM >= 160000
#define flash_guc_malloc(size) guc_malloc(LOG, (size))
#else
#define flash_guc_malloc(size) malloc(size)
#endif

/* Finds or creates a small piece of shared memory, without shared_preload_libraries. */
static inline void *
flash_attach_shared(const char *name, size_t size, void (*initialise)(void *))
{
	bool found;
	void *memory;

#if PG_VERSION_NUM >= 170000
	memory = GetNamedDSMSegment(name, size, initialise, &found);
#else
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	memory = ShmemInitStruct(name, size, &found);
	if (!found)
		initialise(memory);
	LWLockRelease(AddinShmemInitLock);
#endif
	return memory;
}

#endif /* FLASH_COMPAT_H */
