/*
 * libsvm.c
 *	  Reads sparse vectors from LIBSVM files, a line at a time or whole.
 *
 * LIBSVM counts indices from 1, and scikit-learn writes them from 0.  Most lines could be either,
 * so the first index is never inferred from one line.  It is given, or inferred once for a file.
 * A single line for which it is not given is read from 1, with a notice.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/values/parse.h"
#include "pg/common/compat.h"
#include "pg/types/sparse.h"

/* What scikit-learn writes at the top of a file that it is asked to put a comment in. */
#define ZERO_BASED_COMMENT "# Column indices are zero-based"
#define ONE_BASED_COMMENT "# Column indices are one-based"

typedef struct Reader
{
	const char *file;
	const char *next;
	int64 line_number;	   /* of the last line that was read */
	MemoryContext scratch; /* what one line needs */
} Reader;

PG_FUNCTION_INFO_V1(flash_sparse_from_libsvm);
PG_FUNCTION_INFO_V1(flash_read_libsvm);

static void
report_fault(const FlashEntries *entries)
{
	if (entries->fault == FLASH_FAULT_SYNTAX)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("invalid LIBSVM line"),
				flash_sparse_errdetail(entries),
				errhint("Write a label and index:value pairs, as in \"+1 1:0.5 7:2\"."));
	if (flash_entries_met_zero(entries))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("LIBSVM line has the index 0, but is being read with indices from 1"),
				errdetail("If its file counts from 0, then any of its other lines that were read "
						  "in this way are shifted by one dimension."),
				errhint("Read every line of the file with zero_based => true."));
	flash_sparse_report(entries, NULL);
}

/* Only a one-based file can have the index 'dimensions'. */
static bool
shows_one_based(const FlashEntries *entries)
{
	return entries->count > 0 && flash_entries_last_index(entries) == entries->dimensions;
}

/*
 * A zero-based file in which no line has the index 0 raises no error, and would be shifted
 * silently.  Each call in a statement says so once, which it remembers in fn_extra.
 */
static void
report_assumption(FmgrInfo *function, const FlashEntries *entries)
{
	if (function->fn_extra != NULL || entries->count == 0 || shows_one_based(entries))
		return;
	function->fn_extra = function;
	ereport(NOTICE, errmsg("assuming that the indices of LIBSVM lines count from 1"),
			errdetail("scikit-learn counts them from 0 by default, and the vectors of such a "
					  "file would be shifted by one dimension."),
			errhint("Pass zero_based => true or false, or give the whole file to "
					"flash_read_libsvm()."));
}

Datum
flash_sparse_from_libsvm(PG_FUNCTION_ARGS)
{
	const char *line = text_to_cstring(PG_GETARG_TEXT_PP(0));
	FlashIndexing indexing = {PG_GETARG_INT64(1), flash_first_index_argument(fcinfo, 2)};
	FlashLibsvmHead head;
	FlashEntries entries;

	if (!flash_parse_libsvm(line, indexing, &head, &entries))
		report_fault(&entries);
	if (flash_libsvm_is_blank(line))
		PG_RETURN_NULL();
	if (PG_NARGS() == 2)
		report_assumption(fcinfo->flinfo, &entries);
	return flash_sparse_create(&entries);
}

static void
name_line(void *argument)
{
	const Reader *reader = argument;

	if (reader->line_number > 0)
		errcontext("line %lld of the LIBSVM file", (long long) reader->line_number);
}

static void
rewind_reader(Reader *reader)
{
	reader->next = reader->file;
	reader->line_number = 0;
}

/* Frees the last line's memory, and returns the next line, or NULL. */
static const char *
read_line(Reader *reader)
{
	const char *start = reader->next;
	size_t length = strcspn(start, "\r\n");

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reader->scratch);
	if (*start == '\0')
		return NULL;

	reader->next += length;
	reader->next += *reader->next == '\r';
	reader->next += *reader->next == '\n';
	reader->line_number++;
	return pnstrdup(start, length);
}

/* The first line that could belong to only one kind of file decides. */
static int
infer_first_index(Reader *reader, int64 dimensions)
{
	bool has_entries = false;
	const char *line;

	while ((line = read_line(reader)) != NULL)
	{
		FlashLibsvmHead head;
		FlashEntries entries;

		if (strcmp(line, ZERO_BASED_COMMENT) == 0)
			return 0;
		if (strcmp(line, ONE_BASED_COMMENT) == 0)
			return 1;
		if (!flash_parse_libsvm(line, (FlashIndexing){dimensions, 1}, &head, &entries))
		{
			if (flash_entries_met_zero(&entries))
				return 0;
			report_fault(&entries);
		}
		if (shows_one_based(&entries))
			return 1;
		has_entries |= entries.count > 0;
	}

	rewind_reader(reader);
	if (has_entries)
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg("cannot tell whether the indices of the LIBSVM file count from 0 or from 1"),
			errdetail("It has neither the index 0 nor the index %lld.", (long long) dimensions),
			errhint(
				"Pass zero_based => true for scikit-learn's default, or false for LIBSVM's own."));
	return 1;
}

static void
put_line(const ReturnSetInfo *result, int64 line_number, const char *line, FlashIndexing indexing)
{
	FlashLibsvmHead head;
	FlashEntries entries;
	Datum values[4] = {Int64GetDatum(line_number)};
	bool nulls[lengthof(values)] = {0};

	if (!flash_parse_libsvm(line, indexing, &head, &entries))
		report_fault(&entries);

	nulls[1] = head.label.length == 0;
	if (!nulls[1])
		values[1] =
			PointerGetDatum(cstring_to_text_with_len(head.label.start, (int) head.label.length));
	nulls[2] = head.query_id.length == 0;
	if (!nulls[2])
		values[2] =
			Int64GetDatum(pg_strtoint64(pnstrdup(head.query_id.start, head.query_id.length)));
	values[3] = flash_sparse_create(&entries);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
flash_read_libsvm(PG_FUNCTION_ARGS)
{
	Reader reader = {.file = text_to_cstring(PG_GETARG_TEXT_PP(0)),
					 .scratch = AllocSetContextCreate(CurrentMemoryContext, "flash LIBSVM line",
													  ALLOCSET_DEFAULT_SIZES)};
	ErrorContextCallback callback = {error_context_stack, name_line, &reader};
	FlashIndexing indexing = {PG_GETARG_INT64(1), flash_first_index_argument(fcinfo, 2)};
	MemoryContext caller;
	const char *line;

	InitMaterializedSRF(fcinfo, 0);
	caller = MemoryContextSwitchTo(reader.scratch);
	error_context_stack = &callback;

	rewind_reader(&reader);
	if (PG_NARGS() == 2)
		indexing.first_index = infer_first_index(&reader, indexing.dimensions);

	rewind_reader(&reader);
	while ((line = read_line(&reader)) != NULL)
		if (!flash_libsvm_is_blank(line))
			put_line((ReturnSetInfo *) fcinfo->resultinfo, reader.line_number, line, indexing);

	error_context_stack = callback.previous;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(reader.scratch);
	return (Datum) 0;
}
