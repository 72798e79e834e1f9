# A standby answers as its primary does while it replays, keeps its images current, and can take over.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashWorkload;
use Test::More;

# Replay waits for the standby's queries, instead of cancelling them.
my $plan = { seed => $ENV{FLASH_SEED} // 1, rows => 1500, max_pause => 20 };
my $primary = start_workload_node('primary', $plan->{rows}, <<'END', allows_streaming => 1);
wal_consistency_checking = generic
max_standby_streaming_delay = -1
wal_keep_size = 1GB
END

run($primary, <<'END');
CREATE UNLOGGED TABLE unlogged (id int, v real[]);
CREATE INDEX unlogged_v ON unlogged USING flash (v);
END

# The standby is never asked to search these.
sub add_sets
{
	my ($first, $last) = @_;

	return "INSERT INTO sets SELECT id, ARRAY[id, id + 1] FROM generate_series($first, $last) AS id;";
}
my $create_sets = 'CREATE TABLE sets (id int, members int[]);' . add_sets(1, 1500)
  . 'CREATE INDEX sets_members ON sets USING flash (members) WITH (buckets = lsh);';
run($primary, $create_sets);

my $writers = start_clients($primary, $plan, qw(writers vacuum));
wait_for_events($primary, 'write', 'vacuum');
$primary->backup('backup');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'shared_preload_libraries = flash');
$standby->start;
is(run($standby, "SELECT segments FROM flash_info('sets_members')"), 1, 'a backup has the images');
is_sound($standby, 'a backup that was taken among writers');

sub agrees
{
	my ($name) = @_;
	my $answers = 'SELECT answers(); SELECT rows, null_rows, page_bytes FROM indexes, flash_info(index)';

	catch_up($primary, $standby);
	is(run($standby, $answers), run($primary, $answers), "$name: the same answers");
	is_sound($standby, $name);
}

my $readers = start_clients($standby, $plan, 'readers');
wait_for_events($standby, searches($standby));
stop_clients($writers);
run($primary, 'CREATE DATABASE other;' . add_sets(1501, 4000));
$primary->safe_psql('other', "CREATE EXTENSION flash; $create_sets");
agrees('inserts, updates and VACUUM');

run($primary, "SET wal_consistency_checking = ''; BEGIN; TRUNCATE items; CALL put_items(1, 1500, 1); COMMIT");
agrees('TRUNCATE');
run($primary, 'REINDEX TABLE items; CALL put_items(1401, 1520, 2)');
agrees('REINDEX');
stop_clients($readers);

my $tallies = tallies($standby);
is_deeply([ grep { $tallies->{$_}{wrong} || $tallies->{$_}{lost} } sort keys %$tallies ],
	[], 'no search had a wrong row or lost one meanwhile');

run($primary, 'VACUUM (INDEX_CLEANUP ON) items');
cursors_outlast_reuse($primary, $standby);
agrees('slots that were reused under its images');
is(join("\n", map { complaints($_) } $primary, $standby), '', 'no error');

my (undef, undef, $error) = $standby->psql('postgres', "SELECT flash_info('unlogged_v')");
like($error, qr/cannot access temporary or unlogged relations during recovery/, 'an unlogged index is refused');
is(run($standby, "SELECT indexrelname, state FROM flash_stat_indexes WHERE relname IN ('sets', 'unlogged') ORDER BY 1"),
	"sets_members|valid\nunlogged_v|inaccessible", 'and flash_stat_indexes says so');

# A worker leaves up to 64 pages of new rows, at 15 to a page, if nobody searches them.
sub image_is_current
{
	my ($database, $rows, $name) = @_;
	my $query = "SELECT rows = $rows AND unfolded_rows < 1000 FROM flash_info('sets_members')";

	ok(eventually(sub { $standby->safe_psql($database, $query) eq 't' }), $name);
}
image_is_current('postgres', 4000, 'rows that are replayed get a segment, with no search');
image_is_current('other', 1500, 'and so does a new index in a new database');

sub segment_files
{
	my $number = run($standby, "SELECT pg_relation_filenode('sets_members')");

	return [ grep { m{\.$number\.[^/]*/[^/]*\.segment$} && !/pgsql_tmp/ } image_files($standby) ];
}

run($primary, 'DROP DATABASE other');
catch_up($primary, $standby);
ok(eventually(sub { !run($standby, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'flash upkeep'") }),
	'while nothing is replayed, no worker runs');

my $answers = run($primary, 'SELECT answers()');
my $files = segment_files();
ok(@$files, 'the standby has segments');
$primary->stop('immediate');
$standby->restart;
$standby->promote;
is(run($standby, 'SELECT answers()'), $answers, 'after a failover: the same answers');
image_is_current('postgres', 4000, 'after a failover: the image is current');
is_deeply(segment_files(), $files, 'and has the same files');

is( run($standby, <<'END'), "0\nt", 'after a failover: the other indexes are right at once, and have images within 30 queries');
SELECT sum((verdict).wrong + (verdict).lost) FROM (SELECT audit(kind, form, query_id) AS verdict
	FROM kinds AS kind, forms AS form, generate_series(1, 30) AS query_id WHERE form.name = 'limit' OFFSET 0) AS audits;
SELECT every(unfolded_rows < rows / 10) FROM indexes, flash_info(index);
END

run($standby, 'DELETE FROM items WHERE id % 9 = 1; VACUUM items; CALL put_items(1, 100, 3);' . add_rows('unlogged', 1, 1500));
is_sound($standby, 'rows that came after the failover');
searches_work($standby, 'unlogged_v', 'an unlogged index after it');

done_testing();
