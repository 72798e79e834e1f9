/*
 * sketch_key.c
 *	  Gives values their canonical bytes, which stored sketches depend on.
 *
 * Equal values have equal bytes, on any machine and under any settings.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/inet.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

#include "pg/common/compat.h"
#include "pg/sketch/sketch_key.h"

#define FLOAT4_NAN 0x7fc00000
#define FLOAT8_NAN INT64CONST(0x7ff8000000000000)

/* The first SQL type that is listed for a key type can represent all its keys. */
static const FlashKeySource sources[] = {
	{NUMERICOID, FLASH_KEY_NUMBER},		 {INT2OID, FLASH_KEY_NUMBER},
	{INT4OID, FLASH_KEY_NUMBER},		 {INT8OID, FLASH_KEY_NUMBER},
	{TEXTOID, FLASH_KEY_TEXT},			 {VARCHAROID, FLASH_KEY_TEXT},
	{BPCHAROID, FLASH_KEY_BPCHAR},		 {NAMEOID, FLASH_KEY_TEXT},
	{ANYENUMOID, FLASH_KEY_TEXT},		 {BYTEAOID, FLASH_KEY_BYTEA},
	{BOOLOID, FLASH_KEY_BOOLEAN},		 {FLOAT4OID, FLASH_KEY_FLOAT4},
	{FLOAT8OID, FLASH_KEY_FLOAT8},		 {UUIDOID, FLASH_KEY_UUID},
	{DATEOID, FLASH_KEY_DATE},			 {TIMEOID, FLASH_KEY_TIME},
	{TIMESTAMPOID, FLASH_KEY_TIMESTAMP}, {TIMESTAMPTZOID, FLASH_KEY_TIMESTAMPTZ},
	{INETOID, FLASH_KEY_INET},			 {CIDROID, FLASH_KEY_INET},
};

FlashKeySource
flash_key_source(Oid type, Oid collation)
{
	Oid base = getBaseType(type);

	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("nondeterministic collations are not supported for sketches"),
				errhint("Normalize the text, with lower() for example, and add COLLATE \"C\"."));
	if (type_is_enum(base))
		base = ANYENUMOID;
	for (size_t i = 0; i < lengthof(sources); i++)
		if (sources[i].type == base)
			return sources[i];
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a sketch cannot count values of type %s", format_type_be(type)),
			errhint("Cast them to text."));
}

Oid
flash_key_sql_type(FlashKeyType type)
{
	for (size_t i = 0; i < lengthof(sources); i++)
		if (sources[i].key_type == type)
			return sources[i].type;
	return InvalidOid;
}

static inline void
set_bytes(FlashSketchKey *key, const void *bytes, size_t size)
{
	key->bytes = bytes;
	key->size = size;
}

static inline void
set_word(FlashSketchKey *key, size_t size, uint64 word)
{
	flash_store_word(key->space, size, word);
	set_bytes(key, key->space, size);
}

static inline void
set_integer(FlashSketchKey *key, int64 integer)
{
	key->space[0] = 0;
	flash_store_word(key->space + 1, sizeof(int64), integer);
	set_bytes(key, key->space, 1 + sizeof(int64));
}

static void
set_numeric(FlashSketchKey *key, Numeric number)
{
	char *digits = numeric_normalize(number);
	char *end;
	int64 integer;

	errno = 0;
	integer = strtoll(digits, &end, 10);
	if (errno == 0 && *end == '\0')
		set_integer(key, integer);
	else
		set_bytes(key, digits, strlen(digits));
}

/* SQL_ASCII says nothing of what its bytes mean, so they are taken as they are. */
static int
key_encoding(void)
{
	return GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8;
}

static void
set_text(FlashSketchKey *key, const char *text, size_t size)
{
	const char *converted = pg_server_to_any(text, (int) size, key_encoding());

	set_bytes(key, converted, converted == text ? size : strlen(converted));
}

static void
set_string(FlashSketchKey *key, const char *string)
{
	set_text(key, string, strlen(string));
}

static void
set_varlena(FlashSketchKey *key, Oid type, struct varlena *value)
{
	char *bytes = VARDATA_ANY(value);
	int size = VARSIZE_ANY_EXHDR(value);

	if (type == BYTEAOID)
		set_bytes(key, bytes, size);
	else
		set_text(key, bytes, type == BPCHAROID ? bpchartruelen(bytes, size) : size);
}

static void
set_inet(FlashSketchKey *key, inet *address)
{
	key->space[0] = ip_bits(address);
	memcpy(key->space + 1, ip_addr(address), ip_addrsize(address));
	set_bytes(key, key->space, 1 + ip_addrsize(address));
}

/* A float's Datum has the bits of the integer of its size. */
static void
set_value(FlashSketchKey *key, Oid type, Datum value)
{
	switch (type)
	{
		case INT2OID:
			set_integer(key, DatumGetInt16(value));
			break;
		case INT4OID:
			set_integer(key, DatumGetInt32(value));
			break;
		case INT8OID:
			set_integer(key, DatumGetInt64(value));
			break;
		case NUMERICOID:
			set_numeric(key, DatumGetNumeric(value));
			break;
		case NAMEOID:
			set_string(key, NameStr(*DatumGetName(value)));
			break;
		case ANYENUMOID:
			set_string(key, DatumGetCString(DirectFunctionCall1(enum_out, value)));
			break;
		case BOOLOID:
			set_word(key, 1, DatumGetBool(value));
			break;
		case FLOAT4OID:
			set_word(key, sizeof(float4),
					 isnan(DatumGetFloat4(value)) ? FLOAT4_NAN
					 : DatumGetFloat4(value) == 0 ? 0
												  : DatumGetInt32(value));
			break;
		case FLOAT8OID:
			set_word(key, sizeof(float8),
					 isnan(DatumGetFloat8(value)) ? FLOAT8_NAN
					 : DatumGetFloat8(value) == 0 ? 0
												  : DatumGetInt64(value));
			break;
		case UUIDOID:
			set_bytes(key, DatumGetUUIDP(value)->data, UUID_LEN);
			break;
		case DATEOID:
			set_word(key, sizeof(int32), DatumGetInt32(value));
			break;
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			set_word(key, sizeof(int64), DatumGetInt64(value));
			break;
		case INETOID:
		case CIDROID:
			set_inet(key, DatumGetInetPP(value));
			break;
		default:
			set_varlena(key, type, PG_DETOAST_DATUM_PACKED(value));
	}
}

