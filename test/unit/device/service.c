/*
 * service.c
 *	  The service with many clients, bad messages, a tight budget, and files that vanish or are
 *	  damaged.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/search/chunk.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

#define CLIENTS 8
#define ROWS 4000

static FlashLink client;
static SampleQuery query;

static Sample *
small_sample(void)
{
	return sample_make((SampleSpec){64, ROWS, 10});
}

/* FLASH_INVALID stands for a wrong answer too. */
static FlashStatus
search(const Sample *sample, size_t wanted, uint32_t probes)
{
	FlashAnswer answer = sample_empty_answer(wanted, INFINITY);
	FlashStatus status;

	sample_query(&query, sample, sample_draw(sample), FLASH_L2 + unit_random() % 3, 0.95);
	if (probes > 0)
		sample_probe(&query, probes, 200);
	status = flash_remote_answer(&client, &query.request, &answer);
	if (status == FLASH_DONE && !sample_is_right(&query.request, &answer, INFINITY))
		status = FLASH_INVALID;
	flash_free(answer.best.candidates);
	return status;
}

static void
test_budget(void)
{
	Sample *samples[] = {small_sample(), small_sample(), small_sample()};
	int64_t size = (int64_t) samples[0]->segment.layout.size;
	FlashLoadMessage casual = {.budget = 2 * size};

	CHECK_EQUAL(search(samples[0], 10, 0), FLASH_NOT_LOADED);
	CHECK_EQUAL(service_load(&client, &samples[0]->segment, size - 1), FLASH_TOO_LARGE);
	CHECK_EQUAL(service_load(&client, &samples[0]->segment, ROWS), FLASH_NO_MEMORY);
	CHECK(strstr(client.reply.cause, "flash.device_memory") != NULL);

	CHECK_EQUAL(service_load(&client, &samples[0]->segment, 2 * size), FLASH_DONE);
	CHECK_EQUAL(service_load(&client, &samples[1]->segment, 2 * size), FLASH_DONE);
	CHECK_EQUAL(search(samples[1], 10, 0), FLASH_DONE);
	CHECK_EQUAL(search(samples[0], 10, 0), FLASH_DONE);

	CHECK_EQUAL(flash_remote_load(&client, &samples[2]->segment, casual, false), FLASH_NO_ROOM);
	CHECK_EQUAL(service_load(&client, &samples[2]->segment, 2 * size), FLASH_DONE);
	CHECK_EQUAL(search(samples[1], 10, 0), FLASH_NOT_LOADED);
	CHECK_EQUAL(search(samples[0], 10, 0), FLASH_DONE);
	CHECK_EQUAL(search(samples[2], 10, 0), FLASH_DONE);
}

static FlashStatus
load_on_terms(const Sample *sample, FlashLoadMessage terms)
{
	FlashStatus status;

	while ((status = flash_remote_load(&client, &sample->segment, terms, false)) == FLASH_LOADING ||
		   (status == FLASH_NO_ROOM && terms.urgent))
		usleep(1000);
	return status;
}

/* The budget has room for one segment. */
static void
test_protection(void)
{
	Sample *kept = small_sample();
	Sample *sibling = small_sample();
	Sample *foreign = small_sample();
	FlashLoadMessage terms = {.budget = (int64_t) kept->segment.layout.size, .urgent = true};

	kept->segment.owner = sibling->segment.owner = 1;
	foreign->segment.owner = 2;
	CHECK_EQUAL(load_on_terms(kept, terms), FLASH_DONE);
	CHECK_EQUAL(search(kept, 10, 0), FLASH_DONE);

	terms.protection = (FlashProtection){.same_owner = 600};
	CHECK_EQUAL(load_on_terms(sibling, terms), FLASH_NO_MEMORY);
	terms.protection = (FlashProtection){.other_owner = 600};
	CHECK_EQUAL(load_on_terms(foreign, terms), FLASH_NO_MEMORY);
	CHECK(strstr(client.reply.cause, "other roles' images") != NULL);
	CHECK_EQUAL(search(kept, 10, 0), FLASH_DONE);

	CHECK_EQUAL(load_on_terms(sibling, terms), FLASH_DONE);
	CHECK_EQUAL(search(kept, 10, 0), FLASH_NOT_LOADED);

	/* Protection lapses. */
	terms.protection.other_owner = 1;
	usleep(1100000);
	CHECK_EQUAL(load_on_terms(foreign, terms), FLASH_DONE);
	CHECK_EQUAL(search(sibling, 10, 0), FLASH_NOT_LOADED);
}

