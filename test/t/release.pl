# What the last release stored is read, searched and written by this build, before and after
# ALTER EXTENSION UPDATE, and beside a session that still has the release's library.
#
# FLASH_RELEASE_BINDIR has the programs of a copy of PostgreSQL in which the release is installed.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename dirname);
use File::Copy qw(cp);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashStored;
use FlashWorkload;
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

my $bindir = $ENV{FLASH_RELEASE_BINDIR}
  or plan skip_all => 'it needs a build of the last release: ./dev test release';

my $node = start_workload_node('main', 1200, 'client_encoding = UTF8',
	install_path => dirname($bindir), extra => [qw(--locale=C --encoding=UTF8)]);
my @extensions = values_of($node, "SELECT extname FROM pg_extension WHERE extname LIKE 'flash%' ORDER BY 1");
my $has_pgvector = @extensions > 1;
my $versions = "SELECT DISTINCT extversion FROM pg_extension WHERE extname LIKE 'flash%'";

is(run($node, $versions), '1.0', 'the release is installed');
SKIP:
{
	skip "the indexes of pgvector's types: pgvector is not installed", 1 unless $has_pgvector;
	is(run($node, "SELECT count(*) FROM kinds WHERE type NOT LIKE '%[]' AND type <> 'flash_sparse'"),
		3, "with indexes of pgvector's types");
}

# The workload has every type of column and kind of buckets, with images.  These tables have every
# option and type of filter column.
my @tables = grep { $_->{info} && ($has_pgvector || !$_->{pgvector}) } @TABLES;

run($node, join("\n", 'SET client_min_messages = warning;', map { history($_, create_index($_, $_->{options})) } @tables));

