/*
 * kernel_walk.c
 *	  The device counts the same visits as the CPU, refuses unsound graphs, and shares its time.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/lsh/fill.h"
#include "device/protocol/wire_walk.h"
#include "support/service.h"
#include "support/unit.h"
#include "support/web.h"

#define ALL UINT32_MAX

static FlashWalks
walks_on(Web web, uint64_t walks, double reset, uint32_t top)
{
	FlashNumbering nodes;

	return web_walks(&web, walks, reset, top, 1, &nodes);
}

static void
check_walks(FlashLink *link, FlashWalks walks)
{
	uint64_t expected;

	flash_walk(&walks, 2);
	expected = web_digest(&walks);
	memset(walks.found, 0, walks.found_count * sizeof(FlashVisits));
	memset(walks.totals, 0, walks.groups * sizeof(uint64_t));

	CHECK_THAT(flash_remote_walk(link, &walks) == FLASH_DONE, "%s", link->reply.cause);
	CHECK_THAT(web_digest(&walks) == expected, "top %u of %u nodes for %u groups", walks.top,
			   walks.terms.edges.rows, walks.groups);
}

static void
check_word_refused(FlashLink *link, FlashWalks *walks, const uint32_t *word, uint32_t value)
{
	uint32_t old = *word;

	*(uint32_t *) word = value;
	CHECK_EQUAL(flash_remote_walk(link, walks), FLASH_INVALID);
	*(uint32_t *) word = old;
}

static void
check_refusals(FlashLink *link, bool has_weights)
{
	FlashWalks walks = walks_on(web_draw(50, 300, 4, has_weights), 10, 0.15, 5);
	const FlashWalkTerms *terms = &walks.terms;
	uint32_t nodes = terms->edges.rows;
	size_t last = has_weights ? 2 : 1;

	check_word_refused(link, &walks, &walks.edges[3], terms->edges.slots + 1);
	check_word_refused(link, &walks, &walks.edges[nodes], terms->edges.slots + 1);
	check_word_refused(link, &walks, &walks.edges[nodes + 1], nodes);
	check_word_refused(link, &walks, &walks.edges[flash_alias_words(&terms->edges) - last], nodes);
	check_word_refused(link, &walks, &walks.starts[1], 0);
	check_word_refused(link, &walks, &walks.starts[flash_alias_words(&terms->starts) - last],
					   nodes);
	check_word_refused(link, &walks, &terms->edges.width, 0);
	check_word_refused(link, &walks, &terms->edges.rows, 0);
	check_word_refused(link, &walks, &walks.first_group, 1);
	check_word_refused(link, &walks, &walks.top, 0);
	check_word_refused(link, &walks, &walks.top, nodes + 1);
	check_walks(link, walks);

	walks = walks_on(web_draw(50, 300, 0, has_weights), 10, 0.15, 5);
	walks.terms.walks++;
	CHECK_EQUAL(flash_remote_walk(link, &walks), FLASH_INVALID);
}

static bool
give_up(int socket, bool for_writing)
{
	return for_writing || poll(&(struct pollfd){socket, POLLIN}, 1, 50) > 0;
}

/* Other work goes on beside walks that would take years, and they end when their client goes. */
static void
check_endless(FlashLink *link)
{
	FlashWalks walks = walks_on(web_draw(50, 300, 0, false), 1, 1e-15, ALL);
	FlashLink leaver = service_connect_as_another();
	FlashReservoir reservoir;
	uint32_t offer = 0;
	uint32_t entry;
	FlashFill fill = {{1, 1, 1, 1, 1, 1}, 1, 0, &offer, &reservoir, &entry};

	leaver.wait = give_up;
	CHECK_EQUAL(flash_remote_walk(&leaver, &walks), FLASH_TIMED_OUT);
	CHECK_EQUAL(flash_remote_fill(link, &fill), FLASH_DONE);
	check_walks(link, walks_on(web_draw(5000, 30000, 3, false), 10000, 0.15, 20));
	close(leaver.socket);
	check_walks(link, walks_on(web_draw(50, 300, 0, false), 3, 0.15, ALL));
}

/* Walks that end at once have known counts.  These are beyond 32 bits. */
static void
check_many_visits(FlashLink *link)
{
	WebEdge edges[] = {{0, 1, 1}, {1, 2, 1}};
	WebEdge starts[] = {{0, 0, 1}, {0, 2, 3}};
	FlashWalks walks = walks_on((Web){true, 2, edges, 2, starts}, UINT64_C(1) << 33, 1, 1);

	CHECK_THAT(flash_remote_walk(link, &walks) == FLASH_DONE, "%s", link->reply.cause);
	CHECK_EQUAL(walks.totals[0], walks.terms.walks);
	CHECK_EQUAL(walks.found_count, 1);
	CHECK_EQUAL(walks.found[0].node, 2);
	CHECK_NEAR((double) walks.found[0].count, 0x3p31, 10);
}

int
main(void)
{
	const char *device = getenv("FLASH_TEST_DEVICE");
	FlashWalks later;
	FlashLink link;

	service_start("serve");
	link = service_connect();

	check_walks(&link, walks_on(web_draw(1, 1, 0, false), 1, 0.15, ALL));
	check_walks(&link, walks_on(web_draw(300, 2000, 0, false), 500, 0.15, ALL));
	check_walks(&link, walks_on(web_draw(300, 2000, 0, true), 7, 1, 10)); /* all tied */
	check_walks(&link, walks_on(web_draw(20, 50, 0, true), 1, 1e-4, ALL));
	check_walks(&link, walks_on(web_draw(1000000, 700000, 0, true), 1, 0.5, ALL)); /* in slices */
	check_walks(&link, walks_on(web_draw(5000, 30000, 1, true), 100000, 0.15, 20));
	check_walks(&link, walks_on(web_draw(5000, 30000, 37, false), 1000, 0.15, ALL));
	check_walks(&link, walks_on(web_draw(150000, 200000, 5, false), 300, 0.15, 100));
	check_walks(&link, walks_on(web_draw(400, 2000, 1100, true), 3, 0.15, 8));

	later = walks_on(web_draw(400, 2000, 9, true), 100, 0.15, 8);
	later.first_group = 4;
	later.groups = 5;
	check_walks(&link, later);

	check_refusals(&link, false);
	check_refusals(&link, true);
	check_endless(&link);
	if (device != NULL && strcmp(device, "gpu") == 0)
		check_many_visits(&link);
	else
		puts("skipped the counts beyond 32 bits, which need FLASH_TEST_DEVICE=gpu");
	return unit_finish();
}