static void
test_read(const FlashSegment *segment)
{
	const uint32_t *words = (const uint32_t *) segment->header;
	uint32_t expected = 0;
	uint32_t bits = 0;

	for (size_t i = 0; i < segment->layout.size / sizeof(uint32_t); i++)
		expected ^= words[i];
	CHECK_EQUAL(flash_remote_read(&client, segment, 3, &bits), FLASH_DONE);
	CHECK_EQUAL(bits, expected);
	CHECK_EQUAL(flash_remote_read(&client, segment, 0, &bits), FLASH_INVALID);
}

static void
test_files(void)
{
	Sample *kept = small_sample();
	Sample *gone = small_sample();
	Sample *cut = small_sample();
	FlashLoadMessage terms = {.budget = -1};
	FlashStatus status = FLASH_DONE;

	CHECK_EQUAL(truncate(cut->name, 1000), 0);
	CHECK_EQUAL(service_load(&client, &cut->segment, -1), FLASH_DAMAGED);

	CHECK_EQUAL(service_load(&client, &kept->segment, -1), FLASH_DONE);
	unlink(gone->name);
	CHECK_EQUAL(service_load(&client, &gone->segment, -1), FLASH_NO_FILE);
	CHECK_EQUAL(flash_remote_load(&client, &gone->segment, terms, true), FLASH_DONE);

	/* It stays for as long as it is searched. */
	for (int i = 0; i < 10 && status == FLASH_DONE; i++)
	{
		status = search(gone, 10, 0);
		sleep(status == FLASH_DONE ? 3 : 0);
		CHECK(i > 0 || status == FLASH_DONE);
	}
	CHECK_EQUAL(status, FLASH_NOT_LOADED);
	CHECK_EQUAL(search(kept, 10, 0), FLASH_DONE);
}

/* Flips a bit in a sample's memory and in its file, and gives it a name that is new to the service.
 */
static void
flip_bit(Sample *sample, size_t offset)
{
	static int flips;
	char *byte = (char *) sample->segment.header + offset;
	char name[sizeof(sample->name)];
	int file = open(sample->name, O_WRONLY);

	*byte ^= 4;
	CHECK_EQUAL(pwrite(file, byte, 1, (off_t) offset), 1);
	close(file);
	snprintf(name, sizeof(name), "flipped.%d", ++flips);
	CHECK_EQUAL(rename(sample->name, name), 0);
	memcpy(sample->name, name, sizeof(name));
}

