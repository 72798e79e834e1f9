/*
 * bm25_query.c
 *	  The half of BM25 that depends on all documents: the inverse document frequencies.
 *
 * The counts are read by a SELECT, so that privileges and policies apply, and so that they may be
 * in any kind of relation.  Planning it would take longer than running it, so its plan is kept.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "pg/call/open.h"
#include "pg/common/compat.h"
#include "pg/text/terms.h"
#include "pg/types/array.h"

/* Two quoted identifiers in which every character is a quote, a dot, and a zero byte. */
#define MAX_QUALIFIED_NAME (4 * NAMEDATALEN + 2)

/* A plan is analysed again when its relation changes, so it belongs to a name and not to an OID. */
typedef struct KeptPlan
{
	char relation[MAX_QUALIFIED_NAME];
	SPIPlanPtr plan;
} KeptPlan;

PG_FUNCTION_INFO_V1(flash_bm25_query);

static HTAB *kept_plans;

static int
errhint_counts(void)
{
	return errhint(
		"Make the counts with SELECT flash_bm25_terms(...) AS term, count(*) AS documents "
		"FROM ... GROUP BY term.");
}

static void
require_column(Oid counts, const char *name)
{
	if (get_attnum(counts, name) == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("relation \"%s\" has no column \"%s\"", get_rel_name(counts), name),
				errhint_counts());
}

static SPIPlanPtr
prepare(Oid counts, const char *name)
{
	char *sql = psprintf("SELECT term::pg_catalog.int4, documents::pg_catalog.int8 FROM %s "
						 "WHERE term OPERATOR(pg_catalog.=) ANY ($1)",
						 name);
	Oid type = INT4ARRAYOID;
	SPIPlanPtr plan;

	require_column(counts, "term");
	require_column(counts, "documents");
	plan = SPI_prepare_cursor(sql, 1, &type, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
	return plan;
}

static SPIPlanPtr
plan_for(Oid counts)
{
	Relation relation = try_relation_open(counts, AccessShareLock);
	const char *name;
	KeptPlan *kept;
	bool found;

	if (relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", counts));
	name = flash_qualified_name(counts);
	relation_close(relation, NoLock);

	if (kept_plans == NULL)
	{
		HASHCTL layout = {.keysize = MAX_QUALIFIED_NAME, .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("flash BM25 plans", 8, &layout, HASH_ELEM | HASH_STRINGS);
	}
	kept = hash_search(kept_plans, name, HASH_ENTER, &found);
	if (!found)
		kept->plan = NULL;
	if (kept->plan == NULL)
		kept->plan = prepare(counts, name);
	return kept->plan;
}

static int
compare_terms(const void *a, const void *b)
{
	return (*(const int32 *) a > *(const int32 *) b) - (*(const int32 *) a < *(const int32 *) b);
}

/*
 * Returns the number of all documents, followed by the number that have each of the terms.  The
 * rows of one term are added up, so a relation may have counts for each tenant, or corrections.
 */
static double *
count_documents(Oid counts, FlashTermBag terms)
{
	size_t count = terms.count + 1;
	ArrayType *array = flash_array_create(INT4OID, sizeof(int32), count);
	int32 *wanted = (int32 *) ARR_DATA_PTR(array);
	Datum parameter = PointerGetDatum(array);
	double *documents = palloc0(count * sizeof(double));
	int status;

	wanted[0] = FLASH_EVERY_DOCUMENT;
	for (int i = 0; i < terms.count; i++)
		wanted[i + 1] = terms.items[i].term;

	SPI_connect();
	status = SPI_execute_plan(plan_for(counts), &parameter, NULL, true, 0);
	if (status != SPI_OK_SELECT)
		elog(ERROR, "could not read counts: %s", SPI_result_code_string(status));
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		Datum row[2];
		bool nulls[2];
		int32 term;
		const int32 *place;

		CHECK_FOR_INTERRUPTS();
		heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, row, nulls);
		term = DatumGetInt32(row[0]);
		place = bsearch(&term, wanted, count, sizeof(int32), compare_terms);
		if (place != NULL && !nulls[0] && !nulls[1])
			documents[place - wanted] += (double) DatumGetInt64(row[1]);
	}
	SPI_finish();
	return documents;
}

Datum
flash_bm25_query(PG_FUNCTION_ARGS)
{
	FlashTermBag terms = flash_terms_read(PG_GETARG_TSVECTOR(0), NULL);
	Oid counts = PG_GETARG_OID(1);
	const double *documents = count_documents(counts, terms);
	double total = documents[0];

	for (int i = 0; i < terms.count; i++)
	{
		double having = documents[i + 1];

		if (having < 0 || having > total)
			ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("relation \"%s\" says that term %d is in %.0f of %.0f documents",
						   get_rel_name(counts), terms.items[i].term, having, total),
					errdetail("The count of term %d must be the number of all documents.",
							  FLASH_EVERY_DOCUMENT),
					errhint_counts());

		/* This is Lucene's form, which is positive even for a term that every document has. */
		terms.items[i].weight *= log1p((total - having + 0.5) / (having + 0.5));
	}
	return flash_terms_vector(terms);
}
