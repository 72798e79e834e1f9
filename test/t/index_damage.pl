# A damaged segment is found by the search that reads it, which still gives the right rows.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $BLOCK = 1024;

# With no workers, a file changes only when the test says so.
my $node = start_node('main', "max_worker_processes = 0\nwork_mem = 64kB\nflash.threads = 2");
$node->safe_psql('postgres', "\\i '$FindBin::RealBin/../support/$_.sql'") for qw(exact prefilter whole);
$node->safe_psql('postgres', <<'END');
CREATE TABLE dense (id int PRIMARY KEY, tenant int, v real[]);
INSERT INTO dense SELECT id, id % 97, CASE WHEN id % 101 > 0 THEN topic_vector(id, id % 50, 16) END
FROM generate_series(1, 6000) AS id;
CREATE TABLE hashed AS TABLE dense;
CREATE TABLE zeros AS SELECT id, CASE WHEN id % 10 = 0 THEN v ELSE array_fill(0::real, '{16}') END AS v FROM dense;
CREATE TABLE sets AS SELECT id, topic_set(id, id % 50, 12) AS v FROM generate_series(1, 2500) AS id;
CREATE INDEX dense_v ON dense USING flash (v, tenant) WITH (buckets = learned);
CREATE INDEX hashed_v ON hashed USING flash (v) WITH (buckets = lsh);
CREATE INDEX zeros_v ON zeros USING flash (v) WITH (buckets = learned);
CREATE INDEX sets_v ON sets USING flash (v) WITH (buckets = lsh);
CREATE TABLE listed_sets AS TABLE sets;
CREATE INDEX listed_sets_v ON listed_sets USING flash (v);
CREATE TABLE turned_sets (LIKE sets);
CREATE INDEX turned_sets_v ON turned_sets USING flash (v);
CALL turn_to_lsh('turned_sets_v', 'INSERT INTO turned_sets SELECT 0, $1 FROM generate_series(1, 9)');
INSERT INTO turned_sets TABLE sets;
ANALYZE;
END

my $session = $node->background_psql('postgres');
my $vector = $session->query_safe('SELECT quote_literal(topic_vector(-1, 3, 16))') . '::real[]';
my $set = $session->query_safe('SELECT quote_literal(topic_set(-1, 3, 12))') . '::int[]';

# Has a sound segment built if there is none, and returns its path.
sub segment_of
{
	my ($table) = @_;

	$session->query_safe("SELECT flash_prewarm('${table}_v')");
	my @files = split(/\n/, $session->query_safe("SELECT image_files(pg_relation_filenode('${table}_v'))"));
	@files == 1 or die "$table has these segments: @files";
	return $node->data_dir . "/$files[0]";
}

# A range of bytes within each part of a segment.  See segment.h.  The later parts are found from
# the end, where up to a block of padding precedes the checksums.
sub parts_of
{
	my ($path) = @_;
	my ($rows, $tables, $reservoirs, $probes, $columns, $extremes, $lists, $features, $postings) =
	  unpack('@4 L @24 L @36 L @44 L @64 L @460 L @484 L Q Q', slurp_file($path));
	my $end = $BLOCK * int((-s $path) / ($BLOCK + 4));
	my $buckets = 1;
	my %parts = (header => [ 48, 49 ], rows => [ $BLOCK, 64 * $rows ], row => [ 32 * $rows, 32 * $rows + 1 ],
		checksums => [ $end, $end + 1 ]);

	$buckets *= 2 while 8 * $buckets < $rows;
	for my $part ([ extremes => 4 * $extremes ], [ TIDs => 8 * $rows + 4 * $buckets ], [ features => $features ],
		[ keys => 8 * $rows * $columns ], [ 'sorted rows' => 4 * $rows * $columns ],
		[ places => 4 * $rows * $columns ], [ postings => $lists ? 4 * $postings : 0 ], [ lists => 8 * $lists ],
		[ entries => 4 * $rows * $tables * $probes ],
		[ reservoirs => 8 * $tables * $reservoirs ], [ signatures => 16 * $rows ])
	{
		$parts{ $part->[0] } = [ $end - $part->[1], $end - $BLOCK ];
		$end -= $part->[1];
	}
	return \%parts;
}