/* The segment takes several slices, so damage near its end is found after the first reply. */
static void
test_damage(void)
{
	Sample *sample = sample_make((SampleSpec){256, 9000, 10, .buckets = FLASH_BUCKETS_LEARNED,
											  .columns = 1, .has_tid_map = true});
	FlashSegment *segment = &sample->segment;
	const FlashLayout *layout = &segment->layout;
	size_t offsets[] = {offsetof(FlashSegmentHeader, max_error), layout->mean / 2, layout->cells,
						layout->reservoirs - 1, layout->columns};
	FlashLoadMessage terms = {.budget = -1};
	FlashChunk chunk;

	for (size_t i = 0; i < LENGTH(offsets); i++)
	{
		FlashVerifier verifier = {.verified = calloc(1, flash_verifier_size(segment))};
		bool is_in_rows = offsets[i] == layout->mean / 2;

		flip_bit(sample, offsets[i]);
		CHECK_EQUAL(service_load(&client, segment, -1), FLASH_DAMAGED);
		CHECK_EQUAL(search(sample, 10, 0), FLASH_NOT_LOADED);

		/* The reply says where to look. */
		segment->verifier = &verifier;
		CHECK(!flash_verify(
			segment, (char *) segment->header + client.reply.damaged_at,
			FLASH_MIN(FLASH_PIECE_SIZE, layout->checksums - client.reply.damaged_at)));

		flash_chunk_open(&chunk, segment, 0, (FlashChunking){sample->spec.rows});
		CHECK_EQUAL(service_load(&client, &chunk.view, -1), FLASH_DAMAGED);
		flash_chunk_open(&chunk, segment, 0, (FlashChunking){sample->spec.rows, true});
		CHECK_EQUAL(service_load(&client, &chunk.view, -1),
					is_in_rows ? FLASH_DONE : FLASH_DAMAGED);
		segment->verifier = NULL;
		free(verifier.verified);
		flip_bit(sample, offsets[i]);
	}

	/* Contents that are sent are verified too: a chunk's by the client, as it copies them. */
	flip_bit(sample, layout->rows + FLASH_CHECKSUM_BLOCK);
	CHECK_EQUAL(flash_remote_load(&client, segment, terms, true), FLASH_DAMAGED);
	segment->verifier = &(FlashVerifier){.verified = calloc(1, flash_verifier_size(segment))};
	flash_chunk_open(&chunk, segment, 0, (FlashChunking){FLASH_BLOCK_ROWS});
	CHECK_EQUAL(flash_remote_load(&client, &chunk.view, terms, true), FLASH_DAMAGED);
	CHECK(flash_is_damaged(segment));
	free(segment->verifier->verified);
	segment->verifier = NULL;

	flip_bit(sample, layout->rows + FLASH_CHECKSUM_BLOCK);
	CHECK_EQUAL(service_load(&client, segment, -1), FLASH_DONE);
	CHECK_EQUAL(search(sample, 10, 0), FLASH_DONE);
}

static void
check_refused(FlashMessageType type, void *body, size_t size, const char *cause)
{
	struct iovec parts[FLASH_BODY_PARTS] = {{body, size}};
	struct iovec nothing[2] = {0};

	CHECK_THAT(flash_remote_call(&client, type, parts, nothing) == FLASH_INVALID &&
				   strstr(client.reply.cause, cause) != NULL,
			   "\"%s\" does not say \"%s\"", client.reply.cause, cause);
}

/* Sends a message that is right but for one field. */
#define CHECK_FIELD(type, right, field, value, cause)                                              \
	do                                                                                             \
	{                                                                                              \
		__typeof__(right) wrong = (right);                                                         \
                                                                                                   \
		wrong.field = (value);                                                                     \
		check_refused((type), &wrong, sizeof(wrong), (cause));                                     \
	} while (0)

static void
test_bad_messages(const Sample *sample)
{
	FlashSearchMessage answer = {.terms.metric = FLASH_L2, .wanted = 1, .operand_size = 128};
	FlashHashMessage hash = {{FLASH_DENSE, 64}, 1};
	FlashLoadMessage outside = {"../segment"};
	struct
	{
		FlashFillMessage head;
		uint32_t offers[2];
	} fill = {{{1, 4, 4, 16, 8, 1}, 2}, {0, 15}};

	check_refused(0, NULL, 0, "type");
	for (FlashMessageType type = FLASH_MESSAGE_LOAD; type <= FLASH_MESSAGE_FILL; type++)
		check_refused(type, &hash, 8, "size");
	check_refused(FLASH_MESSAGE_LOAD, &outside, sizeof(outside), "outside");
	memset(outside.name, 'x', sizeof(outside.name));
	check_refused(FLASH_MESSAGE_LOAD, &outside, sizeof(outside), "too long");

	memcpy(answer.name, sample->name, sizeof(sample->name));
	check_refused(FLASH_MESSAGE_SEARCH, &answer, sizeof(answer), "size");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, terms.metric, 9, "metric");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, limit, NAN, "limit");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, wanted, 0, "wanted");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, wanted, ROWS + 1, "wanted");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, probes, FLASH_MAX_PROBES + 1, "probes");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, probes, 1, "shortlist");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, operand_size, 64, "shape");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, answer, is_checked, true, "no features");

	check_refused(FLASH_MESSAGE_HASH, &hash, sizeof(hash), "size");
	CHECK_FIELD(FLASH_MESSAGE_HASH, hash, shape.kind, 99, "kind");
	CHECK_FIELD(FLASH_MESSAGE_HASH, hash, shape.dimensions, 0, "dimensions");
	CHECK_FIELD(FLASH_MESSAGE_HASH, hash, count, UINT64_C(1) << 56, "values");

	CHECK_FIELD(FLASH_MESSAGE_FILL, fill, offers[1], 16, "does not exist");
	CHECK_FIELD(FLASH_MESSAGE_FILL, fill, head.rows, 3, "size");
	CHECK_FIELD(FLASH_MESSAGE_FILL, fill, head.tables.reservoirs, 17, "tables");

	CHECK_EQUAL(search(sample, 10, 0), FLASH_DONE);
}

