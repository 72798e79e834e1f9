# The extension in a schema of its own, off the search path, and through a dump and a restore.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
$node->init;
$node->append_conf('postgresql.conf', "search_path = ''\nflash.device = cpu\njit = off");
$node->start;

my $schema = '"Odd ""one"""';

# In these statements, "@." stands for the extension's schema.
sub run
{
	my ($database, $statements) = @_;
	return $node->safe_psql($database, $statements =~ s/@\./$schema./gr);
}

run('postgres', <<~'END' =~ s/NAME/$schema/gr);
	CREATE SCHEMA NAME;
	CREATE EXTENSION flash SCHEMA NAME;
	CREATE TABLE public.t (id int PRIMARY KEY, kind int, v real[], s @.flash_sparse(4), body text);
	INSERT INTO public.t
	SELECT id, id % 3, v, v, md5((id % 1200)::text)
	FROM generate_series(1, 1500) AS id, LATERAL (SELECT ARRAY[sin(id), cos(id), id % 7, 1]::real[] AS v) AS v;
	CREATE INDEX dense ON public.t USING flash (v, kind) WITH (seed = 5, recall = 0.9999);
	CREATE INDEX sparse ON public.t USING flash (s @.flash_sparse_ops) WITH (recall = 0.9999) WHERE id < 500;
	CREATE INDEX texts ON public.t USING flash (@.flash_shingles(body)) WITH (recall = 0.9999);
	CREATE VIEW public.nearest AS SELECT id FROM public.t
	ORDER BY v OPERATOR(@.<->) ARRAY[sin(9), cos(9), 2, 1]::real[] LIMIT 1;
	CREATE MATERIALIZED VIEW public.pairs AS SELECT * FROM @.flash_pairs('public.texts', 0.01);
	CREATE TABLE public.notes (id int, words tsvector,
		terms @.flash_sparse GENERATED ALWAYS AS (@.flash_bm25(words, 1, k1 => 1)) STORED);
	INSERT INTO public.notes VALUES (1, 'red'), (2, 'green');
	CREATE MATERIALIZED VIEW public.counts AS
	SELECT @.flash_bm25_terms(terms) AS term, count(*) AS documents FROM public.notes GROUP BY term;
	CREATE MATERIALIZED VIEW public.best AS SELECT id, terms OPERATOR(@.<#>) query AS distance
	FROM public.notes, @.flash_bm25_query('Green', 'public.counts') AS query ORDER BY distance LIMIT 1;
	CREATE TABLE public.sketches AS SELECT kind, @.flash_sketch_agg(body, kind + 1) AS s FROM public.t GROUP BY 1;
	END

my $row = 'ARRAY[sin(9), cos(9), 2, 1]::real[]';

# Each is the index that the plan must read, a search, and its answer.
my @scans = (
	[ dense => 'TABLE public.nearest', 9 ],
	[ dense => "SELECT id FROM public.t WHERE kind = 0 AND @.flash_within(v, $row, 0, 'l2')", 9 ],
	[ sparse => "SELECT id FROM public.t WHERE id < 500 ORDER BY s OPERATOR(@.<->) ${row}::@.flash_sparse LIMIT 1", 9 ],
	[   texts => q{SELECT id FROM public.t
			ORDER BY @.flash_shingles(body) OPERATOR(@.<%>) @.flash_shingles(md5('900')) LIMIT 1}, 900 ],
	[   texts => q{SELECT sum(id) FROM public.t
			WHERE @.flash_within(@.flash_shingles(body), @.flash_shingles(md5('9')), 0.1)}, 9 + 1209 ]);

# The functions that find an index's operators or write SQL of their own.
my @calls = (
	[ q{SELECT @.flash_prewarm('public.dense') > 0}, 't' ],
	[ q{SELECT rows, seed FROM @.flash_info('public.dense')}, '1500|5' ],
	[ "SELECT id FROM @.flash_search('public.dense', $row, 5, 'l2', max_distance => 0, filter => 'kind = 0')", 9 ],
	[ "SELECT id FROM @.flash_search('public.sparse', ${row}::@.flash_sparse, 1, NULL::int, 'l2')", 9 ],
	[ q{SELECT id FROM @.flash_search('public.texts', @.flash_shingles(md5('900')), 1)}, 900 ],
	[ "SELECT count(*) > 0 FROM @.flash_explain('public.dense', $row)", 't' ],
	[ "SELECT id FROM @.flash_search_batch('public.dense', 'SELECT 1, $row', 1, metric => 'l2')", 9 ],
	[   q{SELECT count(*) FILTER (WHERE id = query_id)
			FROM @.flash_search_batch('public.sparse', 'SELECT id, s FROM public.t WHERE id < 9', 1, metric => 'l2')}, 8 ],
	[ q{SELECT count(*) FROM @.flash_knn_graph('public.dense', 2, filter => 'kind = 1')}, 3000 ],
	[ q{SELECT count(*), every(b = a + 1200) FROM public.pairs}, '300|t' ],
	[ q{SELECT count(DISTINCT group_id) FROM @.flash_duplicates('public.texts', 0.01)}, 300 ],
	[ q{SELECT node FROM @.flash_pagerank('VALUES (1, 3), (2, 3)') ORDER BY rank DESC LIMIT 1}, 3 ],
	[ q{SELECT count(*) FROM @.flash_pagerank_from('VALUES (1, 2), (3, 4)', 'VALUES (1, 1)') WHERE visits > 0}, 2 ],
	[ q{SET enable_sort = off; SELECT recall FROM @.flash_recall('public.texts', 1, samples => 3)}, 1 ],
	[ q{SELECT count(*) FROM @.flash_check('public.texts')}, 0 ],
	[ "SELECT count(signature) FROM @.flash_hashes('public.sparse', $row)", 1 ],
	[ q{SELECT @.flash_sketch_count(@.flash_sketch_merge(s), md5('8')) FROM public.sketches}, 6 ],
	[ q{SELECT count(*), min(count) FROM public.sketches, @.flash_sketch_top(s, 100) WHERE kind = 2}, '100|6' ],
	[   q{SELECT id FROM public.best; REFRESH MATERIALIZED VIEW public.best;
			SELECT round((distance / ln(2))::numeric, 6) FROM public.best}, "2\n-0.500000" ],
	[ q{SELECT count(*) FROM @.flash_stat_progress}, 0 ]);

sub everything_works
{
	my ($database, $when) = @_;

	for (@scans)
	{
		my ($index, $search, $answer) = @$_;
		like(run($database, "SET enable_seqscan = off; SET enable_sort = off; EXPLAIN $search; $search"),
			qr/Index (Name:|Scan on|Scan using) $index\b.*\n$answer\z/s, "$when: $search");
	}
	is(run($database, $_->[0]), $_->[1], "$when: $_->[0]") for @calls;
}

everything_works('postgres', 'installed');

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
run('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=restored', $dump ], 'restore');
my $indexes = q{SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1};
is(run('restored', $indexes), run('postgres', $indexes), 'the indexes come back');
my $sketches = q{SELECT md5(@.flash_sketch_send(s)) FROM public.sketches ORDER BY kind};
is(run('restored', $sketches), run('postgres', $sketches), 'the sketches come back, byte for byte');
everything_works('restored', 'restored');

run('postgres', "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
run('postgres', "CREATE DATABASE unicode ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0");
my $sketch = run('latin', q{CREATE EXTENSION flash SCHEMA public; SELECT public.flash_sketch_agg(U&'caf\00e9')});
is(run('unicode', "CREATE EXTENSION flash SCHEMA public; SELECT public.flash_sketch_count('$sketch', U&'caf\\00e9')"),
	1, 'a sketch finds its keys in another encoding');

run('restored', 'CREATE SCHEMA moved; ALTER EXTENSION flash SET SCHEMA moved');
$schema = 'moved';
everything_works('restored', 'moved');

# A body that is parsed at each call would look for the extension's objects on the caller's path.
my $functions = q{SELECT p.oid::regprocedure FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang
	WHERE pronamespace = 'moved'::regnamespace};
is(run('restored', "$functions AND lanname NOT IN ('c', 'internal') AND prosqlbody IS NULL"),
	'', 'no function depends on the search path');
is(run('restored', "$functions AND obj_description(p.oid, 'pg_proc') IS NULL"), '', 'every function has a comment');

done_testing();
