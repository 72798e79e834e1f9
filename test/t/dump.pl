# pg_dump and pg_restore bring back every kind of index, and sketches.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashWorkload;
use Test::More;

my $node = start_workload_node('main', 1200, '');
my $dump = $node->basedir . '/dump';
my $state = wear($node);

$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->safe_psql('template1', 'DROP DATABASE postgres; CREATE DATABASE postgres');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--jobs=2', '--dbname=postgres', $dump ], 'restore');
works_as_before($node, $state, 'restored');

done_testing();