/* A segment's directories need no room on the device. */
static void
test_directories(void)
{
	Sample *sample = sample_make((SampleSpec){64, ROWS, 10, .has_tid_map = true});
	const FlashLayout *layout = &sample->segment.layout;

	CHECK(layout->device_size < layout->size);
	CHECK_EQUAL(service_load(&client, &sample->segment, (int64_t) layout->device_size), FLASH_DONE);
	CHECK_EQUAL(search(sample, 10, 0), FLASH_DONE);
}

/* The message has the size that it states, but the scan has two blocks. */
static void
test_bad_bitmap(const Sample *sample)
{
	struct
	{
		FlashSearchMessage head;
		char operand[128];
		char lookup[256];
		FlashScanRange range;
		uint32_t words[3];
	} scan = {{.terms.metric = FLASH_L2,
			   .wanted = 1,
			   .operand_size = 128,
			   .ranges = 1,
			   .allowed_words = 3},
			  .range = {31, 33}};

	memcpy(scan.head.name, sample->name, sizeof(sample->name));
	check_refused(FLASH_MESSAGE_SEARCH, &scan, sizeof(scan), "bitmap");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, scan, head.allowed_words, 2, "size");
	scan.head.allowed_words = 1;
	check_refused(FLASH_MESSAGE_SEARCH, &scan, sizeof(scan) - 2 * sizeof(uint32_t), "bitmap");
}

/* Inverted lists have neither codes nor chunks, and a term must lie within their postings. */
static void
test_bad_lists(void)
{
	Sample *sample = sample_make((SampleSpec){3, 40, 2, .kind = FLASH_SET_FEATURES});
	uint32_t postings = (uint32_t) sample->segment.header->features.count;
	FlashLoadMessage cramped = {.budget = 1024, .urgent = true, .may_stream = true};
	FlashHashMessage hash = {sample->segment.header->shape, 1};
	struct
	{
		FlashSearchMessage head;
		FlashPostingRange term;
		FlashScanRange range;
	} lists = {{.terms.metric = FLASH_JACCARD,
				.wanted = 1,
				.ranges = 1,
				.list_terms = 1,
				.is_checked = true},
			   {1, postings},
			   {0, 40}};

	CHECK_EQUAL(flash_remote_load(&client, &sample->segment, cramped, false), FLASH_NO_MEMORY);
	CHECK_EQUAL(service_load(&client, &sample->segment, -1), FLASH_DONE);
	memcpy(lists.head.name, sample->name, sizeof(sample->name));
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, term.end, postings + 1, "postings");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, term.end, 0, "postings");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, range.end_row, 32, "all rows");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, head.is_checked, false, "all rows");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, head.keys, 1, "size");
	CHECK_FIELD(FLASH_MESSAGE_SEARCH, lists, head.has_short_query, true, "short codes");
	check_refused(FLASH_MESSAGE_HASH, &hash, sizeof(hash), "no codes");
}

