/*
 * kernel_share.c
 *	  Searches that share their launches each give the CPU's answer, whatever their sizes and order.
 */
#include <string.h>

#include "core/util/host.h"
#include "device/protocol/wire_status.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

/* On a device of two compute units, a scan of this many rows gives work-groups adjacent blocks. */
#define ROWS 140000

typedef struct Scan
{
	uint32_t rows;
	uint32_t wanted;
	bool has_scouts;
} Scan;

/* A scan that wants all its rows shows any block that is skipped, or that is scanned twice. */
static const Scan scans[] = {
	{1, 1, false},		 {33, 33, false}, {ROWS, 10, true},	  {4500, 1, true},
	{ROWS, ROWS, false}, {900, 5, false}, {30011, 300, true}, {9001, 9001, false},
};

#define SCANS LENGTH(scans)

typedef struct Client
{
	Scan scan;
	FlashLink link;
	SampleQuery query;
} Client;

typedef struct Launches
{
	uint64_t thresholds; /* one follows each sampling pass */
	uint64_t bests;		 /* one ends each set of jobs that share launches */
} Launches;

static FlashLink control;
static Client clients[SCANS];

/* Returns the launches since the last call. */
static Launches
count_launches(FlashLink *link)
{
	FlashStatusMessage message = {.resets = true};
	FlashDeviceStatus status;
	FlashUsage usages[FLASH_MAX_USAGES] = {0};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}};
	struct iovec result[2] = {{&status, sizeof(status)}, {usages, sizeof(usages)}};
	Launches launches = {0};

	CHECK_EQUAL(flash_remote_call(link, FLASH_MESSAGE_STATUS, body, result), FLASH_DONE);
	for (const FlashUsage *usage = usages; usage < usages + FLASH_MAX_USAGES; usage++)
	{
		launches.thresholds += strcmp(usage->name, "scan_threshold") == 0 ? usage->calls : 0;
		launches.bests += strcmp(usage->name, "best") == 0 ? usage->calls : 0;
	}
	return launches;
}

/* Makes a query of its own for the client, which visits only the first of the sample's rows. */
static void
prepare(Client *client, Scan scan, const Sample *sample, FlashMetric metric)
{
	SampleQuery *query = &client->query;
	FlashVisit *last;

	sample_query(query, sample, sample_draw(sample), metric, 0.95);
	client->scan = scan;
	last = query->ivf_probe.visits;
	while (last->end_row < scan.rows)
		last++;
	last->end_row = scan.rows;
	query->request.visit_count = (uint32_t) (last + 1 - query->ivf_probe.visits);
}

static bool
give_up_at_once(int socket, bool for_writing)
{
	CHECK(!for_writing);
	return false;
}

/* The service is paused, so the call ends with its request sent and its reply still to come. */
static void
send_request(const Client *client)
{
	FlashLink hasty = {client->link.socket, 0, give_up_at_once};
	FlashAnswer answer = sample_empty_answer(client->scan.wanted, INFINITY);

	CHECK_EQUAL(flash_remote_answer(&hasty, &client->query.request, &answer), FLASH_TIMED_OUT);
	flash_free(answer.best.candidates);
}

static void
check_reply(Client *client, size_t among)
{
	const Scan *scan = &client->scan;
	size_t size = scan->wanted * sizeof(FlashCandidate);
	FlashCandidate *candidates = flash_alloc(size);
	FlashAnswer answer = sample_empty_answer(scan->wanted, INFINITY);
	FlashStatus status = flash_remote_receive(&client->link, (struct iovec[2]){{candidates, size}});

	if (CHECK_THAT(status == FLASH_DONE, "%s", client->link.reply.cause))
	{
		for (size_t i = 0; i < client->link.reply.size / sizeof(FlashCandidate); i++)
			flash_topk_offer(&answer.best, candidates[i]);
		CHECK_THAT(sample_is_right(&client->query.request, &answer, INFINITY),
				   "%u of %u rows of %s, among %zu scans", scan->wanted, scan->rows,
				   client->query.request.segment->name, among);
	}
	flash_free(answer.best.candidates);
	flash_free(candidates);
}

/* Has one submission hold the scans of so many clients, from this one on and round the end. */
static void
check_together(size_t first, size_t count)
{
	bool has_scouts = false;
	Launches launches;

	count_launches(&control);
	service_pause();
	for (size_t i = first; i < first + count; i++)
	{
		send_request(&clients[i % SCANS]);
		has_scouts |= clients[i % SCANS].scan.has_scouts;
	}
	service_resume();

	for (size_t i = first; i < first + count; i++)
		check_reply(&clients[i % SCANS], count);
	launches = count_launches(&control);
	CHECK_EQUAL(launches.bests, 1);
	CHECK_EQUAL(launches.thresholds, has_scouts);
}

static void
check_sample(FlashKind kind, FlashBuckets buckets)
{
	FlashTableOptions tables = {.count = buckets == FLASH_BUCKETS_LSH};
	Sample *sample = sample_make((SampleSpec){16, ROWS, 20, true, tables, kind, buckets});

	CHECK_EQUAL(service_load(&control, &sample->segment, -1), FLASH_DONE);
	for (size_t i = 0; i < SCANS; i++)
		prepare(&clients[i], scans[i], sample,
				kind == FLASH_SET ? FLASH_JACCARD : FLASH_L2 + i % 3);

	/*
	 * Run alone, each shows whether it has a sampling pass.  Then each is the first, and the last.
	 */
	for (size_t first = 0; first < SCANS; first++)
	{
		check_together(first, 1);
		check_together(first, 3);
		check_together(first, SCANS);
	}
}

/* The keys of sets are final, so these searches take one reply each too. */
static void
check_lists(void)
{
	uint32_t rows = 2 * FLASH_DEVICE_WINDOW + 100;
	Sample *sample = sample_make((SampleSpec){16, rows, 20, true, .kind = FLASH_SET_FEATURES});

	CHECK_EQUAL(service_load(&control, &sample->segment, -1), FLASH_DONE);
	for (uint32_t i = 0; i < SCANS; i++)
	{
		SampleQuery *query = &clients[i].query;

		clients[i].scan = (Scan){rows, 1 + 7 * i * i, true};
		sample_query(query, sample, sample_draw(sample), i % 2 ? FLASH_CONTAINMENT : FLASH_JACCARD,
					 1);
		query->request.allowed.bitmap = i % 3 == 1 ? sample_bitmap(sample) : NULL;
	}
	check_together(0, SCANS);
	check_together(SCANS - 1, 3);
}

int
main(void)
{
	service_start("serve");
	control = service_connect();

	/* The service accepts one connection in a turn, and a reply shows that it has. */
	for (size_t i = 0; i < SCANS; i++)
	{
		clients[i].link = service_connect();
		count_launches(&clients[i].link);
	}

	check_sample(FLASH_DENSE, FLASH_BUCKETS_LSH);
	check_sample(FLASH_DENSE, FLASH_BUCKETS_LEARNED);
	check_sample(FLASH_SET, FLASH_BUCKETS_LSH);
	check_lists();
	return unit_finish();
}
