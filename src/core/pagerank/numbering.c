/*
 * numbering.c
 *	  Finds the distinct ids with a hash table that all threads fill, and sorts them.
 *
 * The number of ids is not known in advance.  When the table is half full, the tasks stop.  It is
 * then enlarged, and the unfinished tasks are run again.
 */
#include "core/pagerank/numbering.h"

#include <stdatomic.h>

#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"
#include "core/util/sort.h"

/* Marks a free entry.  An id with this value stays out of the table, and gets the number 0. */
#define VACANT INT64_MIN

/* The entries of this many ids are prefetched together. */
#define PREFETCH_IDS 64

#define TASK_ENTRIES ((size_t) 1 << 16)
#define GROWTH 4

struct FlashNumbered
{
	_Atomic int64_t id;
	uint32_t number;
};

typedef struct Collector
{
	FlashNumbering numbering;
	const FlashEdges *edges;
	bool with_targets;
	bool *is_done; /* for each chunk */
	FlashNumbered *old_table;
	atomic_bool has_vacant_id;
	_Alignas(FLASH_CACHE_LINE) atomic_size_t count; /* of the ids in the table */
} Collector;

static inline size_t
first_place(const FlashNumbering *numbering, int64_t id)
{
	return flash_mix64((uint64_t) id) & numbering->mask;
}

/* The id's entry, or the free one where it would go. */
static inline FlashNumbered *
find(const FlashNumbering *numbering, int64_t id, size_t place)
{
	for (;; place = (place + 1) & numbering->mask)
	{
		int64_t found = atomic_load_explicit(&numbering->table[place].id, memory_order_relaxed);

		if (found == id || found == VACANT)
			return &numbering->table[place];
	}
}

/* Returns whether the id is new. */
static inline bool
insert(const FlashNumbering *numbering, int64_t id, size_t place)
{
	for (;;)
	{
		FlashNumbered *entry = find(numbering, id, place);
		int64_t vacant = VACANT;

		if (entry->id == id)
			return false;
		if (atomic_compare_exchange_strong(&entry->id, &vacant, id))
			return true;
	}
}

static inline void
prefetch_places(const FlashNumbering *numbering, const int64_t *ids, size_t count, size_t *places)
{
	for (size_t i = 0; i < count; i++)
	{
		places[i] = first_place(numbering, ids[i]);
		__builtin_prefetch(&numbering->table[places[i]]);
	}
}

static bool
is_half_full(const Collector *collector)
{
	return collector->count > collector->numbering.mask / 2;
}

/* Returns false if it stopped because the table is half full. */
static bool
insert_all(Collector *collector, const int64_t *ids, size_t count)
{
	const FlashNumbering numbering = collector->numbering;

	for (size_t first = 0; first < count; first += PREFETCH_IDS)
	{
		size_t run = FLASH_MIN(count - first, PREFETCH_IDS);
		size_t places[PREFETCH_IDS];
		size_t added = 0;

		if (is_half_full(collector))
			return false;
		prefetch_places(&numbering, ids + first, run, places);
		for (size_t i = 0; i < run; i++)
		{
			if (ids[first + i] == VACANT)
				collector->has_vacant_id = true;
			else
				added += insert(&numbering, ids[first + i], places[i]);
		}
		if (added > 0)
			collector->count += added;
	}
	return true;
}

static void
insert_chunk(void *argument, size_t task, int thread)
{
	Collector *collector = argument;
	const FlashEdgeChunk *chunk = &collector->edges->chunks[task];
	size_t count = flash_chunk_edges(collector->edges, task);

	if (!collector->is_done[task])
		collector->is_done[task] =
			insert_all(collector, chunk->sources, count) &&
			(!collector->with_targets || insert_all(collector, chunk->targets, count));
}

static void
clear_entries(void *argument, size_t task, int thread)
{
	FlashNumbered *entries = ((FlashNumbering *) argument)->table + task * TASK_ENTRIES;

	for (size_t i = 0; i < TASK_ENTRIES; i++)
	{
		atomic_init(&entries[i].id, VACANT);
		entries[i].number = FLASH_NO_NUMBER;
	}
}

