# PageRank under each value of flash.device, when the service cannot start.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "flash.device_program = '" . $node->basedir . "/missing'");
$node->start;
$node->safe_psql('postgres', 'CREATE EXTENSION flash');

# The rows, or the error.  For one thread, these walks are enough for "auto" to want a GPU.
sub ranks
{
	my ($device) = @_;
	my (undef, $out, $err) = $node->psql('postgres', qq{
		SET flash.device = $device;
		SET flash.threads = 1;
		SELECT * FROM flash_pagerank('VALUES (1, 2), (2, 3)', walks => 300000)});
	return $out . $err;
}

my $expected = ranks('cpu');
like($expected, qr/^3\|0\.47.*\n2\|0\.34.*\n1\|0\.18/, 'cpu');
is(ranks('auto'), $expected, 'auto');
like(ranks('gpu'), qr/ERROR:  could not use a GPU: .*missing/, 'gpu');
like(ranks('opencl'), qr/ERROR:  could not use an OpenCL device: .*missing/, 'opencl');
is(ranks('auto'), $expected, 'auto after the errors');

done_testing();
