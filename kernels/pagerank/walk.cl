/*
 * walk.cl
 *	  Random walks, and the selection of the most visited nodes.
 *
 * The steps of a walk are in core/pagerank/walk_step.h, which the CPU shares.  In every launch,
 * dimension 1 is the group of start nodes.  OpenCL 1.2 has no 64-bit atomics, so each count of
 * visits is kept as two 32-bit halves.
 */

#define WALK_PARAMETERS __global char *restrict work, FlashWalkJob job
#define THIS_GROUP (AT(FlashWalkGroup, work, sizeof(FlashWalkProgress)) + get_group_id(1))
#define THIS_HISTOGRAM (AT(uint, work, job.histograms_at) + get_group_id(1) * FLASH_BYTE_VALUES)
#define THESE_COUNTERS(at) (AT(uint, work, at) + (ulong) get_group_id(1) * job.terms.edges.rows)

/*
 * Atomic additions to one address are serialised, so a much visited node, a hub, would slow all
 * walkers.  Each work-group therefore has a small hash table of counts in local memory.  An entry
 * goes to the first node that needs it, which is most often a hub.
 */
#define HUB_BITS 11
#define HUBS (1U << HUB_BITS)
#define NO_HUB UINT_MAX

static void
add_visits(__global uint *low, __global uint *high, uint visits)
{
	if (atomic_add(low, visits) > UINT_MAX - visits)
		atomic_inc(high);
}

static bool
count_as_hub(volatile __local uint *hubs, __local uint *hub_visits, uint node)
{
	uint place = node * (uint) (FLASH_GOLDEN >> 32) >> (32 - HUB_BITS);
	uint hub = atomic_cmpxchg(&hubs[place], NO_HUB, node);

	if (hub != NO_HUB && hub != node)
		return false;
	atomic_inc(&hub_visits[place]);
	return true;
}

/*
 * In dimension 0, each work-item is a walker with an equal share of the group's walks.  It makes up
 * to 'budget' visits, adds 1 to the count of each node that it visits, and saves its state for the
 * next launch.  A node's rank is its count divided by the group's total.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
walk(WALK_PARAMETERS)
{
	__local uint hubs[HUBS];
	__local uint hub_visits[HUBS];
	__local uint all_visits;
	__global uint *lows = THESE_COUNTERS(job.lows_at);
	__global uint *highs = THESE_COUNTERS(job.highs_at);
	__global FlashWalker *saved = AT(FlashWalker, work, job.walkers_at) +
								  get_group_id(1) * get_global_size(0) + get_global_id(0);
	FlashWalkTerms terms = job.terms;
	FlashWalkGraph graph =
		flash_walk_graph(&terms, AT(uint, work, job.edges_at), AT(uint, work, job.starts_at),
						 AT(ulong, work, job.group_ids_at), job.first_group + get_group_id(1));
	FlashWalker walker;
	uint visits = 0;

	if (job.is_resumed)
		walker = *saved;
	else
		walker = flash_walker(&graph, terms.walks, get_global_id(0), get_global_size(0));
	FOR_GROUP (i, HUBS)
	{
		hubs[i] = NO_HUB;
		hub_visits[i] = 0;
	}
	if (get_local_id(0) == 0)
		all_visits = 0;
	barrier(CLK_LOCAL_MEM_FENCE);

	for (; visits < job.budget && walker.walk < walker.end; visits++)
	{
		__global const uint *slot;

		if (!count_as_hub(hubs, hub_visits, walker.node))
			add_visits(lows + walker.node, highs + walker.node, 1);
		if (flash_walker_leave(&walker, &graph, &slot))
			flash_walker_arrive(&walker, slot, graph.width);
	}
	*saved = walker;
	if (walker.walk < walker.end)
		atomic_or(&AT(FlashWalkProgress, work, 0)->unfinished, 1);
	atomic_add(&all_visits, visits);
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, HUBS)
	{
		if (hub_visits[i] > 0)
			add_visits(lows + hubs[i], highs + hubs[i], hub_visits[i]);
	}
	if (get_local_id(0) == 0)
		add_visits(&THIS_GROUP->total_low, &THIS_GROUP->total_high, all_visits);
}

/*
 * The first half of a step of the radix select.  In dimension 0, all work-items share the nodes.
 * Among the keys whose higher bytes equal the threshold's, histogram[v] becomes the number whose
 * byte 'job.byte' is v.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
walk_histogram(WALK_PARAMETERS)
{
	__local uint histogram[FLASH_BYTE_VALUES];
	__global const uint *lows = THESE_COUNTERS(job.lows_at);
	__global const uint *highs = THESE_COUNTERS(job.highs_at);
	FlashWalkGroup group = *THIS_GROUP;
	uint nodes = job.terms.edges.rows;
	bool is_tie = job.byte < FLASH_TIE_BYTES;
	uint shift = 8 * (is_tie ? job.byte : job.byte - FLASH_TIE_BYTES);
	ulong threshold = (is_tie ? group.threshold_after : group.threshold_visits) >> shift;

	FOR_GROUP (i, FLASH_BYTE_VALUES)
	{
		histogram[i] = 0;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_LAUNCH (node, nodes)
	{
		ulong visits = upsample(job.has_highs ? highs[node] : 0, lows[node]);
		ulong value = ((is_tie ? nodes - 1 - node : visits) >> shift) ^ threshold;

		/* Zeros are by far the most common, and their number is never needed. */
		if (visits > 0 && value > 0 && value < FLASH_BYTE_VALUES &&
			(!is_tie || visits == group.threshold_visits))
			atomic_inc(&histogram[value]);
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, FLASH_BYTE_VALUES)
	{
		if (histogram[i] > 0)
			atomic_add(THIS_HISTOGRAM + i, histogram[i]);
	}
}

