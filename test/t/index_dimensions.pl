# Sessions change the dimensions of one index all the time, while others search it and VACUUM runs.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

my $node = start_node('main', 'wal_consistency_checking = generic', allows_streaming => 1);
$node->safe_psql('postgres', <<'END');
CREATE TABLE items (id int, v real[]);
CREATE INDEX items_v ON items USING flash (v);
CREATE SEQUENCE accepted;

-- Whether a value is refused depends on the other sessions.  Any other error ends the run.
CREATE PROCEDURE insert_and_abort(rows int, dimensions int) AS $$
BEGIN
	INSERT INTO items SELECT id, random_vector(id, dimensions) FROM generate_series(1, rows) AS id;
	IF (SELECT v <-> random_vector(rows, dimensions) FROM items ORDER BY 1 LIMIT 1) IS DISTINCT FROM 0 THEN
		RAISE data_corrupted USING MESSAGE = 'the row was not found';
	END IF;
	PERFORM nextval('accepted');
	RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback OR SQLSTATE '22000' THEN
	IF SQLERRM NOT SIMILAR TO 'transaction_rollback|vector has % but index %' THEN
		RAISE;
	END IF;
END $$ LANGUAGE plpgsql SET enable_sort = off;

CREATE PROCEDURE search(dimensions int) AS $$
BEGIN
	PERFORM FROM items ORDER BY v <-> random_vector(0, dimensions) LIMIT 5;
EXCEPTION WHEN SQLSTATE '22000' THEN
	NULL;
END $$ LANGUAGE plpgsql SET enable_sort = off;
END

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $draw = '\set dimensions 1 + 40 * random(0, 4)';
$node->pgbench('--no-vacuum --client=4 --transactions=300 --random-seed=1', 0, [qr{processed: 1200/1200}], [qr/^(pgbench: setting random seed to 1\n)?$/],
	'no session meets a record of other dimensions',
	{
		'insert@10' => "$draw\n\\set rows random(1, 40)\nCALL insert_and_abort(:rows, :dimensions)",
		'search@5' => "$draw\nCALL search(:dimensions)",
		'null@5' => 'INSERT INTO items SELECT generate_series(1, 20)',
		'vacuum@1' => 'VACUUM (TRUNCATE false) items',
	});
cmp_ok($node->safe_psql('postgres', q{SELECT nextval('accepted')}), '>', 10, 'some inserts were accepted');

$node->safe_psql('postgres', add_rows('items', 1, 1500));
$node->wait_for_catchup($standby);
for my $server ($node, $standby)
{
	is($server->safe_psql('postgres', q{SELECT * FROM flash_check('items_v')}), '', $server->name . ' has a sound index');
	searches_work($server, 'items_v', 'with the last dimensions');
}

done_testing();
