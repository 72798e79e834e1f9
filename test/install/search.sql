-- What an installed flash must do: index rows and find them, on the CPU and through its service.
CREATE EXTENSION flash;
\ir ../support/helpers.sql

CREATE TABLE items AS SELECT id, topic_vector(id, id % 20, 32) AS v FROM generate_series(1, 20000) AS id;
CREATE INDEX items_v ON items USING flash (v);
CREATE VIEW queries AS SELECT topic_vector(-i, i, 32) FROM generate_series(0, 9) AS i;

DO $$
BEGIN
	PERFORM flash_prewarm('items_v');
	ASSERT recall('items_v', '<=>', 'TABLE queries') >= 0.95, 'recall on the CPU';

	SET flash.device = opencl;
	PERFORM flash_prewarm('items_v');
	ASSERT recall('items_v', '<=>', 'TABLE queries') >= 0.95, 'recall on the device';
	ASSERT (SELECT bool_or(in_use) FROM flash_devices()), 'a device is in use';

	ASSERT EXISTS (SELECT FROM pg_available_extension_versions WHERE name = 'flash_pgvector'),
		'flash_pgvector is installed';

	IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN
		CREATE EXTENSION flash_pgvector CASCADE;
		CREATE TABLE vectors AS SELECT v::vector FROM items;
		CREATE INDEX vectors_v ON vectors USING flash (v vector_cosine_ops);
		ASSERT recall('vectors_v', '<=>', 'TABLE queries') >= 0.95, 'recall with pgvector';
	END IF;
END $$;
