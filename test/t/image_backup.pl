# A base backup that is taken while files come and go can be verified, and its images are used.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashImages;
use FlashNode;
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file system_or_bail);
use Test::More;

# Of FlashMeta.removed, in the metapage.
my $REMOVED_OFFSET = 96;

my $node = start_image_node('main', 'flash.max_workers = 2', allows_streaming => 1, extra => ['--data-checksums']);
my $has_incremental = $node->pg_version >= 17;

# Large OIDs make the longest paths, and a backup fails if one has more than 99 bytes.
$node->stop;
system_or_bail('pg_resetwal', '--next-oid=4000000000', $node->data_dir);
$node->append_conf('postgresql.conf', 'summarize_wal = on') if $has_incremental;
$node->start;

# Nothing changes in the first database during a backup, and everything does in the second.
sql($node, remove_rows('id % 20 = 0') . <<'END');
CREATE UNLOGGED TABLE unlogged AS TABLE items;
CREATE INDEX ON unlogged USING flash (v);
END
$node->safe_psql('template1', 'CREATE DATABASE busy TEMPLATE postgres');

my $script = $node->basedir . '/load';
append_to_file($script, <<'END');
\set part random(0, 2)
UPDATE items SET v = v[2:] || v[1] WHERE id % 3 = :part AND v IS NOT NULL;
VACUUM (INDEX_CLEANUP ON) items;
SELECT flash_prewarm('items_v');
\sleep 20 ms
END
my $busy_image = in_database('busy', sub { image_directory($node) });
my $image = image_directory($node) =~ s{.*/(?=pg_flash/)}{}r;

sub back_up_under_load
{
	my ($name, @options) = @_;
	my $path = $node->backup_dir . "/$name";
	my $load = IPC::Run::start([ qw(pgbench --no-vacuum --time=86400), "--file=$script", $node->connstr('busy') ]);
	my $files = sub { join(' ', current_files($busy_image)) };
	my $before = $files->();

	wait_until('the load changes the image', sub { $files->() && $files->() ne $before });
	$node->backup($name, backup_options => \@options);
	$load->signal('TERM');
	$load->finish;

	$node->command_ok([ 'pg_verifybackup', $path ], "$name: pg_verifybackup");
	is_deeply([ glob("\"$path/pg_flash/\"{,*/}pgsql_tmp*") ], [], "$name: no draft, replaced file or unlogged image");
	return $path;
}

sub restore
{
	my ($name, $path) = @_;
	my $restored = clone_node($name, $path);
	my $versions = file_versions($restored->data_dir . "/$image");

	$restored->start;
	keeps($restored, $versions, $name);
	is(blocks_read($restored), blocks_read($node), "$name: its deletion bitmap is used");
	in_database('busy', sub { is_right($restored, "$name, the index that was written to") });
	unlike(slurp_file($restored->logfile), qr/DETAIL: +It (was made|is newer)/, "$name: every file is of its history");
	$restored->stop('immediate');
}

my $full = back_up_under_load('full');
restore('restored', $full);

SKIP:
{
	skip 'incremental backups need PostgreSQL 17', 1 unless $has_incremental;
	my $combined = $node->backup_dir . '/combined';

	sql($node, add_rows('items', 3001, 5000) . prewarm() . remove_rows('id % 20 = 1'));
	my $incremental = back_up_under_load('incremental', "--incremental=$full/backup_manifest");
	$node->command_ok([ 'pg_combinebackup', '--no-sync', "--output=$combined", $full, $incremental ], 'pg_combinebackup');
	$node->command_ok([ 'pg_verifybackup', $combined ], 'combined: pg_verifybackup');
	restore('combined', $combined);
}

# The metapage of an index in a tablespace is made to say that VACUUM has removed 10^12 records.
# The load may have left so many dead rows that removing them would replace the segment.
my $metapage = in_database('busy', sub {
	sql($node, "VACUUM (INDEX_CLEANUP ON) items; SET allow_in_place_tablespaces = on; CREATE TABLESPACE other LOCATION '';
		ALTER INDEX items_v SET TABLESPACE other; SELECT pg_relation_filepath('items_v')");
});
$node->stop;
system_or_bail(qw(pg_checksums --no-sync --disable), $node->data_dir);
open(my $file, '+<:raw', $node->data_dir . "/$metapage") or die "could not open $metapage: $!";
seek($file, $REMOVED_OFFSET, 0) && print($file pack('Q', 10**12)) && close($file) or die "could not write $metapage: $!";
$node->start;
in_database('busy', sub {
	sql($node, prewarm() . remove_rows('id % 20 = 2'));
	like(file_versions(image_directory($node), 'deletions')->[0], qr/\.deletions /, 'an old index has a bitmap');
});
$node->command_ok([ qw(pg_basebackup --no-sync --checkpoint=fast --target=blackhole --wal-method=none) ],
	'and its paths are short enough for a backup');

done_testing();
