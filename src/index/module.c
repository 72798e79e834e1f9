/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "fmgr.h"

#include "index/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	flash_define_settings();
}
