# A build from this machine runs on the oldest x86-64 processors, and gives the same answers there.
use strict;
use warnings FATAL => 'all';

use Config;
use FindBin;
use lib "$FindBin::RealBin/../support";

use FlashNode;
use IPC::Run;
use PostgreSQL::Test::Utils qw(run_command);
use Test::More;

plan skip_all => 'this machine is not x86-64' unless $Config{archname} =~ /^x86_64/;
plan skip_all => 'the emulator cannot run a sanitizer' if $ENV{ASAN_OPTIONS};
my ($emulator) = run_command([ 'sh', '-c', 'command -v qemu-x86_64' ]);
plan skip_all => 'the package qemu-user is not installed' unless $emulator;

my $node = start_node('main', '');
$node->safe_psql('postgres', <<~'END');
	CREATE TABLE items AS
	SELECT id, v, v::flash_sparse AS s, topic_set(id, id % 300, 20) AS tags
	FROM generate_series(1, 1500) AS id, topic_vector(id, id % 20, 16) AS v;
	ALTER TABLE items ADD PRIMARY KEY (id);

	-- Builds an index, searches it for one row and for many, and sums up what it found.
	CREATE FUNCTION exercise(name text, options text, radius float8) RETURNS text AS $$
	DECLARE
		answer text;
	BEGIN
		EXECUTE format('CREATE INDEX probed ON items USING flash (%I, id) WITH (%s)', name, options);
		PERFORM flash_prewarm('probed');
		EXECUTE format($query$ SELECT concat_ws(' ',
			(SELECT sum(id) FROM flash_search('probed', (SELECT %I FROM items WHERE id = 1), 3)),
			(SELECT sum(target) FROM flash_knn_graph('probed', 3, sources => 'id <= 20')),
			(SELECT count(*) FROM flash_pairs('probed', %s, filter => 'id %% 10 = 0'))) $query$, name, radius)
		INTO answer;
		DROP INDEX probed;
		RETURN answer;
	END $$ LANGUAGE plpgsql;
	END

my $statement = <<~'END' =~ s/\n/ /gr;
	SELECT concat_ws(', ',
		exercise('v', 'buckets = learned', 0.1), exercise('v', 'buckets = lsh', 0.1),
		exercise('s', 'seed = 0', 0.1), exercise('tags', 'seed = 0', 0.5),
		exercise('s', 'buckets = lsh', 0.1), exercise('tags', 'buckets = lsh', 0.5),
		(SELECT sum(node * visits) FROM flash_pagerank('SELECT id % 50, id % 47 FROM items', walks => 1000))) AS answer
	END
my $native = $node->safe_psql('postgres', $statement);
like($native, qr/^(\d+ \d+ \d+, ){6}\d+$/, 'every search finds rows');
my $postgres = $node->safe_psql('postgres', q{SELECT setting || '/postgres' FROM pg_config WHERE name = 'BINDIR'});
$node->stop;

# The model qemu64 has nothing newer than SSE3, and any other instruction ends the process.
IPC::Run::run([ $emulator, '-cpu', 'qemu64', $postgres, '--single', '-D', $node->data_dir, 'postgres' ],
	\"$statement\n", \my $output, \my $errors);
is($?, 0, 'no illegal instruction') or diag($errors);
like($output, qr/answer = "\Q$native\E"/, 'the same answers') or diag($errors);

done_testing();
