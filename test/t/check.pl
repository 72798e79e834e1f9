# flash_check() finds damage of each kind, and none where inserts and VACUUM are at work.
use strict;
use warnings FATAL => 'all';

use File::Path qw(remove_tree);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use List::Util qw(first);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

# From page.h and segment.h, for 16 dimensions and one filter column.
my $PAGE = 8192;
my %META = (lower => 12, magic => 24, kind => 40, dimensions => 44, tables => 56, blocks => 84,
	sequence => 88, has_nulls => 108, appended => 112, reserved => 116, ring => 152);
my %RECORD = (tid => 0, type => 7, stamp => 8, nulls => 12, label => 16, norm => 24, count => 28, palette => 32, code => 36);
my %HEADER = (extreme_rows => 460, lists => 484, features_size => 488, features => 496, most_features => 504);
my %ROW = (slot => 0, features => 8, tid => 12, weight => 20, code => 32, label => 96);
my ($FIRST_ROW, $ROW_SIZE) = (576, 112);

# One thread writes the records in the order of the rows.  A worker would replace damaged files.
my $node = start_node('main', 'flash.threads = 1', allows_streaming => 1);
$node->safe_psql('postgres', q{LOAD 'flash'; ALTER SYSTEM SET flash.max_workers = 0});
$node->safe_psql('postgres', <<END);
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 1500) ]}

-- An index of these starts with the two parts of the first row, its record, and that of the second.
CREATE TABLE sets AS SELECT id, topic_set(id, id % 20, CASE id WHEN 1 THEN 400 ELSE 8 END) AS v
FROM generate_series(1, 1500) AS id;
END

sub peek
{
	my ($path, $offset, $format) = @_;

	return unpack($format, substr(slurp_file($path), $offset));
}

sub poke
{
	my ($path, $offset, $format, @values) = @_;

	open(my $file, '+<:raw', $path) or die "could not open $path: $!";
	seek($file, $offset, 0) and print($file pack($format, @values)) and close($file)
	  or die "could not write $path: $!";
}

sub flip
{
	my ($path, $offset) = @_;

	poke($path, $offset, 'C', peek($path, $offset, 'C') ^ 1);
}

# Where a line pointer of block 1 is, and where its record is.
sub pointer { return $PAGE + 20 + 4 * $_[0]; }
sub record { return $PAGE + (peek($_[0], pointer($_[1]), 'L') & 0x7fff); }

