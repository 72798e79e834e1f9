# A table that Citus has distributed over two workers.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashShards;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

my ($share) = run_command([ 'pg_config', '--sharedir' ]);
plan skip_all => 'Citus is not installed' unless -e "$share/extension/citus.control";

my ($main, @workers) = map { start_node($_, <<END) } qw(main worker_0 worker_1);
shared_preload_libraries = citus
citus.enable_statistics_collection = off
citus.local_hostname = '$ENV{PGHOST}'
citus.shard_count = 4
citus.show_shards_for_app_name_prefixes = '*'
citus.max_cached_conns_per_worker = 0
citus.distributed_deadlock_detection_factor = -1
citus.recover_2pc_interval = -1
END

# The workers get their schemas, extensions and functions from the coordinator.
$_->safe_psql('postgres', 'DROP SCHEMA test CASCADE; DROP EXTENSION flash') for @workers;
$_->safe_psql('postgres', 'CREATE EXTENSION citus') for $main, @workers;
$main->safe_psql('postgres', sprintf("SELECT citus_add_node('%s', %d)", $_->host, $_->port))
  for @workers;

# The first rows stay behind in the coordinator's own table and index.
$main->safe_psql('postgres', <<END);
CREATE TABLE items (id int PRIMARY KEY, v real[]);
$shard_helpers
INSERT INTO items SELECT * FROM local_copy WHERE id <= 100;
CREATE INDEX items_v ON items USING flash (v) WITH (buckets = learned, recall = 1);
SELECT create_distributed_table('items', 'id');
INSERT INTO items SELECT * FROM local_copy WHERE id > 100;
ANALYZE items;
END

# Runs a statement for each shard's index, which it calls INDEX.  Returns the distinct results.
sub on_shards
{
	my $statement = shift =~ s/INDEX/replace('%s', 'items', 'items_v')::regclass/r;

	return $main->safe_psql('postgres',
		"SELECT DISTINCT result FROM run_command_on_shards('items', \$\$$statement\$\$)");
}

is(on_shards('SELECT flash_prewarm(INDEX) > 0'), 't', "functions work on the shards' indexes");
is(on_shards('SELECT (buckets, recall, segments) FROM flash_info(INDEX)'), '(learned,1,1)',
	'which have the options that were given');

