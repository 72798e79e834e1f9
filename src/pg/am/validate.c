/*
 * validate.c
 *	  Checks an operator class, for amvalidate().
 */
#include "postgres.h"

#include "access/amvalidate.h"
#include "access/htup_details.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "pg/am/am.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"
#include "pg/types/metric.h"

static Oid
support_of(Form_pg_opclass class, int number)
{
	return get_opfamily_proc(class->opcfamily, class->opcintype, class->opcintype, number);
}

static bool
validate_support(Form_pg_opclass class)
{
	Oid describe = support_of(class, FLASH_TYPE_PROC);
	Oid hash = support_of(class, FLASH_HASH_PROC);
	bool valid;

	if (OidIsValid(describe))
		valid = check_amproc_signature(describe, INTERNALOID, true, 1, 1, INTERNALOID);
	else if (OidIsValid(hash))
		valid = check_amproc_signature(hash, INT8OID, false, 2, 2, class->opcintype, INT8OID);
	else
		valid = flash_is_own_filter_key(class->opcintype);

	if (!valid)
		ereport(
			INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg(
				"flash operator class \"%s\" lacks support function %d, from internal to internal, "
				"or %d, an extended hash function",
				NameStr(class->opcname), FLASH_TYPE_PROC, FLASH_HASH_PROC));
	return valid;
}

/* Whether the operator has the signature that a scan expects of its strategy number. */
static bool
fits_strategy(Form_pg_opclass class, Form_pg_amop member)
{
	Oid left = member->amoplefttype;
	Oid right = member->amoprighttype;
	int strategy = member->amopstrategy;
	bool searched = OidIsValid(support_of(class, FLASH_TYPE_PROC));

	if (member->amoppurpose == AMOP_ORDER)
		return searched && flash_strategy_metric(strategy) != 0 &&
			   check_amop_signature(member->amopopr, FLOAT8OID, left, right);
	if (!check_amop_signature(member->amopopr, BOOLOID, left, right))
		return false;
	if (searched)
		return strategy == FLASH_WITHIN_STRATEGY && right == RECORDOID;
	if (OidIsValid(support_of(class, FLASH_HASH_PROC)) || left == ANYENUMOID)
		return strategy == BTEqualStrategyNumber && right == left;
	return strategy <= BTMaxStrategyNumber && flash_is_own_filter_key(right);
}

static bool
validate_operator(Form_pg_opclass class, Form_pg_amop member)
{
	if (fits_strategy(class, member))
		return true;

	ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("flash operator class \"%s\" has operator %s, which does not fit strategy %d",
				   NameStr(class->opcname), format_operator(member->amopopr),
				   member->amopstrategy));
	return false;
}

bool
flash_validate(Oid opclass)
{
	HeapTuple tuple = SearchSysCache1(CLAOID, ObjectIdGetDatum(opclass));
	Form_pg_opclass class;
	CatCList *members;
	bool valid;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator class %u", opclass);
	class = (Form_pg_opclass) GETSTRUCT(tuple);

	valid = validate_support(class);
	members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(class->opcfamily));
	for (int i = 0; i < members->n_members; i++)
		valid &= validate_operator(class, (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple));

	ReleaseCatCacheList(members);
	ReleaseSysCache(tuple);
	return valid;
}
