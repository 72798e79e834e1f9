# A lost image is made again, and old ones are removed, in the background or else by searches.
use strict;
use warnings FATAL => 'all';

use File::Path qw(remove_tree);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('main', '');
my $search = 'SET enable_sort = off;
	SELECT id FROM items ORDER BY v <-> topic_vector(42, 2, 16) LIMIT 1';

sub images { return glob('"' . $node->data_dir . '/pg_flash/*"') }

sub restart_without_images
{
	$node->stop;
	remove_tree($node->data_dir . '/pg_flash');
	$node->start;
}

# It has no database, so pg_stat_activity leaves it out.
sub sweeper
{
	my ($server) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
	my $process = sub { eval { slurp_file("/proc/$_[0]/$_[1]") } // '' };

	return grep { $process->($_, 'status') =~ /^PPid:\s*$server$/m && $process->($_, 'cmdline') =~ /flash sweeper/ }
	  map { m{(\d+)$} } glob('/proc/[0-9]*');
}

# Large enough that a query does not wait for the image.
$node->safe_psql('postgres', <<END);
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 40000) ]}
CREATE INDEX items_v ON items USING flash (v);
END

restart_without_images();
is($node->safe_psql('postgres', $search), 42, 'the first query is right');
ok($node->poll_query_until('postgres', "SELECT segments > 0 FROM flash_info('items_v')"),
	'and has an image made, with no further query');
is($node->safe_psql('postgres', $search), 42, 'which gives the same');

# What is meant for a database's clients does not stop the worker.
sub image_is_made
{
	my ($option, $name) = @_;

	restart_without_images();
	my $session = $node->background_psql('postgres');
	$node->safe_psql('template1', "ALTER DATABASE postgres $option");
	$session->query_safe($search);
	ok(eventually(sub { $session->query_safe("SELECT segments FROM flash_info('items_v')") }), $name);
	$session->quit;
	$node->safe_psql('template1', 'ALTER DATABASE postgres RESET ALL; ALTER DATABASE postgres ALLOW_CONNECTIONS true');
}
image_is_made('ALLOW_CONNECTIONS false', 'also where no one may connect any more');
SKIP:
{
	skip 'transaction_timeout needs PostgreSQL 17', 1 if $node->pg_version < 17;
	image_is_made('SET transaction_timeout = 1', 'and if that takes longer than transaction_timeout');
}

# The image has 5 MB, and so has the room beside it.  All rows together now need more.
$node->safe_psql('postgres', add_rows('items', 40001, 52000));
$node->safe_psql('postgres', <<END);
SET flash.max_image_size = '10MB';
SELECT count(*) FROM flash_knn_graph('items_v', 1, key => 'id', sources => 'id <= 100');
END
is($node->safe_psql('postgres', "SELECT segments, unfolded_rows < 200 FROM flash_info('items_v')"),
	'2|t', 'with no room to train all rows again, the new ones get a segment');
searches_work($node, 'items_v', 'which is right');

$node->safe_psql('postgres', 'DELETE FROM items WHERE id > 3000; VACUUM FULL items');

my $session = $node->background_psql('postgres');
is($session->query_safe($search), 42, 'a search');
ok(kill('TERM', sweeper()), 'the sweeper is ended');
ok(eventually(sub { $session->query_safe($search) && sweeper() == 1 && slurp_file($node->logfile) =~ /"flash sweeper".* exited/ }),
	'and a search starts another');
$node->safe_psql('postgres', 'DROP INDEX items_v');
ok(eventually(sub { !(() = images()) && !sweeper() }), 'the last index leaves no file and no process');
$session->quit;

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->safe_psql('postgres', add_rows('items', 3001, 25000) . 'CREATE INDEX items_v ON items USING flash (v)');
restart_without_images();
ok(eventually(sub { $node->safe_psql('postgres', $search) == 42 or die 'a wrong row'; image_files($node) }),
	'with no worker slot, searches make the image');
$node->safe_psql('postgres', 'CREATE INDEX dropped ON items USING flash (v) WHERE id < 2000; DROP INDEX dropped');
is(scalar(() = images()), 2, 'and a dropped one stays');
ok(eventually(sub { $node->safe_psql('postgres', $search); (() = images()) == 1 }), 'until they sweep it');

unlike(slurp_file($node->logfile), qr/terminating any other active server processes/, 'the server has not crashed');

done_testing();
