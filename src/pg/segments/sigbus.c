/*
 * sigbus.c
 *	  Handles SIGBUS by putting anonymous memory in the place of the mapped file.
 *
 * The code that was interrupted runs on until it next asks about damage.  It can take zeros for any
 * row, signature or directory.  But its arrays are sized by the header and the cells, so those are
 * restored from copies.  Each page is replaced in one step, because other threads may be reading.
 *
 * The handler runs on the thread that was reading.  The guards change only while no thread is, so
 * they need no lock.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/ilist.h"
#include "port/atomics.h"
#include "utils/memutils.h"

#include "pg/segments/sigbus.h"

struct FlashGuard
{
	dlist_node node;
	char *memory;
	size_t size;
	bool has_faulted;

	/* These are zero until the segment is known. */
	FlashVerifier *verifier;
	FlashSegmentHeader header;
	size_t cells_offset;
	size_t cells_size;
	char *cells;
};

static dlist_head guards = DLIST_STATIC_INIT(guards);
static struct sigaction previous_action;
static size_t page_size; /* 0 until the handler is installed */

/* These two replace the pages from one offset up to another. */
static bool
map_zeros(const FlashGuard *guard, size_t start, size_t end)
{
	return start >= end || mmap(guard->memory + start, end - start, PROT_READ,
								MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool
map_copies(const FlashGuard *guard, size_t start, size_t end)
{
	size_t size = end - start;
	char *pages;

	if (size == 0)
		return true;
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return false;

	if (start == 0)
		memcpy(pages, &guard->header, sizeof(guard->header));
	if (start <= guard->cells_offset && guard->cells_offset < end)
		memcpy(pages + (guard->cells_offset - start), guard->cells, guard->cells_size);
	return mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, guard->memory + start) !=
		   MAP_FAILED;
}

static bool
replace_file(FlashGuard *guard)
{
	size_t cells_start = TYPEALIGN_DOWN(page_size, guard->cells_offset);
	size_t cells_end = TYPEALIGN(page_size, guard->cells_offset + guard->cells_size);
	size_t header_end = Min(page_size, cells_start);

	/* Any other thread faults again and again, until the first one has finished. */
	if (__atomic_exchange_n(&guard->has_faulted, true, __ATOMIC_SEQ_CST))
		return true;
	if (guard->verifier != NULL)
		flash_mark_damaged(guard->verifier);

	return map_copies(guard, 0, header_end) && map_copies(guard, cells_start, cells_end) &&
		   map_zeros(guard, header_end, cells_start) && map_zeros(guard, cells_end, guard->size);
}

static FlashGuard *
find_guard(const void *address)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &guards)
	{
		FlashGuard *guard = dlist_container(FlashGuard, node, iterator.cur);

		if ((uintptr_t) address - (uintptr_t) guard->memory < guard->size)
			return guard;
	}
	return NULL;
}

static void
take_previous_action(int number, siginfo_t *info, void *context)
{
	if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN)
	{
		/* The signal is blocked until this handler returns. */
		sigaction(number, &previous_action, NULL);
		(void) raise(number);
	}
	else if (previous_action.sa_flags & SA_SIGINFO)
		previous_action.sa_sigaction(number, info, context);
	else
		previous_action.sa_handler(number);
}

static void
handle_sigbus(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	FlashGuard *guard = info->si_code == BUS_ADRERR ? find_guard(info->si_addr) : NULL;

	if (guard == NULL || !replace_file(guard))
		take_previous_action(number, info, context);
	errno = saved_errno;
}

/* No other handler may run meanwhile, because one that jumps out would leave the job half done. */
static void
install_handler(void)
{
	struct sigaction action = {.sa_sigaction = handle_sigbus, .sa_flags = SA_SIGINFO};

	sigfillset(&action.sa_mask);
	if (sigaction(SIGBUS, &action, &previous_action) != 0)
		elog(ERROR, "could not install a handler for SIGBUS: %m");
	page_size = (size_t) sysconf(_SC_PAGESIZE);
}

FlashGuard *
flash_guard_begin(void *memory, size_t size)
{
	FlashGuard *guard;

	if (page_size == 0)
		install_handler();
	guard = MemoryContextAlloc(TopMemoryContext, sizeof(FlashGuard));
	*guard = (FlashGuard){.memory = memory, .size = size};
	dlist_push_head(&guards, &guard->node);
	pg_compiler_barrier();
	return guard;
}

void
flash_guard_segment(FlashGuard *guard, const FlashSegment *segment)
{
	size_t size = segment->layout.centroids - segment->layout.cells;

	guard->cells = memcpy(MemoryContextAlloc(TopMemoryContext, size), segment->cells, size);
	guard->header = *segment->header;
	flash_watch_for_truncation(segment);
	pg_compiler_barrier();

	guard->cells_offset = segment->layout.cells;
	guard->cells_size = size;
	guard->verifier = segment->verifier;
	if (guard->has_faulted)
		flash_mark_damaged(guard->verifier);
}

void
flash_guard_end(FlashGuard *guard)
{
	dlist_delete(&guard->node);
	if (guard->cells != NULL)
		pfree(guard->cells);
	pfree(guard);
}
