# Under auto, an index that is larger than flash.device_memory or than the device's largest buffer.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashService;
use Test::More;

my $node = start_device_node();
my ($faulty) = faulty_program();

# Segments of about 15 MB and 3 MB.  A row has few neighbours, so a search scans both.  The smaller has
# just enough rows for a new backend to expect a GPU to be quicker.
my $add = 'INSERT INTO sets SELECT id, ARRAY(SELECT hashint4(id * 20 + i) % 500 FROM generate_series(0, 19) AS i)';
$node->safe_psql('postgres', <<END);
SET flash.device = cpu;
CREATE TABLE sets (id int PRIMARY KEY, v int[]);
$add FROM generate_series(1, 22000) AS id;
CREATE INDEX sets_v ON sets USING flash (v) WITH (tables = 1);
END

my $query = 'ARRAY(SELECT generate_series(1, 20))';
my $nearest = "SELECT ARRAY(SELECT v <%> $query FROM sets ORDER BY 1 LIMIT 10)";
my $graph = q{SELECT count(*), sum(distance::numeric) FROM flash_knn_graph('sets_v', 1, sources => 'id <= 600')};
like($node->safe_psql('postgres', "EXPLAIN $nearest"), qr/Index Name: sets_v/, 'plan');

sub restart
{
	restart_with('flash.device_program' => $faulty, 'flash.device_memory' => shift);
	$node->safe_psql('postgres', <<~END);
		SET flash.device = cpu;
		DELETE FROM sets WHERE id > 22000;
		VACUUM sets;
		REINDEX INDEX sets_v;
		$add FROM generate_series(22001, 26400) AS id;
		SET flash.device = auto;
		SELECT flash_prewarm('sets_v');
		END
}

# Passes if a new backend scans just these segments on the device, and gives the rows of a sort.
sub on_device
{
	my ($segments, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is( outcome('auto', "SELECT string_agg(DISTINCT segment::text, ' ') FILTER (WHERE on_device), max(segment)
			FROM flash_explain('sets_v', $query)"), "$segments|2", $name);
	is(outcome('auto', $nearest), outcome('cpu', "SET enable_indexscan = off; $nearest"), 'with the right rows');
}

restart('20MB');
on_device('1 2', 'room for both');

restart('16MB');
on_device('1', 'room for either: the larger stays');
is(logged(qr/on the CPU instead of the GPU: segments that are in use fill/), 1, 'which is logged once');

restart('5MB');
on_device('2', 'room for the smaller');
is(logged(qr/on the CPU instead of the GPU: a segment .* flash.device_memory/), 1, 'which is logged once');
is(outcome('auto', $graph), outcome('cpu', $graph), 'a join');
like(fallbacks('join_set'), qr/^t\|.* no room/, 'falls back');

set_fault('small');
restart('64MB');
on_device('1 2', 'chunks stay on the device');
is(fallbacks('scan_short_codes'), 'f|', 'with no fallback');

done_testing();
