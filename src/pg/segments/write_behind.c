/*
 * write_behind.c
 *	  Follows a build through the rows and the blocks of a segment file.
 *
 * A page that is written while it still changes is written twice, so all sizes are in huge pages.
 */
#include "postgres.h"

#include <fcntl.h>

#include "core/build/fault_in.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "pg/segments/write_behind.h"

/* The most that is submitted between checks for interrupts.  That waits if the disk is busy. */
#define WRITE_SIZE (8 * FLASH_HUGE_PAGE_SIZE)

typedef struct Extent
{
	size_t start;
	size_t end;
} Extent;

/* The whole huge pages within so many bytes of a part.  If there are none, it is empty. */
static Extent
whole_pages(const FlashLayout *layout, size_t part, size_t size)
{
	size_t start = Min(flash_round_up(part, FLASH_HUGE_PAGE_SIZE), layout->checksums);

	return (Extent){start, Max(start, flash_huge_page_start(part + size))};
}

static Extent
row_pages(const FlashLayout *layout, size_t rows)
{
	return whole_pages(layout, layout->rows, rows * layout->row_size);
}

static Extent
block_pages(const FlashLayout *layout, size_t rows)
{
	return whole_pages(layout, layout->blocks, rows / FLASH_BLOCK_ROWS * layout->block_size);
}

/* Unlike pg_flush_data(), this leaves errors to the fsync, which need not panic for this file. */
void
flash_start_writing(int descriptor, size_t start, size_t end)
{
#ifdef HAVE_SYNC_FILE_RANGE
	for (; start < end; start += WRITE_SIZE)
	{
		flash_check_interrupts();
		(void) sync_file_range(descriptor, (off_t) start, (off_t) Min(end - start, WRITE_SIZE),
							   SYNC_FILE_RANGE_WRITE);
	}
#endif
}

static void
write_bytes(const FlashWriteBehind *writer, size_t start, size_t end)
{
	flash_checksum_range(writer->segment, start, end, writer->threads);
	if (writer->will_sync)
		flash_start_writing(writer->descriptor, start, end);
}

void
flash_write_finished_rows(FlashWriteBehind *writer, uint32 rows)
{
	const FlashLayout *layout = &writer->segment->layout;

	write_bytes(writer, row_pages(layout, writer->rows).end, row_pages(layout, rows).end);
	write_bytes(writer, block_pages(layout, writer->rows).end, block_pages(layout, rows).end);
	writer->rows = rows;
}

void
flash_write_remainder(FlashWriteBehind *writer)
{
	const FlashLayout *layout = &writer->segment->layout;
	Extent rows = row_pages(layout, writer->rows);
	Extent blocks = block_pages(layout, writer->rows);

	write_bytes(writer, 0, rows.start);
	write_bytes(writer, rows.end, blocks.start);
	write_bytes(writer, blocks.end, layout->checksums);
}
