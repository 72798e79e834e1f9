# After a failover, pg_rewind gives the old primary the new one's image, and its own is not trusted.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use File::Basename qw(basename);
use FlashImages;
use FlashNode;
use Test::More;

my $old = start_image_node('old', 'wal_keep_size = 64MB', allows_streaming => 1);
my $old_image = image_directory($old);
my $saved = $old->backup_dir . '/image';

$old->backup('backup');
my $new = PostgreSQL::Test::Cluster->new('new');
$new->init_from_backup($old, 'backup', has_streaming => 1);
$new->start;
$old->wait_for_catchup($new);
$new->promote;

# The histories part.  The new one has more of everything, so that no file of the old looks too new.
sql($old, add_rows('items', 3001, 5000) . prewarm() . remove_rows('id % 20 = 3'));
sql($new, other_rows(3001, 6000) . prewarm() . remove_rows('id % 20 IN (4, 5)') . 'CHECKPOINT');
$old->stop;
copy_files($old_image, $saved);

$old->command_ok([ 'pg_rewind', '--no-sync', '--target-pgdata', $old->data_dir, '--source-server', $new->connstr('postgres') ],
	'pg_rewind');
is_deeply([ map { basename($_) } current_files($old_image) ], [ map { basename($_) } current_files(image_directory($new)) ],
	'the old primary has the files of the new one');

my $versions = file_versions($old_image);
$old->append_conf('postgresql.conf', 'port = ' . $old->port);
$old->enable_streaming($new);
$old->start;
$new->wait_for_catchup($old);
keeps($old, $versions, 'the rewound server');

unlink(current_files($old_image));
my @files = copy_files($saved, $old_image);
discards($old, \@files, 'another timeline', 'its own files, put back');

done_testing();
