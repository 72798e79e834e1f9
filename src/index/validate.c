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

#include "index/am.h"
#include "index/column.h"

static bool
validate_support(Form_pg_opclass class)
{
	Oid support =
		get_opfamily_proc(class->opcfamily, class->opcintype, class->opcintype, FLASH_TYPE_PROC);

	if (OidIsValid(support) &&
		check_amproc_signature(support, INTERNALOID, true, 1, 1, INTERNALOID))
		return true;

	ereport(
		INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		errmsg("flash operator class \"%s\" lacks support function %d, from internal to internal",
			   NameStr(class->opcname), FLASH_TYPE_PROC));
	return false;
}

static bool
validate_operator(Form_pg_opclass class, Form_pg_amop member)
{
	if (member->amopstrategy <= FLASH_STRATEGIES && member->amoppurpose == AMOP_ORDER &&
		check_amop_signature(member->amopopr, FLOAT8OID, member->amoplefttype,
							 member->amoplefttype))
		return true;

	ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("flash operator class \"%s\" has operator %s, which is not a distance of "
				   "strategy 1 to %d",
				   NameStr(class->opcname), format_operator(member->amopopr), FLASH_STRATEGIES));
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
