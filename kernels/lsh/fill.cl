/*
 * fill.cl
 *	  The fill stage: each reservoir takes the first of its offers, in the order of the queue.
 *
 * Each reservoir gets a list, in no order, of the places that its offers have in the queue.  An
 * offer's position in the reservoir is then the number of lesser places in that list.
 *
 * The four kernels run in turn, in one dimension.  The output is the reservoirs, which start as
 * zeros, followed by the entries.  The scratch space has the current end of each list, followed by
 * the lists.
 */

#define FILL_PARAMETERS                                                                            \
	__global const uint *offers, __global FlashReservoir *reservoirs, __global uint *ends,         \
		FlashTables tables, uint rows, ulong order

static uint
queue_bits(uint rows)
{
	return 32 - clz(rows | 1);
}

static uint
queue_row(uint place, uint bits, ulong order)
{
	uint mask = (1U << bits) - 1;
	uint shift = (bits + 1) / 2;
	uint x = (place + (uint) order) * 0x9e3779b1U & mask;

	x = ((x ^ x >> shift) + (uint) (order >> 32)) * 0x85ebca6bU & mask;
	x = ((x ^ x >> shift) + (uint) (order >> 16)) * 0xc2b2ae35U & mask;
	return x ^ x >> shift;
}

/* Counts the offers to each reservoir.  A work-item takes one offer at a time. */
KERNEL(FLASH_WORK_GROUP_SIZE)
fill_count(FILL_PARAMETERS)
{
	FOR_LAUNCH (i, rows * tables.insert_probes)
	{
		if (offers[i] != FLASH_NO_RESERVOIR)
			atomic_inc(&reservoirs[offers[i]].offered);
	}
}

/*
 * Sets where each reservoir and each list starts, by prefix sums of min(offered, reservoir_size)
 * and of offered.  There is one work-group, and each work-item takes a range of reservoirs.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
fill_place(FILL_PARAMETERS)
{
	__local uint2 totals[FLASH_WORK_GROUP_SIZE];
	uint share = (tables.reservoirs + FLASH_WORK_GROUP_SIZE - 1) / FLASH_WORK_GROUP_SIZE;
	uint first = get_local_id(0) * share;
	uint end = min(first + share, tables.reservoirs);
	uint2 sum = 0; /* of the rows that are kept, and of all that are offered */

	for (uint i = first; i < end; i++)
		sum += (uint2) (min(reservoirs[i].offered, tables.reservoir_size), reservoirs[i].offered);
	totals[get_local_id(0)] = sum;
	barrier(CLK_LOCAL_MEM_FENCE);

	sum = 0;
	for (uint item = 0; item < get_local_id(0); item++)
		sum += totals[item];
	for (uint i = first; i < end; i++)
	{
		reservoirs[i].start = sum.x;
		ends[i] = sum.y;
		sum += (uint2) (min(reservoirs[i].offered, tables.reservoir_size), reservoirs[i].offered);
	}
}

/* Writes the lists.  A work-item takes one place of the queue at a time. */
KERNEL(FLASH_WORK_GROUP_SIZE)
fill_line_up(FILL_PARAMETERS)
{
	__global uint *lists = ends + tables.reservoirs;
	uint bits = queue_bits(rows);

	FOR_LAUNCH (place, 1U << bits)
	{
		uint row = queue_row(place, bits, order);

		for (uint i = 0; i < tables.insert_probes && row < rows; i++)
		{
			uint offer = offers[row * tables.insert_probes + i];

			if (offer != FLASH_NO_RESERVOIR)
				lists[atomic_inc(&ends[offer])] = place;
		}
	}
}

/* Counting stops once the reservoir is full, which keeps a long list from taking quadratic time. */
static uint
position_in_list(__global const uint *list, uint length, uint place, uint full)
{
	uint position = 0;

	for (uint i = 0; i < length && position < full; i++)
		position += list[i] < place;
	return position;
}

/* Writes the entries.  A work-item takes one place of the queue at a time. */
KERNEL(FLASH_WORK_GROUP_SIZE)
fill_take(FILL_PARAMETERS)
{
	__global const uint *lists = ends + tables.reservoirs;
	__global uint *entries = (__global uint *) (reservoirs + tables.reservoirs);
	uint bits = queue_bits(rows);

	FOR_LAUNCH (place, 1U << bits)
	{
		uint row = queue_row(place, bits, order);

		for (uint i = 0; i < tables.insert_probes && row < rows; i++)
		{
			uint offer = offers[row * tables.insert_probes + i];
			FlashReservoir reservoir;
			uint position;

			if (offer == FLASH_NO_RESERVOIR)
				continue;
			reservoir = reservoirs[offer];
			position = position_in_list(lists + ends[offer] - reservoir.offered, reservoir.offered,
										place, tables.reservoir_size);
			if (position < tables.reservoir_size)
				entries[reservoir.start + position] = row;
		}
	}
}
