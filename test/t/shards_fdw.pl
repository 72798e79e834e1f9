# A table whose partitions are on three other servers, through postgres_fdw.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashShards;
use Test::More;

my $main = start_node('main', '');
plan skip_all => 'postgres_fdw is not installed'
  unless $main->safe_psql('postgres', "SELECT 1 FROM pg_available_extensions WHERE name = 'postgres_fdw'");
my @shards = map { start_node("shard_$_", '') } 0 .. 2;

$main->safe_psql('postgres', <<END);
CREATE EXTENSION postgres_fdw;
CREATE TABLE items (id int, v real[]) PARTITION BY RANGE (id);
$shard_helpers
END
while (my ($number, $shard) = each @shards)
{
	$shard->safe_psql('postgres', <<~END);
		CREATE TABLE items (id int, v real[]);
		CREATE INDEX items_v ON items USING flash (v) WITH (buckets = learned, recall = 1);
		END
	$main->safe_psql('postgres', <<~END);
		CREATE SERVER shard_$number FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
			host '@{[ $shard->host ]}', port '@{[ $shard->port ]}', dbname 'postgres', batch_size '500',
			extensions 'flash', fetch_size '40', options '-c cursor_tuple_fraction=0.02');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard_$number;
		CREATE FOREIGN TABLE items_$number PARTITION OF items
			FOR VALUES FROM (@{[ $number ? 3000 * $number + 1 : 0 ]}) TO (3000 * $number + 3001)
			SERVER shard_$number OPTIONS (table_name 'items');
		END
}
$main->safe_psql('postgres', 'INSERT INTO items TABLE local_copy; ANALYZE items');
$_->safe_psql('postgres', "ANALYZE items; SELECT flash_prewarm('items_v')") for @shards;

my $query = "'" . $main->safe_psql('postgres', 'SELECT v FROM queries WHERE id = 1') . "'";

# Returns a statement's result, and then how often it had each shard's index scanned.
sub result_and_scans
{
	my ($statement) = @_;
	my @before = map { index_scans($_) } @shards;
	my $result = $main->safe_psql('postgres', $statement);

	return join(' ', $result, map { index_scans($shards[$_]) - $before[$_] } keys @shards);
}

# For a statement that reads TABLE: what the local copy gives, with these scans.
sub same_as_local
{
	my ($statement, $scans, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(result_and_scans($statement =~ s/TABLE/items/gr),
		$main->safe_psql('postgres', $statement =~ s/TABLE/local_copy/gr) . " $scans", $name);
}

like($main->safe_psql('postgres', "EXPLAIN VERBOSE SELECT id FROM items ORDER BY v <-> $query LIMIT 10"),
	qr/\ALimit.*Merge Append(.*Remote SQL: [^\n]*ORDER BY \(v OPERATOR\(public.<->\)){3}/s,
	'the ordering is sent to each shard, and the results are merged');
is(result_and_scans('SELECT count(*) FROM missed()'), '0 30 30 30',
	'each search scans each index, and is exact at a recall of 1');
same_as_local("SELECT id FROM TABLE WHERE id BETWEEN 3001 AND 6000 ORDER BY v <=> $query LIMIT 25 OFFSET 25",
	'0 1 0', 'shards are pruned, and one gives more rows than it sends at a time');
same_as_local("SET plan_cache_mode = force_generic_plan;
	PREPARE search AS SELECT id FROM TABLE WHERE id % 10 > 7 ORDER BY v <#> \$1::real[], id LIMIT \$2;
	EXECUTE search($query, 10)", '1 1 1', 'a generic plan, with a filter');
same_as_local("SELECT id FROM TABLE WHERE flash_within(v, $query, 2.4, 'l2') ORDER BY id",
	'1 1 1', 'a radius, with the name of a metric');

my $sketches = 'SELECT flash_sketch_count(flash_sketch_merge(s), 7) FROM ('
  . join(' UNION ALL ', map { "SELECT flash_sketch_agg(id % 100) FROM items_$_" } keys @shards)
  . ') AS parts (s)';
like($main->safe_psql('postgres', "EXPLAIN VERBOSE $sketches"),
	qr/(Remote SQL: SELECT public.flash_sketch_agg.*){3}/s, 'each shard builds a sketch');
is($main->safe_psql('postgres', $sketches), 90, 'and the merged one has all counts');

$main->safe_psql('postgres', 'CREATE INDEX items_v ON items USING flash (v)');
functions_work_or_refuse($main, '0A000 index "items_v" does not cover partition "items__"');
$main->safe_psql('postgres', 'DROP INDEX items_v');

# A shard is sent a cursor without a LIMIT, so it searches exactly at any recall.
$_->safe_psql('postgres', 'ALTER INDEX items_v SET (recall = 0.1)') for @shards;
is(result_and_scans('SELECT count(*) FROM missed()'), '0 30 30 30', 'no row is missed');

my $distance = "v <-> $query";
same_as_local($_, '1 1 1', $_ =~ s/'.*?'/.../gr)
  for (
	"SELECT md5(ARRAY(SELECT id FROM TABLE ORDER BY $distance)::text)",
	"SELECT min($distance) FROM TABLE",
	"SET enable_hashagg = off; SELECT DISTINCT $distance FROM TABLE ORDER BY 1 LIMIT 10");

# With a local partition too, a filter can keep a whole-table function to that.
is($main->safe_psql('postgres', <<'END'), "1\n" . '0A000 index "items_v" does not cover partition "items_1"',
DROP FOREIGN TABLE items_0;
CREATE TABLE items_0 PARTITION OF items DEFAULT;
CREATE INDEX items_v ON items USING flash (v);
INSERT INTO items VALUES (3, '{1,0}'), (6, '{2,0}'), (9, '{0,1}');
SELECT count(*) FROM flash_pairs('items_v', 0.1, key => 'id', filter => 'id <= 3000');
SELECT error_of($$SELECT flash_pairs('items_v', 0.1, key => 'id')$$);
END
	'the rows of a local partition are not passed off as all');

done_testing();
