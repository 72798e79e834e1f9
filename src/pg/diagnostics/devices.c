/*
 * devices.c
 *	  flash_devices(): the OpenCL devices that the server can see.
 *
 * They are listed by a separate process, so this works even if the device service cannot start.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "pg/call/output.h"
#include "pg/gpu/program.h"
#include "pg/gpu/service.h"

enum
{
	FIELD_NUMBER,
	FIELD_TYPE,
	FIELD_NAME,
	FIELD_PLATFORM,
	FIELD_MEMORY,
	FIELD_REJECTION,
	FIELDS
};

PG_FUNCTION_INFO_V1(flash_devices);

static void
end_program(int code, Datum program)
{
	flash_program_end((FlashProgram *) DatumGetPointer(program));
}

static void
put_device(FlashOutput *output, List *fields)
{
	FlashRun run = flash_current_run();
	const char *rejection = list_nth(fields, FIELD_REJECTION);
	bool is_usable = rejection[0] == '\0';
	int number = pg_strtoint32(list_nth(fields, FIELD_NUMBER));

	flash_put(output, Int32GetDatum(number));
	flash_put_text(output, list_nth(fields, FIELD_NAME));
	flash_put_text(output, list_nth(fields, FIELD_TYPE));
	flash_put(output, BoolGetDatum(is_usable));
	flash_put(output, BoolGetDatum(run.number != 0 && run.device == number));
	flash_put_text(output, list_nth(fields, FIELD_PLATFORM));
	flash_put(output, Int64GetDatum(strtoi64(list_nth(fields, FIELD_MEMORY), NULL, 10)));
	flash_put_text(output, is_usable ? NULL : rejection);
	flash_end_row(output);
}

static void
put_devices(FlashOutput *output, FlashProgram *program)
{
	FlashLineType type;
	List *fields;

	while ((type = flash_program_read(program, &fields)) != FLASH_NO_LINE)
		if (type == FLASH_DEVICE_LINE && list_length(fields) == FIELDS)
			put_device(output, fields);
}

Datum
flash_devices(PG_FUNCTION_ARGS)
{
	static const char *const arguments[] = {"list", NULL};
	FlashProgram *program = palloc(sizeof(FlashProgram));
	FlashOutput output = flash_output_begin(fcinfo);

	flash_program_start(program, arguments);
	PG_ENSURE_ERROR_CLEANUP(end_program, PointerGetDatum(program));
	{
		put_devices(&output, program);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_program, PointerGetDatum(program));

	if (!flash_program_end(program))
		ereport(NOTICE, errmsg("no device is usable: %s", program->cause));
	return (Datum) 0;
}
