/*
 * derive.c
 *	  Runs the passes over a segment's rows, which build what every segment has, and show the rows
 *	  to the builders of its search structures.
 */
#include "core/build/derive.h"

#include <string.h>

#include "core/build/arrange.h"
#include "core/build/distribute.h"
#include "core/build/fault_in.h"
#include "core/build/filter_columns.h"
#include "core/build/hash_rows.h"
#include "core/build/sign.h"
#include "core/build/tid_map_build.h"
#include "core/ivf/kmeans.h"
#include "core/segment/extreme_rows.h"
#include "core/structure/registry.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* A multiple of FLASH_BLOCK_ROWS, so that no two tasks or windows share a block. */
#define ROWS_PER_TASK 256
#define ROWS_PER_CHECK ((uint32_t) 1 << 20)

/* However small the windows are, one pass distributes the rows among this many. */
#define MIN_STREAMS 16

typedef struct Extremes
{
	float min_norm;
	float max_norm;
	float max_error;
} Extremes;

/* One search structure that is being built. */
typedef struct Building
{
	const FlashBuilder *builder;
	void *state;
} Building;

typedef struct Derivation
{
	FlashSegment *segment;
	const FlashResources *resources;
	const FlashObserver *observer;
	Building buildings[2]; /* the segment's own structure, unless it is flat, and a secondary one */
	int building_count;
	const Building *sorter; /* the one that sorts the rows, or NULL */
	uint32_t window_rows;
	FlashWindow window; /* the one that a pass has reached */

	FlashSample sample;
	Extremes *extremes; /* one for each thread */
	uint32_t *places;	/* each row's group, and then its final place; NULL if no row moves */
	uint32_t extreme_rows;
} Derivation;

FlashSegmentHeader
flash_plan_segment(const FlashSegmentOptions *options, uint32_t rows, FlashFeatureTotals features)
{
	FlashSegmentHeader header = {
		.magic = FLASH_SEGMENT_MAGIC,
		.rows = rows,
		.shape = options->shape,
		.cells = flash_family(&options->shape)->has_signatures ? 1 : 0,
		.columns = options->columns,
		.features = features,
	};

	flash_plan_structure(options, &header);
	return header;
}

static void
run_pass(Derivation *derivation, FlashPass pass, void (*visit)(Derivation *derivation))
{
	FlashWindow all = {0, derivation->segment->header->rows};

	flash_begin_pass(derivation->observer, pass);
	for (size_t n = 0; n < flash_count_parts(all, derivation->window_rows); n++)
	{
		derivation->window = flash_nth_part(all, derivation->window_rows, n);
		visit(derivation);
		flash_leave_rows(derivation->observer, pass, derivation->window);
	}
}

static void
run_tasks(Derivation *derivation, FlashTaskFunction run)
{
	flash_parallel_for(run, derivation, flash_count_parts(derivation->window, ROWS_PER_TASK),
					   derivation->resources->threads);
}

static bool
has_tid_map(const Derivation *derivation)
{
	return derivation->segment->header->directories.has_tid_map;
}

static void
widen(Extremes *extremes, Extremes other)
{
	extremes->min_norm = FLASH_MIN(extremes->min_norm, other.min_norm);
	extremes->max_norm = FLASH_MAX(extremes->max_norm, other.max_norm);
	extremes->max_error = FLASH_MAX(extremes->max_error, other.max_error);
}

static void
survey_rows(void *argument, size_t task, int thread)
{
	const Derivation *derivation = argument;
	FlashWindow part = flash_nth_part(derivation->window, ROWS_PER_TASK, task);
	Extremes extremes = derivation->extremes[thread];
	bool has_errors = !flash_has_only_features(derivation->segment->header);

	for (uint32_t row = part.first; row < flash_window_end(part); row++)
	{
		const FlashHash *hash = flash_row_hash(flash_segment_row(derivation->segment, row));

		widen(&extremes, (Extremes){hash->norm, hash->norm, has_errors ? hash->error : 0});
	}
	derivation->extremes[thread] = extremes;
	flash_copy_to_sample(&derivation->sample, part);
}

static void
survey_window(Derivation *derivation)
{
	const FlashSegmentHeader *header = derivation->segment->header;

	if (flash_has_features(header) && !flash_has_only_features(header))
		flash_hash_rows(derivation->segment, derivation->window, derivation->resources);
	run_tasks(derivation, survey_rows);
	for (int i = 0; i < derivation->building_count; i++)
		if (derivation->buildings[i].builder->survey != NULL)
			derivation->buildings[i].builder->survey(derivation->segment, derivation->window);
	if (has_tid_map(derivation))
		flash_count_tids(derivation->segment, derivation->window, derivation->resources->threads);
}

/*
 * Puts all rows in the first cell, with their mean as its centroid.  Any point would do, but the
 * nearer it is to the rows, the more the signs of their residuals tell.
 */
static void
start_one_cell(FlashSegment *segment, const FlashSample *sample)
{
	flash_learn_mean(sample, segment->mean);
	memcpy(flash_cell_centroid(segment, 0), segment->mean, segment->pack.width * sizeof(float));
	segment->cells[segment->header->cells].first_row = segment->header->rows;
}

