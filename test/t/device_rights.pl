# Which images a role's queries may evict from the device.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashService;
use Test::More;

my $node = start_device_node();
my ($faulty) = faulty_program();

# Each image has 3.7 MB, so the budget has room for one and a half.
my %owners = (alice_a => 'alice', alice_b => 'alice', bob_a => 'bob');
$node->safe_psql('postgres', 'CREATE ROLE alice; CREATE ROLE bob; CREATE ROLE reader');
$node->safe_psql('postgres', <<END) for sort keys %owners;
SET flash.device = cpu;
CREATE TABLE $_ AS TABLE items;
CREATE INDEX ${_}_v ON $_ USING flash (v);
ALTER TABLE $_ OWNER TO $owners{$_};
GRANT SELECT ON $_ TO reader;
END

sub restart
{
	restart_with('flash.device_program' => $faulty, 'flash.device_memory' => shift);
	$node->safe_psql('postgres', "SET flash.device = cpu; SELECT flash_prewarm('${_}_v')") for keys %owners;
	$node->safe_psql('postgres', "SET flash.device = gpu; SELECT flash_prewarm('alice_a_v')");
}

# The tables whose images are wholly on the device.
sub resident
{
	return $node->safe_psql('postgres', <<~'END');
		SELECT string_agg(name, ' ' ORDER BY name)
		FROM unnest('{alice_a, alice_b, bob_a}'::text[]) AS name, flash_info((name || '_v')::regclass)
		WHERE device_bytes = image_bytes
		END
}

sub search_of
{
	return $search =~ s/items/$_[0]/r;
}

# Passes if the search gives the rows of a sort, and leaves these images on the device.  The one that
# is there is searched first, so it is in use however slow the machine is.
sub search_leaves
{
	my ($role, $device, $table, $expected, $name) = @_;
	my $statement = search_of($table);
	my $exact = outcome('cpu', "SET enable_indexscan = off; $statement");
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(outcome('gpu', search_of(resident()) . "; SET ROLE $role; SET flash.device = $device; $statement"),
		"$exact\n$exact", "$name: the rows");
	is(resident(), $expected, $name);
}

restart('5600kB');
like($node->safe_psql('postgres', 'EXPLAIN ' . search_of($_)), qr/\b${_}_v\b/, "the plan for $_") for sort keys %owners;
is(resident(), 'alice_a', 'an image is on the device');

search_leaves('bob', 'gpu', 'bob_a', 'alice_a', 'another owner streams through the room that is left');
search_leaves('bob', 'auto', 'bob_a', 'alice_a', 'or searches on the CPU');
search_leaves('reader', 'gpu', 'alice_b', 'alice_a', 'so does a reader, among the images of one owner');
is( outcome('gpu', q{SET ROLE bob; SELECT count(*) FROM flash_knn_graph('bob_a_v', 1, key => 'id', sources => 'id <= 50')}),
	50, 'a join');
is(resident(), 'alice_a', 'leaves the image too');

search_leaves('alice', 'gpu', 'alice_b', 'alice_b', 'an owner evicts its own image');
search_leaves('NONE', 'gpu', 'alice_a', 'alice_a', 'a superuser evicts any');

$node->safe_psql('postgres', 'GRANT EXECUTE ON FUNCTION flash_prewarm TO bob');
outcome('auto', q{SET ROLE bob; SELECT flash_prewarm('bob_a_v')});
is(resident(), 'bob_a', 'so does a role that may call flash_prewarm');

# The TID map, of at least 8.5 bytes a row, needs no room on the device.
my $size = $node->safe_psql('postgres',
	q{SELECT ceil((image_bytes - 8.5 * (rows - unfolded_rows)) / 1024) FROM flash_info('alice_a_v')});
restart("${size}kB");
like(outcome('gpu', 'SET ROLE bob; ' . search_of('bob_a')),
	qr/ERROR: .* flash.device_memory that other roles' images leave/, 'with no room left, gpu is an error');
is(resident(), 'alice_a', 'and the image stays');

done_testing();