# Each case gets an index of its own.  A case is a change to a file, and the faults that must be reported.
sub make_indexes
{
	my ($prefix, $options, @cases) = @_;
	my $table = $prefix =~ /^sets/ ? 'sets' : 'items';

	$node->safe_psql('postgres',
		join('', map { "CREATE INDEX $prefix$_ ON $table USING flash (v, id) WITH ($options);" } 0 .. $#cases));
	return split(/\n/, $node->safe_psql('postgres',
		"SELECT pg_relation_filepath('$prefix' || n) FROM generate_series(0, $#cases) AS n"));
}

sub are_found
{
	my ($prefix, @cases) = @_;
	my @found = split(/\n/, $node->safe_psql('postgres', <<~END), -1);
		SELECT (SELECT string_agg(DISTINCT part || ': ' || regexp_replace(problem, '\\d+', 'N', 'g') COLLATE "C", '; ')
			FROM flash_check(('$prefix' || n)::regclass))
		FROM generate_series(0, $#cases) AS n
		END

	is($found[$_], $cases[$_][1], $cases[$_][1]) for 0 .. $#cases;
}

my $lost = 'table: the row has no record';
my $misplaced = "page: the metapage's counts give block N for stamp N";
my @pages = (
	[ sub { poke($_, $META{magic}, 'L', 0) }, 'metapage: its magic number is wrong' ],
	[ sub { poke($_, $META{kind}, 'L', 9) }, 'metapage: it is for other columns than the index has' ],
	[ sub { poke($_, $META{dimensions}, 'L', 99999) }, 'metapage: its dimensions are out of range' ],
	[ sub { poke($_, $META{dimensions}, 'L', 17) }, "table: the row's value has other dimensions than the index" ],
	[ sub { poke($_, $META{tables}, 'L', 999) }, 'metapage: an option is out of range' ],
	[ sub { poke($_, $META{lower}, 'S', 24) }, 'metapage: its header does not cover its contents' ],
	[ sub { flip($_, $META{reserved}) }, 'metapage: its reserved bytes are not zero: it is damaged, or from a later release' ],
	[ sub { flip($_, $META{has_nulls}) }, 'metapage: it says that no value is NULL' ],
	[ sub { poke($_, $META{blocks}, 'L', 999) }, "metapage: it counts N blocks, but the index has N; $misplaced" ],
	[ sub { poke($_, $META{blocks}, 'L', 0) }, 'metapage: it counts too few blocks' ],
	[ sub { poke($_, $META{blocks}, 'L', 5); poke($_, $META{appended}, 'L', 4) },
		"$misplaced; page: the page is beyond the metapage's N blocks" ],
	[ sub { poke($_, $META{sequence}, 'Q', 5) }, "page: stamp N is not between N and the sequence, N; $misplaced" ],
	[ sub { poke($_, $META{ring} + 4, 'L', 2) }, 'page: the ring has block N for stamp N' ],
	[ sub { poke($_, $META{ring} + 4, 'L', 999) },
		'metapage: the ring has block N for stamp N, which is no page of records; page: the ring has block N for stamp N' ],
	[ sub { poke($_, $PAGE + $META{lower}, 'S', 2) }, "page: the page's header is invalid; $lost" ],
	[ sub { poke($_, $PAGE, "x$PAGE") }, $lost ],
	[ sub { poke($_, pointer(2), 'L', 0) }, $lost ],
	[ sub { poke($_, pointer(2), 'L', 3 << 15) }, "page: the line pointer is neither used nor unused; $lost" ],
	[ sub { flip($_, pointer(2)) }, "page: the line pointer leads to no record; $lost" ],
	[ sub { poke($_, pointer(2), 'L', peek($_, pointer(2), 'L') - (8 << 17)) }, "page: the record has the wrong size; $lost" ],
	[ sub { poke($_, pointer(2), 'L', peek($_, pointer(1), 'L')) }, "page: the record overlaps another; $lost" ],
	[ sub { poke($_, record($_, 2) + $RECORD{stamp}, 'L', 0) }, 'page: stamp N is not between N and the sequence, N' ],
	[ sub { poke($_, record($_, 2) + $RECORD{stamp}, 'L', 3) }, 'page: the ring has block N for stamp N' ],
	[ sub { poke($_, record($_, 2) + $RECORD{tid}, 'S3', 0, 999, 1) }, "table: the record leads to no row; $lost" ],
	[ sub { poke($_, record($_, 2) + $RECORD{tid}, 'S3', 0, 0, 999) }, "table: the record leads to no row; $lost" ],
	[ sub { poke($_, record($_, 2), 'a100', peek($_, record($_, 1), 'a100')) }, "table: the row has another record; $lost" ],
	[ sub { poke($_, record($_, 2) + $RECORD{type}, 'C', 1 << 6) },
		"page: the record is of a type that the index cannot have; $lost" ],
	[ sub { flip($_, record($_, 2) + $RECORD{code}) }, "table: the record's hash is not that of the row's value" ],
	[ sub { flip($_, record($_, 2) + $RECORD{label}) }, "table: the record's labels are not those of the row's filter columns" ],
	[ sub { flip($_, record($_, 2) + $RECORD{nulls}) }, "table: the record's labels are not those of the row's filter columns" ]);

# A link is the last 8 bytes of its record, and has a block above 16 bits of offset.
sub set_link { return poke($_, record($_, $_[0]) + (peek($_, pointer($_[0]), 'L') >> 17) - 8, 'Q', $_[1] << 16 | $_[2]); }

my $missing = "table: a part of the record's features is missing";
my $different = "table: the record's features are not those of the row's value";
my $malformed = "page: the record's features are malformed; $lost";
my @features = (
	[ sub { flip($_, record($_, 4) + $RECORD{code}) }, $different ],
	[ sub { flip($_, record($_, 1) + 500) }, $different ],
	[ sub { flip($_, record($_, 4) + $RECORD{count}) }, $malformed ],
	[ sub { flip($_, record($_, 4) + $RECORD{palette}) }, $malformed ],
	[ sub { poke($_, record($_, 3) + $RECORD{count}, 'L', -1) }, $malformed ],
	[ sub { poke($_, record($_, 3) + $RECORD{norm}, 'fL', 1 << 24, 1 << 24) }, $missing ],
	[ sub { poke($_, record($_, 4) + $RECORD{type}, 'C', 0) }, "page: the record has the wrong size; $lost" ],
	[ sub { poke($_, record($_, 4) + $RECORD{type}, 'C', 3 << 6) }, $lost ],
	[ sub { flip($_, record($_, 3) + $RECORD{label}) }, "table: the record's labels are not those of the row's filter columns" ],
	[ sub { poke($_, pointer(1), 'L', 0) }, $missing ],
	[ sub { poke($_, pointer(3), 'L', 0) }, $lost ],
	[ sub { poke($_, pointer(1), 'L', peek($_, pointer(1), 'L') | 0x7000) }, "page: the line pointer leads to no record; $missing" ],
	[ sub { poke($_, pointer(2), 'L', peek($_, pointer(2), 'L') & 0x1ffff | 16 << 17) }, "page: the record has the wrong size; $missing" ],
	[ sub { poke($_, record($_, 1) + $RECORD{tid}, 'S3', 0, 999, 1) }, "$missing; table: the record leads to no row" ],
	[ sub { set_link(3, 999, 1) }, $missing ],
	[ sub { set_link(3, 1, 9999) }, $missing ],
	[ sub { set_link(2, 1, 2) }, $missing ]);

my @files = (make_indexes('page', 'seed = 1', @pages), make_indexes('sets_page', 'seed = 1', @features));
my @changes = map { $_->[0] } @pages, @features;
my $has_checksums = $node->safe_psql('postgres', 'SHOW data_checksums') eq 'on';
$node->stop;
system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir) if $has_checksums;
for my $n (0 .. $#changes) { $changes[$n]->() for $node->data_dir . "/$files[$n]"; }

# The images would differ from the damaged pages too.
remove_tree($node->data_dir . '/pg_flash');
$node->start;
are_found('page', @pages);
are_found('sets_page', @features);
is( $node->safe_psql('postgres', "SELECT slot, heap_tid FROM flash_check('page$#pages')"),
	'(1,2)|(0,2)', 'a problem is one row, which says where it is');
$node->safe_psql('postgres', 'DROP INDEX ' . join(', ', (map { "page$_" } 0 .. $#pages), map { "sets_page$_" } 0 .. $#features));

$node->safe_psql('postgres', <<END);
INSERT INTO items VALUES (0, NULL), (0, array_fill(0, '{16}')), (0, array_fill(1e-30, '{16}'));
@{[ add_rows('items', 1501, 1600) ]}
END

my $system = pack('Q', $node->safe_psql('postgres', 'SELECT system_identifier FROM pg_control_system()'));

# The parts after the rows, counted from the start or from the origin, which begins with the system's
# identifier.  The TID map of these rows has 256 buckets.
sub origin { return rindex(slurp_file($_[0]), $system); }
sub after_rows { return ($FIRST_ROW + peek($_[0], 4, 'L') * $ROW_SIZE + 63) & ~63; }
sub null_pages { return origin($_[0]) - 64; }
sub extreme_rows { return null_pages($_[0]) - 64; }
sub tid_entries { return extreme_rows($_[0]) - 8 * ((peek($_[0], 4, 'L') + 7) & ~7); }
sub tid_starts { return tid_entries($_[0]) - 4 * 256 - 64; }
sub columns { return tid_starts($_[0]) - 16 * ((peek($_[0], 4, 'L') + 31) & ~31); }

sub segment_of
{
	my ($number) = $_[0] =~ /(\d+)$/;

	return first { /\.$number\.-1\/.*\.segment$/ } image_files($node);
}

sub swap_first_rows { return poke($_, $FIRST_ROW, "(a$ROW_SIZE)2", reverse peek($_, $FIRST_ROW, "(a$ROW_SIZE)2")); }

my @cells = (
	[ sub { truncate($_, 1000) }, 'image: the file is not a whole segment' ],
	[ sub { flip($_, 16) }, 'image: its header does not follow from the metapage' ],
	[ sub { flip($_, 200) }, 'image: its header does not follow from its rows' ],
	[ sub { poke($_, $FIRST_ROW + $ROW{slot}, 'Q', 1 << 30) },
		'image: a row has a slot that does not exist; image: it has no row for the record' ],
	[ sub { poke($_, $FIRST_ROW + $ROW_SIZE, "a$ROW_SIZE", peek($_, $FIRST_ROW, "a$ROW_SIZE")) },
		'image: it has no row for the record; image: two rows have the same slot' ],
	[ sub { poke($_, $FIRST_ROW + $ROW{weight}, 'l', -1) },
		"image: a row's hash is not finite; image: a row's hash is not its record's" ],
	[ sub { flip($_, $FIRST_ROW + $ROW{code}) }, "image: a row's hash is not its record's" ],
	[ sub { flip($_, $FIRST_ROW + $ROW{tid}) }, "image: a row's TID is not its record's" ],
	[ sub { flip($_, $FIRST_ROW + $ROW{label}) }, "image: a row's labels are not its record's" ],
	[ \&swap_first_rows, 'image: its rows are not in the order of their cells' ],
	[ sub { flip($_, after_rows($_) + 1000) }, 'image: its cells do not follow from its rows' ],
	[ sub { flip($_, columns($_) - 1000) }, 'image: its signatures do not follow from its rows' ],
	[ sub { flip($_, columns($_)) }, 'image: its filter columns do not follow from its rows' ],
	[ sub { flip($_, tid_starts($_)) }, 'image: its TID map does not follow from its rows' ],
	[ sub { flip($_, tid_entries($_)) }, 'image: its TID map does not follow from its rows' ],
	[ sub { flip($_, $HEADER{extreme_rows}) }, 'image: its number of extreme norms does not follow from its rows' ],
	[ sub { flip($_, extreme_rows($_) + 4) }, 'image: its list of extreme norms does not follow from its rows' ],
	[ sub { flip($_, origin($_)) }, 'image: it has a wrong checksum' ],
	[ sub { flip($_, origin($_) + 152 + 1023 & ~1023) }, 'image: it has a wrong checksum' ],
	[ sub { poke($_, null_pages($_), 'L', 1) }, 'image: it does not list the page of a NULL value' ],
	[ sub { poke($_, null_pages($_), 'L', 1 << 30) },
		'image: it does not list the page of a NULL value; image: its NULL pages are not ascending pages of the index' ]);
my @tables = ([ sub { flip($_, columns($_) - 1000) }, 'image: its tables do not follow from its rows' ]);

# The segments of the sets have no NULLs and no extreme norms.
sub aligned { return $_[0] + 63 & ~63; }
sub features { return origin($_) - aligned(8 * peek($_, 4, 'L')) - 4 * 256 - 64 - aligned(peek($_, $HEADER{features_size}, 'Q')); }
sub norm_ranges { return features() - 16 * (peek($_, 4, 'L') + 31 & ~31) - 64; }
sub postings { return norm_ranges() - aligned(4 * peek($_, $HEADER{features}, 'Q')); }

my @lists = (
	[ sub { flip($_, $HEADER{most_features}) }, 'image: its counts of features do not follow from its rows' ],
	[ sub { poke($_, $FIRST_ROW + $ROW{features}, 'L', -1) },
		"image: a row's features are not where those of the row before it end" ],
	[ sub { poke($_, features() + 4, 'L', 1 << 24) }, "image: a row's features are malformed" ],
	[ sub { flip($_, features() + 100) }, "image: a row's features are not its record's" ],
	[ sub { flip($_, $FIRST_ROW + $ROW{weight} + 4) }, "image: a row's hash does not agree with its features" ],
	[ sub { poke($_, $FIRST_ROW, '(a48)2', reverse peek($_, $FIRST_ROW, '(a48)2')) },
		"image: its rows' order or hashes do not follow from their features" ],
	[ sub { flip($_, postings() - 200) }, 'image: its lists do not follow from its rows' ],
	[ sub { flip($_, postings()) }, 'image: its postings do not follow from its rows' ],
	[ sub { flip($_, norm_ranges()) }, 'image: its ranges of norms do not follow from its rows' ]);

for ([ 'learned', @cells ], [ 'lsh', @tables ], [ 'sets_inverted', @lists ])
{
	my ($buckets, @cases) = @$_;

	@files = make_indexes($buckets, 'buckets = ' . $buckets =~ s/sets_//r, @cases);
	for my $n (0 .. $#cases)
	{
		$cases[$n][0]->() for segment_of($files[$n]);
	}
	are_found($buckets, @cases);
	$node->safe_psql('postgres', 'DROP INDEX ' . join(', ', map { "$buckets$_" } 0 .. $#cases));
}

# An index that has turned to LSH tables makes its hashes from the features.  That of an expression
# then has no features in its segments.
$node->safe_psql('postgres', <<'END');
CREATE TABLE long AS SELECT id, ARRAY(SELECT generate_series(id, id + 4000, 20)) AS v FROM generate_series(1, 4000) AS id;
CREATE INDEX turned0 ON long USING flash (v);
CREATE INDEX turned1 ON long USING flash ((v[1:]));
END
flip(segment_of($_), $FIRST_ROW + $ROW{code})
  for split(/\n/, $node->safe_psql('postgres', "SELECT pg_relation_filepath('turned' || n) FROM generate_series(0, 1) AS n"));
are_found('turned', [ undef, "image: its rows' order or hashes do not follow from their features" ],
	[ undef, "image: a row's hash is not its record's" ]);

# A VACUUM that is cancelled leaves a dead row without its parts.  It is missing from a segment that
# is built after that, and is still in an older one.
my ($older, $newer) = make_indexes('sets_dead', 'seed = 1', 0, 1);
$node->safe_psql('postgres', 'DROP TABLE long; DELETE FROM sets WHERE id = 1');
$node->stop;
poke($node->data_dir . "/$_", pointer(1), 'L', 0) for $older, $newer;
unlink(segment_of($newer));
$node->start;
is( $node->safe_psql('postgres', <<'END'), "t\n0|t\n0|t", 'a dead row that has lost a part is no damage');
SELECT flash_prewarm('sets_dead1') > 0;
SELECT (SELECT count(*) FROM flash_check(index)), segments > 0
FROM unnest('{sets_dead0,sets_dead1}'::regclass[]) AS index, flash_info(index);
END

# A live row takes the place of the one that VACUUM has removed.
my $marked = [ undef, 'image: a row that has its record is marked as deleted' ];
for (segment_of(make_indexes('marked', 'buckets = learned', $marked)))
{
	my (undef, $block, $offset) = peek($_, $FIRST_ROW + $ROW{tid}, 'S3');

	$node->safe_psql('postgres',
		"DELETE FROM items WHERE ctid = '($block,$offset)'; VACUUM (INDEX_CLEANUP ON) items");
	swap_first_rows();
}
are_found('marked', $marked);

# The index's expression empties a file while the check has it mapped.
$node->safe_psql('postgres', <<'END');
CREATE FUNCTION empty_file(path text) RETURNS void AS $$
BEGIN
	EXECUTE format('COPY (SELECT WHERE false) TO %L', path);
END $$ LANGUAGE plpgsql;
CREATE FUNCTION emptying(id int, v real[]) RETURNS real[] IMMUTABLE AS $$
BEGIN
	PERFORM test.empty_file(path) FROM current_setting('test.path', true) AS path WHERE id = 700 AND path <> '';
	RETURN v;
END $$ LANGUAGE plpgsql;
CREATE INDEX emptied ON items USING flash (emptying(id, v));
END
my $emptied = segment_of($node->safe_psql('postgres', "SELECT pg_relation_filepath('emptied')"));
is( $node->safe_psql('postgres', "SET test.path = '$emptied'; SELECT part, problem FROM flash_check('emptied')"),
	'image|the file was truncated, or could not be read, during the check',
	'a file that is truncated during the check is one problem');

$node->safe_psql('postgres', q{LOAD 'flash'; ALTER SYSTEM RESET flash.max_workers});
$node->restart;

$node->safe_psql('postgres', <<END);
DROP TABLE items;
CREATE TABLE items (id int, v real[], note int);
CREATE INDEX items_id ON items (id);
@{[ add_rows('items', 1, 1500) ]}
CREATE INDEX items_v ON items USING flash (v, id);
CREATE FUNCTION assert_sound() RETURNS void AS \$\$
DECLARE
	problems text := (SELECT string_agg(c::text, ', ') FROM flash_check('items_v') AS c);
BEGIN
	ASSERT problems IS NULL, problems;
END \$\$ LANGUAGE plpgsql;
END

# To truncate the table, a VACUUM would wait five seconds for a lock that the next one is queued for.
$node->pgbench(
	'--no-vacuum --client=4 --transactions=100 --random-seed=1', 0, [qr{processed: 400/400}], [qr{^}],
	'no false alarm',
	{
		'check@2' => 'SELECT assert_sound();',
		'vacuum@2' => 'VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) items;',
		'fold@1' => "SELECT flash_prewarm('items_v');",
		'abort@1' => 'BEGIN; ' . add_rows('items', 2000, 2050) . ' ROLLBACK;',
		'update@4' => <<~'END',
			\set first random(0, 9) * 30 + :client_id * 300
			UPDATE items SET note = 1 WHERE id = :first;
			UPDATE items SET v = random_vector(id + :first, 16) WHERE id >= :first AND id < :first + 30;
			END
	});

is( $node->safe_psql('postgres', <<END), 'AccessShareLock', 'it takes the locks of a SELECT');
BEGIN;
SELECT FROM flash_check('items_v');
SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype <> 'virtualxid';
END

# The functions that read an index directly, where there are limits to that.
my $calls = <<'END';
SELECT DISTINCT error_of(format('SELECT count(*) FROM ' || call, INDEX)) FROM unnest(ARRAY['flash_info(%L)',
	'flash_load(%L)', 'flash_buckets(%L)', 'flash_hashes(%L, random_vector(0, 16))',
	'flash_explain(%L, random_vector(0, 16))', 'flash_recall(%L, samples => 2)', 'flash_check(%L)']) AS call;
END

like(
	$node->safe_psql('postgres', <<END), qr/^0A000 cannot access temporary indexes of other sessions$/,
CREATE TEMPORARY TABLE passing AS TABLE items;
CREATE INDEX passing_v ON passing USING flash (v);
SELECT 'passing_v'::regclass::oid AS index \\gset
\\setenv CALLS '@{[ $calls =~ s/INDEX/:index/r =~ s/'/''/gr =~ s/\s+/ /gr ]}'
\\setenv INDEX :index
\\! echo "\$CALLS" | psql -XAt -v index="\$INDEX" -d "@{[ $node->connstr('postgres') ]}"
END
	"another session's temporary index is refused");

$node->safe_psql('postgres', <<END);
CREATE UNLOGGED TABLE unlogged AS TABLE items;
CREATE INDEX unlogged_v ON unlogged USING flash (v);
END
$node->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'backup', has_streaming => 1);
$standby->start;
$node->safe_psql('postgres', add_rows('items', 3000, 3300));
$node->wait_for_catchup($standby);

is( $standby->safe_psql('postgres', <<END), "t\nno error\n0", 'all work on a standby');
SET enable_sort = off;
SELECT flash_prewarm('items_v') > 0;
@{[ $calls =~ s/INDEX/'items_v'/r ]}
SELECT count(*) FROM flash_check('items_v');
END
is( $standby->safe_psql('postgres', $calls =~ s/INDEX/'unlogged_v'/r),
	'0A000 cannot access temporary or unlogged relations during recovery', 'but not on an unlogged index');

done_testing();