static void
make_table(FlashNumbering *numbering, size_t size, int threads)
{
	numbering->table = flash_alloc(size * sizeof(FlashNumbered));
	numbering->mask = size - 1;
	flash_parallel_for(clear_entries, numbering, size / TASK_ENTRIES, threads);
}

static void
move_entries(void *argument, size_t task, int thread)
{
	const Collector *collector = argument;
	const FlashNumbered *entries = collector->old_table + task * TASK_ENTRIES;

	for (size_t i = 0; i < TASK_ENTRIES; i++)
		if (entries[i].id != VACANT)
			insert(&collector->numbering, entries[i].id,
				   first_place(&collector->numbering, entries[i].id));
}

static void
enlarge(Collector *collector, int threads)
{
	size_t size = collector->numbering.mask + 1;

	collector->old_table = collector->numbering.table;
	make_table(&collector->numbering, size * GROWTH, threads);
	flash_parallel_for(move_entries, collector, size / TASK_ENTRIES, threads);
	flash_free(collector->old_table);
}

static void
list_ids(Collector *collector)
{
	FlashNumbering *numbering = &collector->numbering;

	/* To avoid a branch, free entries are written too and then overwritten, so add a place. */
	numbering->ids =
		flash_alloc((collector->count + collector->has_vacant_id + 1) * sizeof(int64_t));
	numbering->ids[0] = VACANT;
	numbering->count = collector->has_vacant_id;
	for (size_t place = 0; place <= numbering->mask; place++)
	{
		int64_t id = numbering->table[place].id;

		if (place % TASK_ENTRIES == 0)
			flash_check_interrupts();
		numbering->ids[numbering->count] = id;
		numbering->count += id != VACANT;
	}
	flash_sort(numbering->ids, numbering->count);
}

static void
enter_numbers(void *argument, size_t task, int thread)
{
	const FlashNumbering *numbering = argument;
	size_t end = FLASH_MIN((task + 1) * TASK_ENTRIES, numbering->count);

	for (size_t number = task * TASK_ENTRIES; number < end; number++)
	{
		int64_t id = numbering->ids[number];

		if (id != VACANT)
			find(numbering, id, first_place(numbering, id))->number = (uint32_t) number;
	}
}

FlashNumbering
flash_number(const FlashEdges *edges, bool with_targets, int threads)
{
	size_t chunks = flash_edge_chunks(edges);
	Collector collector = {.edges = edges, .with_targets = with_targets};
	size_t size = TASK_ENTRIES;

	collector.is_done = flash_alloc(chunks * sizeof(bool));
	for (size_t i = 0; i < chunks; i++)
		collector.is_done[i] = false;

	/* Each thread may add PREFETCH_IDS more ids to a table that is half full. */
	while (size < (size_t) threads * PREFETCH_IDS * 4)
		size *= 2;
	make_table(&collector.numbering, size, threads);
	for (;;)
	{
		flash_parallel_for(insert_chunk, &collector, chunks, threads);
		if (!is_half_full(&collector))
			break;
		enlarge(&collector, threads);
	}
	flash_free(collector.is_done);

	list_ids(&collector);
	flash_parallel_for(enter_numbers, &collector.numbering,
					   flash_divide_up(collector.numbering.count, TASK_ENTRIES), threads);
	return collector.numbering;
}

void
flash_look_up_numbers(const FlashNumbering *numbering, int64_t *ids, size_t count)
{
	uint32_t vacant_number = numbering->ids[0] == VACANT ? 0 : FLASH_NO_NUMBER;

	for (size_t first = 0; first < count; first += PREFETCH_IDS)
	{
		size_t run = FLASH_MIN(count - first, PREFETCH_IDS);
		int64_t *id = ids + first;
		size_t places[PREFETCH_IDS];

		prefetch_places(numbering, id, run, places);
		for (size_t i = 0; i < run; i++)
			id[i] = id[i] == VACANT ? vacant_number : find(numbering, id[i], places[i])->number;
	}
}
