/*
 * probe.h
 *	  Chooses the Voronoi cells that one query scans: those that may hold a neighbour.
 */
#ifndef FLASH_VORONOI_PROBE_H
#define FLASH_VORONOI_PROBE_H

#include "core/structure/top_search.h"

extern const FlashTopMethod flash_voronoi_method;

#endif /* FLASH_VORONOI_PROBE_H */