static void
survey(Derivation *derivation)
{
	FlashSegment *segment = derivation->segment;
	int threads = derivation->resources->threads;
	Extremes all = {.min_norm = INFINITY};

	derivation->sample = flash_sample(segment);
	derivation->extremes = flash_alloc(threads * sizeof(Extremes));
	for (int thread = 0; thread < threads; thread++)
		derivation->extremes[thread] = all;
	run_pass(derivation, FLASH_PASS_SURVEY, survey_window);
	for (int thread = 0; thread < threads; thread++)
		widen(&all, derivation->extremes[thread]);
	flash_free(derivation->extremes);

	segment->header->min_norm = all.min_norm;
	segment->header->max_norm = all.max_norm;
	segment->header->max_error = all.max_error;
	if (flash_has_signatures(segment))
		start_one_cell(segment, &derivation->sample);
}

static void
assign_window(Derivation *derivation)
{
	FlashWindow window = derivation->window;

	derivation->sorter->builder->assign(derivation->sorter->state, window,
										derivation->places + window.first);
	if (has_tid_map(derivation))
		flash_enter_tids(derivation->segment, window, derivation->resources->threads);
}

/* Turns the rows' groups into their places, which keep their order within a group. */
static void
place_rows(FlashSegment *segment, const FlashBuilder *builder, uint32_t *places)
{
	uint32_t rows = segment->header->rows;
	uint32_t groups = builder->groups > 0 ? builder->groups : segment->header->cells;
	uint32_t *next = memset(flash_alloc(groups * sizeof(uint32_t)), 0, groups * sizeof(uint32_t));

	for (uint32_t row = 0; row < rows; row++)
		next[places[row]]++;
	for (uint32_t group = 0, first = 0; group < groups; group++)
	{
		uint32_t count = next[group];

		if (builder->groups == 0)
			segment->cells[group].first_row = first;
		next[group] = first;
		first += count;
	}
	for (uint32_t row = 0; row < rows; row++)
	{
		if (row % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		places[row] = next[places[row]]++;
	}
	flash_free(next);
}

/* Leaves each row in the window of its final place. */
static void
sort_into_windows(Derivation *derivation)
{
	FlashSegment *segment = derivation->segment;
	int threads = derivation->resources->threads;
	size_t streams = flash_window_size(segment, derivation->resources) / FLASH_HUGE_PAGE_SIZE;
	FlashDistributionLimits limits = {
		derivation->window_rows, FLASH_MIN(FLASH_MAX(streams, MIN_STREAMS), UINT32_MAX), threads};

	derivation->places = flash_alloc(segment->header->rows * sizeof(uint32_t));
	run_pass(derivation, FLASH_PASS_ASSIGN, assign_window);
	place_rows(segment, derivation->sorter->builder, derivation->places);
	if (has_tid_map(derivation))
		flash_finish_tid_map(segment, derivation->places, threads);

	flash_distribute_rows(segment, derivation->places, limits, derivation->observer);
}

static void
finish_rows(void *argument, size_t task, int thread)
{
	const Derivation *derivation = argument;
	FlashWindow part = flash_nth_part(derivation->window, ROWS_PER_TASK, task);

	flash_sign_rows(derivation->segment, part);
	flash_copy_filter_keys(derivation->segment, part);
}

static void
finish_window(Derivation *derivation)
{
	FlashSegment *segment = derivation->segment;
	FlashWindow window = derivation->window;
	int threads = derivation->resources->threads;

	if (derivation->places != NULL)
		flash_arrange_rows(segment, window, derivation->places, threads);
	else if (has_tid_map(derivation))
		flash_enter_tids(segment, window, threads);
	run_tasks(derivation, finish_rows);
	derivation->extreme_rows = flash_list_extreme_rows(
		segment, window.first, flash_window_end(window), derivation->extreme_rows);
	for (int i = 0; i < derivation->building_count; i++)
		derivation->buildings[i].builder->add(derivation->buildings[i].state, window);
}

static void
enlist_builder(Derivation *derivation, const FlashStructure *structure)
{
	Building *building = &derivation->buildings[derivation->building_count];

	if (structure == NULL || structure->builder == NULL)
		return;
	building->builder = structure->builder;
	derivation->building_count++;
	if (building->builder->assign != NULL)
		derivation->sorter = building;
}

void
flash_segment_derive_observed(FlashSegment *segment, const FlashResources *resources,
							  const FlashObserver *observer)
{
	size_t window_rows = flash_window_rows(segment, resources);
	Derivation derivation = {segment, resources, observer,
							 .window_rows = flash_round_up(window_rows, ROWS_PER_TASK)};
	Building *buildings = derivation.buildings;

	enlist_builder(&derivation, flash_structure(segment->header));
	enlist_builder(&derivation, flash_secondary_structure(segment->header));

	survey(&derivation);
	for (int i = 0; i < derivation.building_count; i++)
		buildings[i].state = buildings[i].builder->start(segment, resources);
	if (derivation.sorter != NULL)
		sort_into_windows(&derivation);
	run_pass(&derivation, FLASH_PASS_FINISH, finish_window);

	if (derivation.places != NULL)
		flash_free(derivation.places);
	else if (has_tid_map(&derivation))
		flash_finish_tid_map(segment, NULL, resources->threads);
	for (int i = 0; i < derivation.building_count; i++)
		buildings[i].builder->finish(buildings[i].state);
	flash_order_filter_keys(segment);
}

void
flash_segment_derive(FlashSegment *segment, const FlashResources *resources)
{
	flash_segment_derive_observed(segment, resources, NULL);
}
