# Images are made again in the background, and go away with their indexes.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

my $node = start_node('main', '');
my $search = 'SET enable_sort = off;
	SELECT id FROM items ORDER BY v <-> topic_vector(42, 2, 16) LIMIT 1';

# Large enough that a query does not wait for the image.
$node->safe_psql('postgres', <<END);
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 40000) ]}
CREATE INDEX items_v ON items USING flash (v);
END

$node->restart;
is(scalar image_files($node), 0, 'a restart removes the image');
is($node->safe_psql('postgres', $search), 42, 'the first query is right');
ok($node->poll_query_until('postgres', "SELECT segments > 0 FROM flash_info('items_v')"),
	'and has an image made, with no further query');
is($node->safe_psql('postgres', $search), 42, 'which gives the same');

$node->safe_psql('postgres', <<END);
DELETE FROM items WHERE id > 3000;
VACUUM FULL items;
END
truncate($_, 100) for image_files($node);
searches_work($node, 'items_v', 'a damaged segment is not used');
like(PostgreSQL::Test::Utils::slurp_file($node->logfile),
	qr/removed damaged flash segment/, 'and the log says so');

# Every way for an index to go, beside one that stays.
$node->safe_psql('postgres', <<END);
SELECT flash_prewarm('items_v');
CREATE INDEX dropped ON items USING flash (v);
DROP INDEX dropped;
BEGIN;
CREATE INDEX rolled_back ON items USING flash (v);
ROLLBACK;
CREATE TEMPORARY TABLE temporary AS TABLE items;
CREATE INDEX ON temporary USING flash (v);
END
$node->safe_psql('template1', 'CREATE DATABASE other TEMPLATE postgres');
is($node->safe_psql('other', "SELECT flash_prewarm('items_v') > 0"), 't', 'a copy has its own image');
$node->safe_psql('postgres', 'DROP DATABASE other');

ok( $node->poll_query_until(
		'postgres', "SELECT count(*) = 1 FROM pg_ls_dir('base/pgsql_tmp') AS directory,
			pg_ls_dir('base/pgsql_tmp/' || directory, true, false)"),
	'the images of indexes that are gone are swept');
is( $node->safe_psql('postgres', "SELECT segments FROM flash_info('items_v')"),
	scalar image_files($node), 'the other is kept');
cmp_ok(scalar image_files($node), '>', 0, 'with its files');

done_testing();