/*
 * The second half, with one work-group for each group.  The work-items copy and clear the
 * histogram.  The first then sets the threshold's byte to the greatest v for which above +
 * histogram[v] + ... + histogram[255] >= top, or to 0 if there is none.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
walk_bar(WALK_PARAMETERS)
{
	__local uint histogram[FLASH_BYTE_VALUES];
	__global FlashWalkGroup *group = THIS_GROUP;

	FOR_GROUP (i, FLASH_BYTE_VALUES)
	{
		histogram[i] = THIS_HISTOGRAM[i];
		THIS_HISTOGRAM[i] = 0;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	if (get_local_id(0) == 0)
	{
		uint value = FLASH_BYTE_VALUES - 1;
		uint above = group->above;

		while (value > 0 && above + histogram[value] < job.top)
			above += histogram[value--];
		group->above = above;
		if (job.byte < FLASH_TIE_BYTES)
			group->threshold_after |= value << 8 * job.byte;
		else
			group->threshold_visits |= (ulong) value << 8 * (job.byte - FLASH_TIE_BYTES);
	}
}

/*
 * In dimension 0, all work-items share the nodes.  They list each visited node whose key is at
 * least the threshold, and reset all counts to zero for the next round.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
walk_collect(WALK_PARAMETERS)
{
	__global uint *lows = THESE_COUNTERS(job.lows_at);
	__global uint *highs = THESE_COUNTERS(job.highs_at);
	FlashWalkGroup group = *THIS_GROUP;
	__global FlashVisits *chosen = AT(FlashVisits, work, job.found_at);
	uint nodes = job.terms.edges.rows;

	FOR_LAUNCH (node, nodes)
	{
		ulong visits = upsample(job.has_highs ? highs[node] : 0, lows[node]);
		FlashVisits found = {visits, node, job.first_group + (uint) get_group_id(1)};

		if (visits == 0)
			continue;
		lows[node] = 0;
		if (job.has_highs)
			highs[node] = 0;
		if (visits > group.threshold_visits ||
			(visits == group.threshold_visits && nodes - 1 - node >= group.threshold_after))
			chosen[atomic_inc(&AT(FlashWalkProgress, work, 0)->found)] = found;
	}
}
