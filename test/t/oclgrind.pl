# Small work on Oclgrind's simulator, which reports data races and accesses outside a buffer.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashService;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'oclgrind is not installed' unless -x '/usr/bin/oclgrind';

my $node = start_device_node();
my $driver = $node->basedir . '/oclgrind_driver.so';
my $report = $node->basedir . '/oclgrind.log';
system_or_bail(qw(cc -shared -fPIC -D_GNU_SOURCE -o), $driver, "$FindBin::RealBin/../support/oclgrind_driver.c");

# The driver has to come before the simulator's library, which oclgrind preloads.
my $preloaded = script('preloaded', qq{LD_PRELOAD="$driver \$LD_PRELOAD" exec "$program" "\$@"});
my $simulated = script('simulated', qq{exec oclgrind --data-races --log "$report" "$preloaded" "\$@"});

$node->safe_psql('postgres', <<'END');
SET flash.device = cpu;
CREATE TABLE small AS
SELECT id, v[:16], v[:8]::flash_sparse AS sparse,
	ARRAY(SELECT id % 40 * 20 + i + (hashint4(id * 16 + i) & 7) * 1000 FROM generate_series(0, 11) AS i) AS set
FROM items WHERE id <= 1100;
ALTER TABLE small ADD PRIMARY KEY (id);
CREATE INDEX cells ON small USING flash (v) WITH (buckets = learned);
CREATE INDEX dense_tables ON small USING flash (v) WITH (buckets = lsh, tables = 2);
CREATE INDEX set_tables ON small USING flash (set) WITH (buckets = lsh, tables = 2);
CREATE TABLE sets AS SELECT id * 3 + copy AS id, set FROM small, generate_series(0, 2) AS copy;
ALTER TABLE sets ADD PRIMARY KEY (id);
CREATE INDEX lists ON sets USING flash (set) WITH (buckets = inverted);
END
restart_with('flash.device_program' => $simulated, 'flash.device_timeout' => '170s');

sub search
{
	my ($index, $column) = @_;
	return "SELECT distance FROM flash_search('$index', (SELECT $column FROM small WHERE id = 1), 3) ORDER BY 1";
}

sub graph
{
	return "SELECT source, distance FROM flash_knn_graph('$_[0]', 2, sources => 'id < 3') ORDER BY 1, 2";
}

sub build
{
	my ($column) = @_;
	return <<~END;
		CREATE TEMPORARY TABLE few AS SELECT id, $column FROM small WHERE id < 4;
		CREATE INDEX built ON few USING flash ($column) WITH (buckets = lsh, tables = 2);
		SELECT distance FROM flash_search('built', (SELECT $column FROM few WHERE id = 1), 3) ORDER BY 1
		END
}

# Each statement is listed with one of the kernels that it runs.  In the graph, node 0 is a hub.
my $edges = q{'SELECT n, n * n % 7 * (n % 2) FROM generate_series(0, 19) AS n'};
my @cases = (
	[ walk => "SELECT * FROM flash_pagerank($edges, walks => 30) ORDER BY 1" ],
	[ walk_collect => "SELECT * FROM flash_pagerank_from($edges, 'VALUES (1, 3), (2, 5)', 3, walks => 300) ORDER BY 1, 2" ],
	[ assign_resident => "SELECT * FROM flash_cluster('cells', 3, filter => 'id % 40 = 0') ORDER BY 1" ],
	[ sketch_add => 'SELECT flash_sketch_agg(id % 9, 1, 64, 2) FROM small' ],
	[ hash_dense => build('v') ],
	[ hash_sparse => build('sparse') ],
	[ hash_set => build('set') ],
	[ scan_signatures => search('cells', 'v') ],
	[ best => search('dense_tables', 'v') ],
	[ scan_short_codes => search('set_tables', 'set') ],
	[ accumulate => search('lists', 'set') ],
	[ join_dense => graph('cells') ],
	[ join_set => graph('set_tables') ]);

for my $case (@cases)
{
	my ($kernel, $statement) = @$case;
	$node->safe_psql('postgres', 'SELECT flash_stat_reset_kernels()');
	is(outcome('opencl', $statement), outcome('cpu', $statement), "$kernel gives the CPU's result");
	is($node->safe_psql('postgres', "SELECT calls > 0 FROM flash_stat_kernels WHERE kernel = '$kernel'"),
		't', "$kernel has run");
}

is(logged('uses cpu "Oclgrind Simulator"'), 1, 'one service has run, on the simulator');
$node->stop;
is(slurp_file($report), '', 'the simulator reports no error');

done_testing();