static bool
is_number(FlashKeyType type)
{
	return type == FLASH_KEY_NUMBER || type == FLASH_KEY_FLOAT4 || type == FLASH_KEY_FLOAT8;
}

/*
 * Converts a float that its shortest text would turn into another number than the one that it
 * equals: any real to a double, and a whole number to a bigint.  Returns false for all others.
 */
static bool
set_float_exactly(FlashSketchKey *key, Oid type, Datum value, FlashKeyType wanted)
{
	double number = type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);

	if (wanted == FLASH_KEY_FLOAT8)
		set_value(key, FLOAT8OID, Float8GetDatum(number));
	else if (wanted == FLASH_KEY_NUMBER && number == rint(number) && FLOAT8_FITS_IN_INT64(number))
		set_integer(key, (int64) number);
	else
		return false;
	return true;
}

void
flash_sketch_key(FlashKeySource source, Datum value, FlashKeyType wanted, FlashSketchKey *key)
{
	Oid type, input, parameter;
	char *text;

	set_value(key, source.type, value);
	if (source.key_type == wanted || wanted == FLASH_KEY_UNKNOWN)
		return;
	if ((source.type == FLOAT4OID || source.type == FLOAT8OID) &&
		set_float_exactly(key, source.type, value, wanted))
		return;

	/* A literal or a parameter that has no type arrives as text. */
	type = flash_key_sql_type(wanted);
	if (!flash_key_is_string(source.key_type) && !(is_number(source.key_type) && is_number(wanted)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("sketch has keys of type %s, not %s", format_type_be(type),
					   format_type_be(source.type)),
				errhint("Cast the value."));
	text = flash_sketch_key_text(source.key_type, &(FlashHeavyKey){0, key->bytes, key->size});
	getTypeInputInfo(type, &input, &parameter);
	set_value(key, type, OidInputFunctionCall(input, text, parameter, -1));
}

/* A sketch from outside may list any bytes, which the conversion verifies. */
static char *
text_of_bytes(const FlashHeavyKey *key)
{
	const char *bytes = (const char *) key->bytes;
	int size = (int) key->size;

	if (key->is_cut)
		size = pg_encoding_mbcliplen(key_encoding(), bytes, size, size);
	bytes = pg_any_to_server(bytes, size, key_encoding());
	return bytes == (const char *) key->bytes ? pnstrdup(bytes, size) : pstrdup(bytes);
}

static Datum
inet_of_key(const FlashHeavyKey *key)
{
	inet *address = palloc0(sizeof(inet));

	ip_family(address) = key->size == 1 + 4 ? PGSQL_AF_INET : PGSQL_AF_INET6;
	ip_bits(address) = key->bytes[0];
	memcpy(ip_addr(address), key->bytes + 1, key->size - 1);
	SET_INET_VARSIZE(address);
	return InetPGetDatum(address);
}

static char *
output(FlashKeyType type, Datum value)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(flash_key_sql_type(type), &function, &is_varlena);
	return OidOutputFunctionCall(function, value);
}

char *
flash_sketch_key_text(FlashKeyType type, const FlashHeavyKey *key)
{
	int64 word = (int64) flash_load_word(key->bytes, Min(key->size, sizeof(int64)));

	switch (type)
	{
		case FLASH_KEY_NUMBER:
			if (key->bytes[0] != 0)
				return text_of_bytes(key);
			return psprintf(INT64_FORMAT, (int64) flash_load_word(key->bytes + 1, sizeof(int64)));
		case FLASH_KEY_TEXT:
		case FLASH_KEY_BPCHAR:
			return text_of_bytes(key);
		case FLASH_KEY_BYTEA:
			return output(type, PointerGetDatum(cstring_to_text_with_len((const char *) key->bytes,
																		 (int) key->size)));
		case FLASH_KEY_BOOLEAN:
			return pstrdup(word != 0 ? "true" : "false");
		case FLASH_KEY_FLOAT4:
			return float_to_shortest_decimal(DatumGetFloat4(Int32GetDatum((int32) word)));
		case FLASH_KEY_FLOAT8:
			return double_to_shortest_decimal(DatumGetFloat8(Int64GetDatum(word)));
		case FLASH_KEY_UUID:
			return output(type, PointerGetDatum(key->bytes));
		case FLASH_KEY_INET:
			return output(type, inet_of_key(key));
		case FLASH_KEY_DATE:
			if (IS_VALID_DATE((int32) word) || DATE_NOT_FINITE((int32) word))
				return output(type, DateADTGetDatum((int32) word));
			break;
		case FLASH_KEY_TIME:
			if (word >= 0 && word <= USECS_PER_DAY)
				return output(type, TimeADTGetDatum(word));
			break;
		default:
			if (IS_VALID_TIMESTAMP(word) || TIMESTAMP_NOT_FINITE(word))
				return output(type, TimestampGetDatum(word));
	}
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("sketch lists a key that is out of range for type %s",
				   format_type_be(flash_key_sql_type(type))));
}