# The other shapes of index, and values of every kind.
run($node, <<~'END');
	CREATE TABLE parts (id int PRIMARY KEY, v real[], body text) PARTITION BY HASH (id);
	CREATE TABLE logged PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE UNLOGGED TABLE unlogged PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE PROCEDURE put_parts(first int, last int) AS $$
		INSERT INTO parts SELECT id, vector_of(id), md5((id % 100)::text) FROM generate_series(first, last) AS id
	$$ LANGUAGE sql;
	CALL put_parts(1, 300);
	CREATE INDEX parts_v ON parts USING flash (v);
	CREATE INDEX parts_shingles ON parts USING flash (flash_shingles(body)) WHERE id % 3 = 0;

	CREATE TABLE empty (v real[]);
	CREATE INDEX empty_v ON empty USING flash (v);

	CREATE VIEW near AS SELECT id FROM parts WHERE id <= 300 AND flash_within(v, vector_of(7), 0);
	CREATE MATERIALIZED VIEW copies AS
	SELECT * FROM flash_pairs('parts_shingles', 0, filter => 'id <= 600');

	CREATE VIEW new_values AS
	SELECT id, flash_sparse_from_arrays(ARRAY[id, 70000], ARRAY[0.5, -id], 100000) AS sparse,
		flash_shingles(body) AS characters, flash_shingles(body, 2, 'word', false) AS words
	FROM generate_series(1, 5) AS id, concat('Caf', U&'\00e9', ' number ', id, ' and its  Menu') AS body;
	CREATE TABLE kept_values AS TABLE new_values;

	CREATE TABLE keys (type, heavy, light) AS VALUES
		('smallint', '7', '8'), ('integer', '7', '8'), ('bigint', '5000000000', '8'), ('numeric', '1.5', '8'),
		('text', 'ab ', 'ab'), ('varchar', 'ab', 'c'), ('char(8)', 'ab', 'c'), ('parity', 'odd', 'even'),
		('bytea', '\x00', '\x01'), ('boolean', 'true', 'false'), ('real', '0.1', 'NaN'), ('float8', '0.1', '0'),
		('uuid', md5('a'), md5('b')), ('date', '2024-02-29', 'infinity'), ('time', '12:00', '00:00'),
		('timestamp', '2024-02-29 12:00', '-infinity'), ('timestamptz', '2024-02-29 12:00+00', 'epoch'),
		('inet', '10.0.0.1', '::1');
	CREATE TABLE kept_sketches (type text, sketch flash_sketch);
	SELECT format('INSERT INTO kept_sketches SELECT %L, flash_sketch_agg(key::%1$s, weight, 64, 3)
		FROM (VALUES (%L, 3), (%L, 1)) AS rows (key, weight)', type, heavy, light) FROM keys \gexec
	END

my $state = wear($node);
my $values = 'SELECT *, flash_sparse_send(sparse) FROM kept_values ORDER BY id;
	SELECT type, sketch, md5(flash_sketch_send(sketch)), flash_sketch_top(sketch, 2) FROM kept_sketches ORDER BY 1';
my $kept_values = run($node, $values);
my $files = "SELECT relname, relfilenode FROM pg_class WHERE relam = (SELECT oid FROM pg_am WHERE amname = 'flash') ORDER BY 1";
my $kept_files = run($node, $files);

# Each file is replaced by a new one, as install does, so a process that has the old one keeps it.
sub install_this_build
{
	for my $place ([ '--pkglibdir', '' ], [ '--sharedir', '/extension' ])
	{
		my ($option, $subdirectory) = @$place;
		my ($from, $to) = map { (run_command([ $_, $option ]))[0] . $subdirectory } 'pg_config', "$bindir/pg_config";

		for my $file (map { basename($_) } glob("\"$from/flash*\""))
		{
			unlink("$to/$file");
			cp("$from/$file", "$to/$file") or die "could not install $to/$file: $!";
		}
	}
}

# The helpers raise an error unless the plan reads the index that they are given.
sub searches_are_right
{
	my ($when) = @_;

	is(run($node, <<~'END'), '', "$when: searches have their recall, and exact ones are exact");
		CREATE TEMP VIEW searches AS
		SELECT name, index, operator, format('SELECT %I FROM query_rows WHERE id <= 5', name) AS queries
		FROM indexes JOIN kinds USING (name);
		SELECT name FROM searches WHERE (recall(index, operator, queries) >= 0.9) IS NOT TRUE;
		SET flash.recall = 1;
		SELECT name FROM searches WHERE is_exact(index, operator, queries) IS NOT TRUE;
		END
	is(run($node, <<~'END'), '', "$when: every form of search reads the index, and gives the right rows");
		SELECT kind.name, form.name, verdict FROM kinds AS kind, forms AS form, audit(kind, form, 7) AS verdict
		WHERE wrong > 0 OR lost > 0 OR NOT by_index
		END
	is(run($node, <<~'END'), "t|t|0\n7\n0", "$when: partitions, an expression, a predicate and views");
		SET flash.recall = 1;
		SELECT is_exact('parts_v', '<->', 'SELECT vector_of(-1)'),
			is_exact('parts_shingles', '<%>', $$SELECT flash_shingles(md5('3'))$$),
			(SELECT count(*) FROM unnest('{parts_v, parts_shingles}'::regclass[]) AS index, flash_check(index));
		TABLE near;
		REFRESH MATERIALIZED VIEW copies;
		SELECT (SELECT count(*) FROM copies) - count(*) FROM parts AS a JOIN parts AS b USING (body)
		WHERE a.id < b.id AND b.id <= 600 AND a.id % 3 = 0 AND b.id % 3 = 0;
		END
	is_whole($node, $_, "$when, $_->{name}") for @tables;
}

sub values_are_whole
{
	my ($when) = @_;

	is(run($node, $values), $kept_values, "$when: values have the same text and bytes");
	is(run($node, 'SELECT kept_values::text FROM kept_values EXCEPT SELECT new_values::text FROM new_values'),
		'', "$when: new sparse vectors and shingles equal the stored ones");

	# The counts of a key: as stored, with one added, and merged with a new sketch.
	is(run($node, <<~'END'), join("\n", ('3|4|4') x run($node, 'SELECT count(*) FROM keys')), "$when: sketches count on");
		SELECT format('SELECT flash_sketch_count(sketch, key), flash_sketch_count(flash_sketch_add(sketch, key), key),
				flash_sketch_count(flash_sketch_merge(sketch, new), key)
			FROM kept_sketches, (SELECT %2$L::%1$s, flash_sketch_agg(%2$L::%1$s, 1, 64, 3)) AS s (key, new)
			WHERE type = %1$L', type, heavy) FROM keys \gexec
		END
}

# Reads everything, changes every index, and reads again.  The rounds write different rows.
sub everything_works
{
	my ($when, $round) = @_;

	values_are_whole($when);
	searches_are_right($when);

	run($node, join("\n",
		"DELETE FROM items WHERE id % 10 = $round; DELETE FROM parts WHERE id % 10 = $round;",
		(map { "DELETE FROM $_->{name} WHERE id % 10 = $round;" } @tables),
		'VACUUM (INDEX_CLEANUP ON);',
		"CALL put_items(1, 300, $round + 10); CALL put_parts($round * 300 + 1, $round * 300 + 300);",
		"INSERT INTO empty VALUES (vector_of($round));",
		map { insert_rows($_, $round * 100, $round * 100 + 9) } @tables));
	searches_are_right("$when, written to");
	is(run($node, "SET flash.recall = 1; SELECT is_exact('empty_v', '<=>', 'SELECT vector_of(3)')"),
		't', "$when: an index that had no dimensions");
}

my $old_session = $node->background_psql('postgres');
my $prewarm = 'SELECT every(flash_prewarm(index) > 0) FROM indexes';

# Both libraries make images, write and search, with whatever they share.
sub both_work
{
	my ($when, $round) = @_;
	my $recalls = "SELECT every(count = 10) FROM kinds AS kind, LATERAL (SELECT count(*) FROM
		unnest(hits_of(format('SELECT * FROM flash_search(%L, %s, 10, metric => %L)',
			'items_' || name, query_of(kind, 3), metric)))) AS found";

	is($old_session->query_safe("CALL put_items(301, 400, $round + 20); $prewarm; $recalls"),
		"t\nt", "$when: the old library writes and searches");
	is(run($node, $prewarm), 't', "$when: the new one has its images");
	is($old_session->query_safe('SELECT answers()'), run($node, 'SELECT answers()'), "$when: and they agree");
}

is($old_session->query_safe($prewarm), 't', 'the release has made images');
install_this_build();
isnt(run($node, "SELECT default_version FROM pg_available_extensions WHERE name = 'flash'"),
	'1.0', 'this build is installed');

works_as_before($node, $state, 'before the update');
both_work('before the update', 1);
everything_works('before the update', 1);

run($node, join('', map { "ALTER EXTENSION $_ UPDATE;" } @extensions));
isnt(run($node, $versions), '1.0', 'the extensions are updated');
both_work('after the update', 2);

run($node, 'CREATE TABLE listed AS SELECT set_of(1) AS v; CREATE INDEX listed_v ON listed USING flash (v)');
is( $old_session->query_safe(<<~'END'),
	SET enable_sort = off;
	SELECT DISTINCT error_of(statement) FROM unnest(ARRAY['INSERT INTO listed VALUES (set_of(2))',
		'SELECT FROM listed ORDER BY v <%> set_of(2) LIMIT 1', $$SELECT flash_check('listed_v')$$]) AS statement;
	END
	'0A000 index "listed_v" has format version 2, but this build of flash reads version 1',
	'the old library refuses an index that has inverted lists');
run($node, 'DROP TABLE listed');
$old_session->quit;
everything_works('after the update', 2);
is(run($node, <<~'END'), 't', 'an index of the release serves the containment distance');
	SET flash.recall = 1;
	SELECT is_exact('parts_shingles', '@->', $$SELECT flash_shingles(left(md5('3'), 12))$$);
	END

$node->restart;
is_sound($node, 'restarted');
is(run($node, $files), $kept_files, 'no index was rebuilt');

my $structures = "SELECT string_agg(format_version || ' ' || buckets, ', ')
	FROM unnest('{items_sparse,items_bigints,items_integers,items_words}'::regclass[]) AS index, flash_info(index)";
is(run($node, "$structures; REINDEX TABLE items; $structures"),
	"1 lsh, 1 lsh, 1 lsh, 1 lsh\n2 inverted, 2 inverted, 2 lsh, 1 lsh", 'only REINDEX changes formats and structures');
is(join("\n", complaints($node)), '', 'the log has no error or warning');

# The surface leaves out costs, support functions, comments and the like.
my $surface = slurp_file("$FindBin::RealBin/../support/surface.sql") =~ s/^\\set ECHO all//mr . <<~'END';
	SELECT pg_describe_object(catalog::regclass, oid, 0) COLLATE "C", obj_description(oid, catalog::name),
		(SELECT pg_get_functiondef(oid) FROM pg_proc WHERE (tableoid, oid) = (catalog::regclass, m.oid) AND prokind <> 'a'),
		(SELECT (aggtransfn, aggfinalfn, aggcombinefn, aggtransspace) FROM pg_aggregate WHERE aggfnoid = m.oid),
		(SELECT (oprrest, oprjoin) FROM pg_operator WHERE (tableoid, oid) = (catalog::regclass, m.oid)),
		CASE catalog WHEN 'pg_class' THEN pg_get_viewdef(oid) END
	FROM members AS m ORDER BY 1;
	END

run($node, 'CREATE DATABASE fresh');
$node->safe_psql('fresh', 'CREATE EXTENSION flash; CREATE SCHEMA test');
$node->safe_psql('fresh', 'CREATE EXTENSION vector; CREATE EXTENSION flash_pgvector') if $has_pgvector;
for my $extension (@extensions)
{
	my ($updated, $fresh) =
	  map { [ split(/\n/, $node->safe_psql($_, "\\set extension $extension\n$surface")) ] }
	  qw(postgres fresh);

	is_deeply($updated, $fresh, "$extension is the same whether it was updated or newly created");
}

done_testing();
