# 500 partitions, each with an image, under the default limit on locks and a low one on open files.
use strict;
use warnings FATAL => 'all';

use File::Path qw(remove_tree);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

my $node = start_node('main', "max_files_per_process = 64\nsynchronous_commit = off");

# New backends inherit the limit.
sub limit_open_files
{
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;

	system_or_bail('prlimit', "--pid=$postmaster", '--nofile=100');
}
limit_open_files();

# A partition of fewer rows would have no image.
$node->safe_psql('postgres', <<'END');
CREATE TABLE items (id int, v real[]) PARTITION BY RANGE (id);
SELECT format('CREATE UNLOGGED TABLE items_%s PARTITION OF items FOR VALUES FROM (%s) TO (%s)',
	n, 1100 * n, 1100 * (n + 1))
FROM generate_series(0, 499) AS n \gexec
INSERT INTO items SELECT id, ARRAY[noise(id, 1), noise(id, 2), noise(id, 3), noise(id, 4)]
FROM generate_series(0, 1100 * 500 - 1) AS id;
CREATE INDEX items_v ON items USING flash (v);

CREATE TABLE queries AS SELECT * FROM items WHERE id IN (7, 200000, 400000, 549999);
CREATE TABLE truth AS SELECT q.id AS a, i.id AS b, i.v <-> q.v AS distance
FROM items AS i, queries AS q WHERE (i.v <-> q.v) + 0 <= 0.15;
CREATE VIEW ranked AS SELECT *, rank() OVER (PARTITION BY a ORDER BY distance) FROM truth;
END
is(scalar image_files($node), 500, 'each partition has an image');

my $search = 'SELECT id, v <-> q.v AS distance FROM items ORDER BY 2 LIMIT 10';
is($node->safe_psql('postgres', <<END), "500\nt\n500", 'a search merges all, and maps each image once');
SELECT cardinality(string_to_array(scans_of('SELECT FROM queries AS q, LATERAL ($search) AS s'), ','))
	- 1 AS without_the_queries;
SELECT count(*) >= 38 FROM queries AS q, LATERAL ($search) AS s
WHERE (q.id, s.id, s.distance) IN (SELECT a, b, distance FROM ranked WHERE rank <= 10);
SELECT regexp_count(pg_read_file('/proc/self/maps'), 'pg_flash/');
END

# Whether a call gives only rows of the truth that meet a condition, and 95% of those.
sub finds
{
	my ($call, $condition) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($node->safe_psql('postgres', <<~END), 't', $call =~ s/\(.*//sr);
		SELECT count(found.a) >= 0.95 * count(wanted.a) AND count(wanted.a) >= 40
			AND every(found.a IS NULL OR (found.a, found.b, found.distance) IN (TABLE truth)
				OR (found.b, found.a, found.distance) IN (TABLE truth))
			AND count(*) <= 1.05 * count(wanted.a)
		FROM (SELECT * FROM ranked WHERE $condition) AS wanted
			FULL JOIN (SELECT * FROM $call AS f (a, b) WHERE a >= 0) AS found
			ON (least(wanted.a, wanted.b), greatest(wanted.a, wanted.b))
				= (least(found.a, found.b), greatest(found.a, found.b))
		END
}

# The batch is padded with queries of negative ids, so that it is a join and not a scan for each.
my $common = "metric => 'l2', key => 'id'";
my $sources = "$common, sources => 'id IN (7, 200000, 400000, 549999)'";
finds("flash_search_batch('items_v', 'TABLE queries UNION ALL
	SELECT -i, random_vector(-i, 4) FROM generate_series(1, 128) AS i', 10, $common)", 'rank <= 10');
finds("flash_knn_graph('items_v', 10, $sources)", 'rank BETWEEN 2 AND 11');
finds("flash_pairs('items_v', 0.15, $sources)", 'a <> b');
is($node->safe_psql('postgres', <<END), '4|t', 'flash_duplicates');
SELECT count(DISTINCT group_id), count(*) = count(b) AND count(*) >= 0.95 * (SELECT count(*) FROM truth)
FROM flash_duplicates('items_v', 0.15, $sources) LEFT JOIN truth ON b = id
END

# While the launcher is stopped, one search makes more requests than shared memory has room for.
my $processes = "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'flash%'";
my $launcher = wait_until('only the launcher runs', sub { ($node->safe_psql('postgres', $processes) =~ /^(\d+)$/)[0] });

kill('STOP', $launcher);
remove_tree($node->data_dir . '/pg_flash', { keep_root => 1 });
$node->safe_psql('postgres', "SELECT FROM queries AS q, LATERAL ($search) AS s WHERE q.id = 7");
is(scalar image_files($node), 0, 'a search leaves lost images to the workers');
kill('CONT', $launcher);
ok(eventually(sub { (grep { /\.segment$/ } image_files($node)) == 500 }, 0.1), 'and none of its requests is lost');
is($node->safe_psql('postgres', <<'END'), "t\n500|550000", 'one call prewarms all images');
SELECT flash_prewarm('items_v') > 0;
SELECT sum(segments), sum(rows) FROM flash_info('items_v');
END

done_testing();
