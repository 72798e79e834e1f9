# Searches give the same rows in the same order when their pages have to come from storage.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $node = start_node('read_ahead', 'enable_sort = off');

# The long vectors are TOASTed.  VACUUM truncates their table after its segments were built.
$node->safe_psql('postgres', <<~'END');
	CREATE TABLE short AS
		SELECT id, topic_vector(id, id % 20, 16) AS v FROM generate_series(1, 10000) AS id;
	CREATE INDEX short_index ON short USING flash (v, id);
	CREATE TABLE sets AS SELECT id, topic_set(id, id % 20, 20) AS v FROM generate_series(1, 2000) AS id;
	CREATE INDEX sets_index ON sets USING flash (v);

	CREATE TABLE long (id int, v real[]) WITH (toast_tuple_target = 128);
	ALTER TABLE long ALTER v SET STORAGE EXTERNAL;
	INSERT INTO long SELECT id, topic_vector(id, id % 20, 8) || array_fill(0::real, ARRAY[600])
	FROM generate_series(1, 2000) AS id;
	CREATE INDEX long_index ON long USING flash (v);
	CREATE INDEX long_expression ON long USING flash ((v[1:8]));
	DELETE FROM long WHERE id > 1700;
	VACUUM long;
	END
my $toast_index = $node->safe_psql('postgres',
	q{SELECT indexrelid FROM pg_index, pg_class WHERE indrelid = reltoastrelid AND relname = 'long'});
my @table_files = map { $node->data_dir . "/$_" } split /\n/, $node->safe_psql('postgres', <<~'END');
	SELECT pg_relation_filepath(unnest(ARRAY[oid, reltoastrelid])) FROM pg_class WHERE relname = 'long'
	UNION ALL SELECT pg_relation_filepath('short')
	END

# Empties the shared buffers, and drops the tables and the images from the kernel's cache.
sub evict
{
	$node->stop;
	system_or_bail('dd', "of=$_", 'oflag=nocache', 'conv=notrunc,fdatasync', 'count=0', 'status=none')
	  for @table_files, image_files($node);
	$node->start;
	return;
}

my $long_query = 'topic_vector(-1, 3, 8) || array_fill(0::real, ARRAY[600])';
my %searches = (
	batch => q{SELECT id FROM flash_search_batch('short_index',
		'SELECT i, topic_vector(-i, i, 16) FROM generate_series(1, 5) AS i', 5, key => 'id')
		ORDER BY query_id, rank},
	cells => 'SELECT id FROM short ORDER BY v <-> topic_vector(-1, 3, 16) LIMIT 100',
	exact => 'SELECT id FROM short ORDER BY v <=> topic_vector(-1, 4, 16)',
	filter => 'SELECT id FROM short WHERE id < 300 ORDER BY v <-> topic_vector(-1, 5, 16) LIMIT 20',
	sets => 'SELECT id FROM sets ORDER BY v <%> topic_set(-1, 3, 20) LIMIT 20',
	column => "SELECT id FROM long ORDER BY v <-> ($long_query) LIMIT 40",
	expression => 'SELECT id FROM long ORDER BY v[1:8] <-> topic_vector(-1, 4, 8) LIMIT 40');

# The rows of a search, and the number of times that it looked up a value in the TOAST table.
sub search
{
	my ($name, $concurrency) = @_;
	my @lines = split /\n/, $node->safe_psql('postgres', <<~END);
		BEGIN;
		SET effective_io_concurrency = $concurrency;
		$searches{$name};
		SELECT pg_stat_get_xact_numscans($toast_index);
		END
	my $lookups = pop @lines;

	return ("@lines", $lookups);
}

# Whether a backend reads evicted files from storage.  In a tmpfs it does not.
sub counts_reads
{
	evict();
	return $node->safe_psql('postgres', <<~'END') !~ /^read_bytes: 0$/m;
		SELECT FROM short WHERE ctid = '(0,1)';
		SELECT pg_read_file('/proc/self/io');
		END
}

my (%rows, %lookups);
for my $name (sort keys %searches)
{
	like($node->safe_psql('postgres', "EXPLAIN $searches{$name}"), qr/Flash|flash_/, "$name: plan");
	($rows{$name}, $lookups{$name}) = search($name, 0);
}
is($node->safe_psql('postgres', <<~END), 't', 'the TOASTed rows are the nearest');
	SELECT recall('long_index', '<->', 'SELECT $long_query', 40) >= 0.95
	END

SKIP:
{
	skip 'files are not read from storage here', 1 unless counts_reads();
	for my $names ([qw(cells sets column)], [qw(exact expression)], ['filter'], ['batch'])
	{
		evict();
		for my $name (@$names)
		{
			my ($rows, $lookups) = search($name, 16);

			is($rows, $rows{$name}, "$name: the same rows from storage");
			cmp_ok($lookups - $lookups{$name}, '>=', 20, "$name: most TOASTed values are read ahead")
			  if $lookups{$name};
		}
	}
	is((search('column', 0))[1], $lookups{column}, 'effective_io_concurrency = 0 turns that off');

	# A read for something else, such as a catalog, can lead to one round of 16.
	$node->restart;
	cmp_ok((search('column', 16))[1] - $lookups{column},
		'<=', 16, "pages in the kernel's cache are not read ahead");
}

done_testing();