my $plan = $main->safe_psql('postgres', "SET citus.explain_all_tasks = on;
	EXPLAIN (COSTS OFF) SELECT id FROM items ORDER BY v <-> random_vector(0, 24) LIMIT 10");
is(scalar(() = $plan =~ /FlashTopK.*?Index Name: items_v_\d+\n/gs), 4,
	'each shard finds its own nearest rows with its index') or diag $plan;

my @before = map { index_scans($_) } @workers;
is($main->safe_psql('postgres', 'SELECT count(*) FROM missed()'), 0, 'a recall of 1 is exact');
is(index_scans($workers[$_]) - $before[$_], 60, "worker $_ scanned two indexes for each search")
  for keys @workers;

my $radius = 'SELECT id FROM TABLE WHERE flash_within(v, random_vector(0, 24), 0.4) ORDER BY id';
is($main->safe_psql('postgres', $radius =~ s/TABLE/items/r),
	$main->safe_psql('postgres', $radius =~ s/TABLE/local_copy/r), 'a radius');

my $sketch = 'SELECT flash_sketch_agg(id % 100, id) FROM TABLE';
like($main->safe_psql('postgres', 'EXPLAIN VERBOSE ' . $sketch =~ s/TABLE/items/r),
	qr/combine_agg.*Query: SELECT [\w.]*worker_\w*partial_agg/s, 'workers build sketches');
is( $main->safe_psql('postgres', <<END), 't|t', 'which merge into that of all rows');
SELECT flash_sketch_matrix(merged) = flash_sketch_matrix(whole),
	ARRAY(SELECT flash_sketch_top(merged)) = ARRAY(SELECT flash_sketch_top(whole))
FROM (@{[ $sketch =~ s/TABLE/items/r ]}) AS a (merged), (@{[ $sketch =~ s/TABLE/local_copy/r ]}) AS b (whole)
END

$main->safe_psql('postgres', <<'END');
CREATE TABLE rollup (part int, sketch flash_sketch);
SELECT create_distributed_table('rollup', 'part');
INSERT INTO rollup SELECT id % 8, flash_sketch_agg('key ' || id % 100) FROM items GROUP BY 1;
END
my $merge = "SELECT flash_sketch_count(flash_sketch_merge(sketch), 'key 7') FROM rollup";
like($main->safe_psql('postgres', "EXPLAIN VERBOSE $merge"), qr/worker_\w*partial_agg/,
	'workers merge stored sketches');
is($main->safe_psql('postgres', $merge), 90, 'which have all counts');

my $refusal = '0A000 index "items_v" does not cover the shards of Citus table "items"';
functions_work_or_refuse($main, $refusal);

my ($query, $nearest) = split /\|/, $main->safe_psql('postgres', 'SELECT v, truth.id
	FROM queries JOIN truth ON query_id = queries.id ORDER BY distance LIMIT 1');
@before = map { index_scans($_) } @workers;
is($workers[0]->safe_psql('postgres', "SELECT id FROM flash_search('items_v', '$query', 1, metric => 'l2')"),
	$nearest, 'a worker searches all shards too');
is(index_scans($workers[$_]) - $before[$_], 2, "with the indexes of worker $_") for keys @workers;

is($main->safe_psql('postgres', <<'END'), "1\n0", 'a shard that has moved is searched');
SELECT count(citus_move_shard_placement(shardid, nodename, nodeport, nodename,
	(SELECT nodeport FROM pg_dist_node AS n WHERE n.nodeport <> s.nodeport), 'block_writes'))
FROM (SELECT * FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
	WHERE logicalrelid = 'items'::regclass LIMIT 1) AS s;
SELECT count(*) FROM missed();
END

is($main->safe_psql('postgres', <<'END'), "t\nt\n0", 'ALTER INDEX and SET LOCAL reach the shards');
ALTER INDEX items_v SET (recall = 0.95);
SELECT count(*) <= 15 FROM missed();
ALTER INDEX items_v SET (recall = 0.1);
SET flash.recall = 1;
SELECT count(*) > 0 FROM missed();
SET citus.propagate_set_commands = local;
BEGIN;
SET LOCAL flash.recall = 1;
SELECT count(*) FROM missed();
COMMIT;
END

is($main->safe_psql('postgres', <<'END'), "t\n" . $refusal, 'a reference table');
DROP TABLE items;
CREATE TABLE items (id int PRIMARY KEY, v real[]);
SELECT FROM create_reference_table('items');
INSERT INTO items TABLE local_copy;
CREATE INDEX items_v ON items USING flash (v) WITH (recall = 1);
SELECT is_truth($$SELECT * FROM flash_search_batch('items_v', 'TABLE queries', 10, metric => 'l2')$$);
SELECT error_of($$SELECT flash_duplicates('items_v', 0.1)$$);
END

$main->safe_psql('postgres', <<'END');
CREATE TABLE local_docs AS
SELECT id, id % 5 AS tenant, topic_set(id, id % 300, 10)::text[] AS tags, v::flash_sparse AS terms
FROM local_copy;
CREATE TABLE docs (LIKE local_docs) PARTITION BY RANGE (id);
CREATE TABLE docs_low PARTITION OF docs FOR VALUES FROM (0) TO (4500);
CREATE TABLE docs_high PARTITION OF docs DEFAULT;
SELECT create_distributed_table('docs', 'id');
INSERT INTO docs TABLE local_docs;
CREATE INDEX docs_tags ON docs USING flash (tags, tenant) WITH (recall = 1);
CREATE INDEX docs_terms ON docs USING flash (terms, tenant) WITH (recall = 1);
ANALYZE docs;
END
for my $distance ('tags <%> topic_set(0, 1, 10)::text[]', 'terms <=> random_vector(0, 24)::flash_sparse')
{
	my $search = "SELECT $distance FROM TABLE WHERE tenant = 1 ORDER BY 1 LIMIT 10";

	like($main->safe_psql('postgres', 'EXPLAIN ' . $search =~ s/TABLE/docs/r),
		qr/Merge Append(.*Index Cond: \(tenant = 1\)){2}/s, "partitioned shards, and $distance");
	is($main->safe_psql('postgres', $search =~ s/TABLE/docs/r),
		$main->safe_psql('postgres', $search =~ s/TABLE/local_docs/r), 'with the right rows');
}
is($main->safe_psql('postgres', <<'END'), 4, 'the indexes of a partitioned table and its partitions');
SELECT count(*) FROM unnest('{docs_tags, docs_low_tags_tenant_idx}'::text[]) AS index,
	unnest(ARRAY['flash_info(%L)', 'flash_knn_graph(%L, 1, key => ''id'')']) AS call
WHERE error_of(format('SELECT ' || call, index)) LIKE '0A000 % shards of Citus table %'
END

is($main->safe_psql('postgres', <<'END'), 9000, "a table that is not Citus's is not refused");
CREATE INDEX local_v ON local_copy USING flash (v);
SELECT rows FROM flash_info('local_v');
END

done_testing();