static bool
give_up_at_once(int socket, bool for_writing)
{
	return false;
}

static bool is_announced;

static void
note_wait(bool is_waiting)
{
	CHECK(is_waiting != is_announced);
	is_announced = is_waiting;
}

static bool
give_up_if_announced(int socket, bool for_writing)
{
	CHECK(is_announced);
	return false;
}

/* No reply comes to a client that has asked nothing. */
static void
test_announcements(void)
{
	FlashLink link = service_connect();

	link.wait = give_up_if_announced;
	link.announce = note_wait;
	CHECK_EQUAL(flash_remote_receive(&link, (struct iovec[2]){0}), FLASH_TIMED_OUT);
	CHECK(!is_announced);
	close(link.socket);
}

/* One client stops in the middle of its message, and another never reads a long reply. */
static void
test_stalled_clients(void)
{
	Sample *sample = sample_make((SampleSpec){64, 60000, 10});
	FlashLink mute = service_connect();
	FlashLink deaf = service_connect();
	FlashMessage start = {FLASH_WIRE_VERSION, FLASH_MESSAGE_FILL, 1 << 20};
	FlashAnswer answer = sample_empty_answer(60000, INFINITY);

	CHECK_EQUAL(service_load(&client, &sample->segment, -1), FLASH_DONE);
	CHECK_EQUAL(send(mute.socket, &start, sizeof(start), 0), sizeof(start));

	deaf.wait = give_up_at_once;
	deaf.spin = 0;
	sample_query(&query, sample, sample_draw(sample), FLASH_L2, 0.95);
	flash_remote_answer(&deaf, &query.request, &answer);

	for (int i = 0; i < 3; i++)
		CHECK_EQUAL(search(sample, 10, 0), FLASH_DONE);

	/* Others leave at once, some while the device is working on their searches. */
	for (int i = 0; i < 10; i++)
	{
		FlashLink hasty = service_connect();

		hasty.wait = give_up_at_once;
		flash_remote_answer(&hasty, &query.request, &answer);
		close(hasty.socket);
	}
	close(mute.socket);
	close(deaf.socket);
	CHECK_EQUAL(search(sample, 60000, 0), FLASH_DONE);
}

/* Requests that share a submission differ in segment, search structure, metric and size. */
static void
test_many_clients(Sample *const samples[2])
{
	pid_t clients[CLIENTS];

	for (int i = 0; i < CLIENTS; i++)
	{
		if ((clients[i] = fork()) == 0)
		{
			bool is_right = true;

			client = service_connect();
			unit_seed(i);
			for (int n = 0; n < 40 && is_right; n++)
				is_right = search(samples[unit_random() % 2], 1 + unit_random() % 100,
								  unit_random() % 3 * 2) == FLASH_DONE;
			_exit(!is_right);
		}
	}
	for (int i = 0; i < CLIENTS; i++)
	{
		int status = -1;

		waitpid(clients[i], &status, 0);
		CHECK_EQUAL(status, 0);
	}
}

int
main(void)
{
	Sample *samples[2];
	struct stat socket = {0};

	service_start("serve");
	client = service_connect();
	CHECK(stat(SERVICE_SOCKET, &socket) == 0 && (socket.st_mode & (S_IRWXG | S_IRWXO)) == 0);

	test_budget();
	test_protection();
	test_files();
	test_directories();
	test_bad_lists();
	test_damage();

	samples[0] = small_sample();
	samples[1] = sample_make((SampleSpec){300, 2500, 10, true});
	CHECK_EQUAL(service_load(&client, &samples[0]->segment, -1), FLASH_DONE);
	CHECK_EQUAL(service_load(&client, &samples[1]->segment, -1), FLASH_DONE);
	test_bad_messages(samples[0]);
	test_bad_bitmap(samples[0]);
	test_read(&samples[1]->segment);
	test_announcements();
	test_stalled_clients();
	test_many_clients(samples);
	return unit_finish();
}
