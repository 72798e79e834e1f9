/*
 * draft.c
 *	  Allocates and maps the space of a draft.
 *
 * The space is allocated before it is mapped, because a write to a mapping raises SIGBUS if the
 * disk is full.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "storage/fd.h"

#include "core/build/fault_in.h"
#include "core/util/host.h"
#include "pg/segments/draft.h"

/*
 * The most that is allocated between checks for interrupts.  If the file system cannot reserve
 * space, posix_fallocate() writes it, which is slow.
 */
#define MAX_ALLOCATION ((size_t) 64 << 20)

FlashDraftOutcome
flash_grow_draft(FlashDraft *draft, size_t size)
{
	size_t mapped;
	void *memory;

	if (size > Min(draft->recheck_size, draft->room.bytes))
	{
		draft->room = flash_image_room(&draft->id, size - draft->allocated);
		draft->room.bytes += draft->allocated;
		draft->recheck_size = draft->allocated + MAX_ALLOCATION;
	}
	if (size > draft->room.bytes)
		return draft->room.limit == FLASH_LIMIT_TEMPORARY ? FLASH_DRAFT_OVER_TEMP_FILE_LIMIT
														  : FLASH_DRAFT_OUT_OF_ROOM;

	/* Linux can cache a file in huge pages, if each lies within the file when first written. */
	if (size > FLASH_HUGE_PAGE_SIZE)
		size = Min(flash_round_up(size, FLASH_HUGE_PAGE_SIZE), draft->room.bytes);
	while (draft->allocated < size)
	{
		size_t more = Min(size - draft->allocated, MAX_ALLOCATION);

		flash_check_interrupts();
		errno = posix_fallocate(draft->descriptor, (off_t) draft->allocated, (off_t) more);
		if (errno == 0)
			draft->allocated += more;
		else if (errno != EINTR)
			return FLASH_DRAFT_FAILED;
	}
	if (size <= draft->mapped)
		return FLASH_DRAFT_SUCCEEDED;

	mapped = Max(size, 2 * draft->mapped);
	memory = draft->mapped > 0
				 ? mremap(draft->memory, draft->mapped, mapped, MREMAP_MAYMOVE)
				 : mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_SHARED, draft->descriptor, 0);
	if (memory == MAP_FAILED)
		return FLASH_DRAFT_FAILED;
	draft->memory = memory;
	draft->mapped = mapped;
	draft->cache.descriptor = draft->descriptor;
	draft->cache.memory = memory;

	/* Searches access the file at random.  Later mappings inherit the huge pages made here. */
	(void) madvise(memory, mapped, MADV_HUGEPAGE);
	return FLASH_DRAFT_SUCCEEDED;
}

void
flash_close_draft(FlashDraft *draft)
{
	if (draft->mapped > 0)
		munmap(draft->memory, draft->mapped);
	CloseTransientFile(draft->descriptor);
	unlink(draft->file.path);
}
