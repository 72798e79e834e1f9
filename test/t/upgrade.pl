# pg_upgrade keeps every kind of index without rebuilding it, and sketches.
#
# FLASH_OLD_BINDIR has the programs of an older PostgreSQL, in which flash is installed too.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashWorkload;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

my $old_bindir = $ENV{FLASH_OLD_BINDIR}
  or plan skip_all => 'it needs two versions of PostgreSQL: ./dev test --postgres 15,18';

# The versions differ in what they default to.
my @initdb = (extra => [qw(--data-checksums --locale=C --encoding=UTF8)]);
my $preload = 'shared_preload_libraries = flash';
my $old = start_workload_node('old', 1200, $preload, @initdb, install_path => dirname($old_bindir));
my $new = start_node('new', $preload, @initdb);

run($old, 'DROP EXTENSION IF EXISTS vector CASCADE; DELETE FROM kinds WHERE to_regtype(type) IS NULL')
  unless run($new, "SELECT name FROM pg_available_extensions WHERE name = 'vector'");
$new->safe_psql('template1', 'DROP DATABASE postgres; CREATE DATABASE postgres');
cmp_ok($old->pg_version->major, '<', $new->pg_version->major, 'the old server is older');

my $state = wear($old);
run($old, 'SELECT flash_prewarm(index) FROM indexes');
my $pages = 'SELECT md5(pg_read_binary_file(pg_relation_filepath(index))) FROM indexes';
my $old_pages = run($old, "CHECKPOINT; $pages");

# 15.20 keeps a version among the options of each column, which 18.6, an earlier release, rejects.
run($old, "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions[1] LIKE 'pg_attver=%'");
$_->stop for $old, $new;

chdir($new->basedir) or die "could not enter the new server's directory: $!";
$new->command_ok(
	[   'pg_upgrade', '--no-sync', '--retain', "--old-bindir=$old_bindir", '--old-datadir=' . $old->data_dir,
		'--new-datadir=' . $new->data_dir, '--socketdir=' . $new->host,
		'--old-port=' . $old->port, '--new-port=' . $new->port ],
	'upgrade');
chdir($FindBin::RealBin);
diag(map { slurp_file($_) =~ /^(pg_restore: error: .*)/ms } glob('"' . $new->data_dir . '/pg_upgrade_output.d/*/log/*"'));

# The old server has images, so a launcher would have stayed until it was shut down.
my ($server_log) = glob('"' . $new->data_dir . '/pg_upgrade_output.d/*/log/pg_upgrade_server.log"');
unlike(slurp_file($server_log), qr/flash sweeper/, 'no launcher runs meanwhile');
is(scalar image_files($new), 0, 'the images are left behind');

$new->start;
is(run($new, $pages), $old_pages, 'the indexes are the old files');
ok($new->poll_query_until('postgres', 'SELECT every(segments > 0) FROM indexes, flash_info(index)'),
	'they get images with no search');
$new->stop;

# The indexes keep their file numbers, so the old images have the right names.
system_or_bail('rm', '-r', $new->data_dir . '/pg_flash');
system_or_bail('cp', '-a', $old->data_dir . '/pg_flash', $new->data_dir);
my @copied = grep {/\.segment$/} image_files($new);
$new->start;
is_sound($new, 'with the old images copied over');
ok(@copied && !(grep {-e} @copied), 'those are discarded');
like(slurp_file($new->logfile), qr/DETAIL: +It was made by another cluster/, 'and the log says why');
works_as_before($new, $state, 'upgraded');

done_testing();
