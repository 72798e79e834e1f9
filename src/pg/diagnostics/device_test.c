/*
 * device_test.c
 *	  flash_device_test(): whether the device starts, holds data, and computes what the CPU does.
 *
 * The tests run with flash.device = 'opencl', or 'gpu' if that is set, so nothing falls back to the
 * CPU.  A device's error fails its test and becomes the detail of that test's row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "device/client/selftest.h"
#include "device/protocol/clock.h"
#include "pg/call/output.h"
#include "pg/common/settings.h"
#include "pg/common/shared.h"
#include "pg/gpu/device.h"
#include "pg/gpu/link.h"
#include "pg/gpu/usage.h"

#define TRIAL_SIZE ((uint64) 32 << 20)
#define BYTES_PER_MICROSECOND_IN_GB_S 1000.0

typedef struct Outcome
{
	bool passed;
	uint64 bytes; /* transferred, or 0 */
	int64 time;	  /* in microseconds */
	const char *detail;
} Outcome;

typedef struct Test Test;

struct Test
{
	const char *name;
	void (*run)(const Test *test, Outcome *outcome);
	bool (*compare)(const FlashSelftest *test);
	FlashKind kind;
};

PG_FUNCTION_INFO_V1(flash_device_test);

static void
start_service(const Test *test, Outcome *outcome)
{
	const FlashServiceStatus *status;

	(void) flash_link_await();
	status = flash_service_status("");
	outcome->passed = status != NULL && status->count > 0;
	outcome->detail = outcome->passed ? status->device.name : "the service does not answer";
}

static FlashTrialResult
try_memory(Outcome *outcome)
{
	FlashTrialMessage message = {TRIAL_SIZE};
	FlashTrialResult result = {0};
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}};
	FlashLink *link = flash_link_await();

	(void) flash_link_succeeded(
		link, flash_remote_fetch(link, FLASH_MESSAGE_TRIAL, body, &result, sizeof(result)));
	outcome->passed = result.wrong_words == 0;
	if (!outcome->passed)
		outcome->detail = psprintf(UINT64_FORMAT " words came back changed", result.wrong_words);
	return result;
}

static void
allocate(const Test *test, Outcome *outcome)
{
	outcome->time = try_memory(outcome).allocation_time;
}

static void
upload(const Test *test, Outcome *outcome)
{
	outcome->time = try_memory(outcome).upload_time;
	outcome->bytes = TRIAL_SIZE;
}

static void
download(const Test *test, Outcome *outcome)
{
	outcome->time = try_memory(outcome).download_time;
	outcome->bytes = TRIAL_SIZE;
}

/* The segment has no file, so its contents are sent, and the service soon drops it. */
static void
compare(const Test *test, Outcome *outcome)
{
	FlashSelftest selftest = {test->kind,
							  psprintf("%s/test." UINT64_FORMAT, flash_directory(),
									   pg_prng_uint64(&pg_global_prng_state)),
							  flash_resources(), flash_run_walks, flash_run_adds};

	outcome->passed = test->compare(&selftest);
	outcome->detail = outcome->passed ? NULL : "the result is not the CPU's";
}

static const Test tests[] = {
	{"service", start_service},
	{"allocation", allocate},
	{"upload", upload},
	{"download", download},
	{"hash_dense", compare, flash_test_hash, FLASH_DENSE},
	{"hash_sparse", compare, flash_test_hash, FLASH_SPARSE},
	{"hash_set", compare, flash_test_hash, FLASH_SET},
	{"assign", compare, flash_test_assign, FLASH_DENSE},
	{"clusters", compare, flash_test_clusters, FLASH_DENSE},
	{"fill", compare, flash_test_fill, FLASH_DENSE},
	{"tables", compare, flash_test_tables, FLASH_DENSE},
	{"scan_dense", compare, flash_test_scan, FLASH_DENSE},
	{"scan_sparse", compare, flash_test_scan, FLASH_SPARSE},
	{"scan_set", compare, flash_test_scan, FLASH_SET},
	{"scan_bits", compare, flash_test_scan, FLASH_BITS},
	{"scan_l1", compare, flash_test_scan, FLASH_DENSE_L1},
	{"scan_multivector", compare, flash_test_scan, FLASH_MULTIVECTOR},
	{"scan_tokens", compare, flash_test_tokens, FLASH_MULTIVECTOR},
	{"check_sparse", compare, flash_test_check, FLASH_SPARSE},
	{"check_set", compare, flash_test_check, FLASH_SET},
	{"lists_sparse", compare, flash_test_lists, FLASH_SPARSE},
	{"lists_set", compare, flash_test_lists, FLASH_SET},
	{"join_dense", compare, flash_test_join, FLASH_DENSE},
	{"join_sparse", compare, flash_test_join, FLASH_SPARSE},
	{"join_set", compare, flash_test_join, FLASH_SET},
	{"join_check_sparse", compare, flash_test_checked_join, FLASH_SPARSE},
	{"join_check_set", compare, flash_test_checked_join, FLASH_SET},
	{"walk", compare, flash_test_walk},
	{"sketch", compare, flash_test_sketch},
};

/* These are the codes that gpu/link.c raises when the service or the device fails. */
static bool
is_device_error(int code)
{
	return code == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
		   code == ERRCODE_INSUFFICIENT_RESOURCES || code == ERRCODE_SYSTEM_ERROR;
}

static Outcome *
run_test(const Test *test)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	Outcome *outcome = palloc0(sizeof(Outcome));
	int64 start = flash_clock();

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		if (!flash_device_is_required())
			set_config_option("flash.device", "opencl", PGC_USERSET, PGC_S_SESSION,
							  GUC_ACTION_LOCAL, true, 0, false);
		test->run(test, outcome);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		if (!is_device_error(error->sqlerrcode))
		{
			RollbackAndReleaseCurrentSubTransaction();
			CurrentResourceOwner = owner;
			PG_RE_THROW();
		}
		FlushErrorState();
		*outcome = (Outcome){.detail = error->message};
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (outcome->time == 0)
		outcome->time = Max(flash_clock() - start, 1);
	return outcome;
}

Datum
flash_device_test(PG_FUNCTION_ARGS)
{
	FlashOutput output = flash_output_begin(fcinfo);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "flash device test", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool has_service = true;

	for (const Test *test = tests; has_service && test < tests + lengthof(tests); test++)
	{
		const Outcome *outcome = run_test(test);
		double time = (double) outcome->time;

		has_service = outcome->passed || test->run != start_service;
		flash_put_text(&output, test->name);
		flash_put(&output, BoolGetDatum(outcome->passed));
		flash_put(&output, Float8GetDatum(time / FLASH_MILLISECOND));
		flash_put_if(
			&output, outcome->bytes > 0,
			Float8GetDatum((double) outcome->bytes / time / BYTES_PER_MICROSECOND_IN_GB_S));
		flash_put_text(&output, outcome->detail);
		flash_end_row(&output);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return (Datum) 0;
}
