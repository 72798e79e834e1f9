\set ECHO none
-- For the tests of a device, after helpers.sql.  Equal results prove nothing if the CPU computed
-- both, so each such test also says which kernels must have run.

-- Raises an error unless each kernel was launched since the last call, or since the test began.
CREATE PROCEDURE assert_launched(VARIADIC kernels text[]) AS $$
DECLARE
	launched text[] := ARRAY(SELECT kernel FROM flash_stat_kernels WHERE calls > 0);
BEGIN
	IF NOT kernels <@ launched THEN
		RAISE 'expected the kernels %, but the device ran %', kernels, launched;
	END IF;
	PERFORM flash_stat_reset_kernels();
END $$ LANGUAGE plpgsql;

SELECT flash_stat_reset_kernels() \gset
\set ECHO all