# Flips a bit in every 512 bytes of a part.
sub flip
{
	my ($path, $part) = @_;
	my ($start, $end) = @{ parts_of($path)->{$part} };
	my $bytes = slurp_file($path);

	$start < $end or die "the $part of $path are too small";
	for (my $offset = $start; $offset < $end; $offset += 512)
	{
		vec($bytes, 8 * $offset + $offset / 512 % 8, 1) ^= 1;
	}
	open(my $file, '+<:raw', $path) or die "could not open $path: $!";
	print($file $bytes) and close($file) or die "could not write $path: $!";
}

sub search
{
	my ($table, $condition, $limit) = @_;
	my $distance = $table =~ /sets/ ? "v <%> $set" : "v <=> $vector";

	return "SELECT id, $distance AS distance FROM $table WHERE $condition ORDER BY distance $limit";
}

sub exactly { return "agrees('$_[0]_v', \$\$" . search(@_) . '$$)' }

sub approximately
{
	my ($table, $condition) = @_;
	my ($operator, $query) = $table =~ /sets/ ? ('<%>', $set) : ('<=>', $vector);

	return "recall('${table}_v', '$operator', \$\$SELECT $query\$\$, 10, '$condition') >= 0.9";
}

# Each case has a table, a part, what the search is, and a condition that checks its plan and rows.
my $radius = "SELECT id, 0::float8 AS distance FROM dense WHERE flash_within(v, $vector, 9)";
my $listed = search('dense', 'id < 500', 'LIMIT 10');
my @cases = (
	[ 'dense', 'signatures', 'a search', approximately('dense', 'true') ],
	[ 'hashed', 'entries', 'a search of tables', approximately('hashed', 'true'), 'flash.probes = 16' ],
	[ 'sets', 'rows', 'an exact search of sets', exactly('sets', 'true', 'LIMIT 10') ],
	[ 'zeros', 'extremes', 'a search with NaN', "agrees('zeros_v', \$\$SELECT id, v <=> $vector AS distance FROM zeros
		WHERE 1 - (v <=> $vector) > 0.5 ORDER BY 1 - (v <=> $vector) DESC LIMIT 5000\$\$)" ],
	[ 'dense', 'header', 'a search', approximately('dense', 'true') ],
	[ 'dense', 'checksums', 'a search', approximately('dense', 'true') ],
	[ 'dense', 'rows', 'a search', approximately('dense', 'true') ],
	[ 'dense', 'signatures', 'an exact search', exactly('dense', 'true', 'LIMIT 10') ],
	[ 'dense', 'row', 'a scan that has returned rows', exactly('dense', 'true', '') ],
	[ 'dense', 'row', 'a radius', "agrees('dense_v', \$\$$radius\$\$)" ],
	[ 'dense', 'keys', 'a filter', exactly('dense', 'tenant = 70', 'LIMIT 10') ],
	[ 'dense', 'sorted rows', 'a narrow filter', approximately('dense', 'tenant = 48') ],
	[ 'dense', 'places', 'a wide filter', exactly('dense', 'tenant < 90', 'LIMIT 10') ],
	[ 'dense', 'TIDs', 'a sweep', exactly('dense', 'true', '') ],
	[ 'dense', 'TIDs', 'a list of rows', "given = exact_distances_of(sql) AND prefilter_of(sql) IS NOT NULL
		FROM btrim(\$\$$listed\$\$) AS sql, distances_of(sql) AS given", 'flash.recall = 1' ],
	[ 'hashed', 'reservoirs', 'a search of tables', approximately('hashed', 'true'), 'flash.probes = 16' ],
	[ 'sets', 'entries', 'a search of sets', approximately('sets', 'true'), 'flash.probes = 1' ],
	(map { [ 'listed_sets', $_, 'a search of lists', approximately('listed_sets', 'true') ] } qw(lists postings features)),
	[ 'listed_sets', 'features', 'an exact scan of lists', exactly('listed_sets', 'true', '') ],
	[ 'turned_sets', 'features', 'a search of tables with features', approximately('turned_sets', 'true') ],
	[ 'dense', 'row', 'a whole-table function', "graph_recall('dense_v', '<->', sources => 'id < 9') >= 0.95" ],
	[ 'hashed', 'entries', 'flash_load()', "count(*) = 0 FROM flash_load('hashed_v')" ],);

sub check_case
{
	my ($case, $path, $when) = @_;
	my ($table, $part, $name, $check, $setting) = @$case;

	$session->query_safe("SET $setting") if $setting;
	is($session->query_safe("SELECT $check"), 't', "$name is right with the $part damaged $when");
	ok(!-e $path, 'and discards the file');
	$session->query_safe('RESET ALL');
}

# The first cases have different tables, so one restart serves them all.
my @paths = map { segment_of($_->[0]) } @cases[ 0 .. 3 ];
$session->quit;
$node->stop;
flip($paths[$_], $cases[$_][1]) for 0 .. $#paths;
$node->start;
$session = $node->background_psql('postgres');
check_case($cases[$_], $paths[$_], 'while the server was stopped') for 0 .. $#paths;

for my $case (@cases[ @paths .. $#cases ])
{
	my $path = segment_of($case->[0]);

	flip($path, $case->[1]);
	check_case($case, $path, 'while it runs');
}

# A cursor is in its merge at first, and later in a sweep.
my $all_rows = search('dense', 'true', '');
my $expected = $session->query_safe("SELECT * FROM ($all_rows OFFSET 0) AS s ORDER BY distance + 0, id");
my %changes = (
	'overwritten' => sub { flip($_[0], 'rows') },
	'truncated' => sub { truncate($_[0], 100000) or die "could not truncate $_[0]: $!" });

# Rows that tie may come in any order.
sub is_all_rows
{
	my ($given, $name) = @_;
	my @rows = map { [ split(/\n/) ] } $given, $expected;

	is_deeply([ map { (split(/\|/, $_, 2))[1] } @{ $rows[0] } ], [ map { (split(/\|/, $_, 2))[1] } @{ $rows[1] } ],
		"$name is sorted");
	is_deeply([ sort @{ $rows[0] } ], [ sort @{ $rows[1] } ], 'and has each row once');
}

for my $change (sort keys %changes)
{
	for my $fetched (5, 1500)
	{
		my $path = segment_of('dense');
		my $first = $session->query_safe("BEGIN; SET LOCAL enable_sort = off;
			CALL assert_scans('dense_v', \$\$DECLARE rows NO SCROLL CURSOR FOR $all_rows\$\$);
			DECLARE rows NO SCROLL CURSOR FOR $all_rows; FETCH $fetched rows");

		$changes{$change}->($path);
		is_all_rows("$first\n" . $session->query_safe('FETCH ALL rows; COMMIT'),
			"a cursor whose file is $change after $fetched rows");
	}
}

# Nothing looks at the file in the middle of a statement, so these reads raise SIGBUS.
$session->query_safe(<<'END');
CREATE FUNCTION cut(path text, size bigint) RETURNS boolean AS $$
BEGIN
	EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L', format('truncate -s %s "%s"', size, path));
	RETURN true;
END $$ LANGUAGE plpgsql;

CREATE FUNCTION cut_while_reading(statement text, after int, path text, size bigint)
RETURNS TABLE (id int, distance float8) SET enable_sort = off AS $$
DECLARE
	rows refcursor;
BEGIN
	CALL assert_scans('dense_v', 'DECLARE rows NO SCROLL CURSOR FOR ' || statement);
	OPEN rows NO SCROLL FOR EXECUTE statement;
	FOR fetched IN 1 .. 10000 LOOP
		FETCH rows INTO id, distance;
		EXIT WHEN NOT FOUND;
		RETURN NEXT;
		PERFORM cut(path, size) WHERE fetched = after;
	END LOOP;
END $$ LANGUAGE plpgsql;
END

for my $cut ([ 5, 0 ], [ 5, 300 ], [ 1500, 100000 ])
{
	my ($fetched, $size) = @$cut;
	my $path = segment_of('dense');

	is_all_rows($session->query_safe("SELECT * FROM cut_while_reading(\$\$$all_rows\$\$, $fetched, '$path', $size)"),
		"a scan whose file is cut to $size bytes after $fetched rows");
}

my $path = segment_of('dense');
my $batch = "SELECT count(*) FROM flash_search_batch('dense_v', \$q\$SELECT id, v FROM dense WHERE id <= 100 AND %s\$q\$, 3)";
like(
	$session->query_safe(sprintf("SELECT error_of(\$\$$batch\$\$)", "(id <> 90 OR cut('$path', 0))")),
	qr/^58030 could not read file "pg_flash\//,
	'a whole-table function whose file is cut raises an error');
is($session->query_safe(sprintf($batch, 'true')), 300, 'and works the next time');
$session->quit;

unlike(slurp_file($node->logfile), qr/terminated by signal/, 'the server has not crashed');

done_testing();
