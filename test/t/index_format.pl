# An index in an unknown format, or with a damaged metapage, gets a clear error, and REINDEX repairs it.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

# The metapage's fields follow the page header.
my $MAGIC_OFFSET = 24;
my $VERSION_OFFSET = 28;

my $node = start_node('main', 'ignore_checksum_failure = on');
$node->safe_psql('postgres', <<END);
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 2000) ]}
CREATE INDEX items_v ON items USING flash (v);
END

my $state = "SELECT state, page_bytes > 0, segments FROM flash_stat_indexes WHERE indexrelname = 'items_v'";

sub poke
{
	my ($path, $offset, $number) = @_;

	open(my $file, '+<:raw', $path) or die "could not open $path: $!";
	seek($file, $offset, 0) and print($file pack('L', $number)) and close($file)
	  or die "could not write $path: $!";
}

sub is_refused
{
	my ($offset, $expected) = @_;
	my $path = $node->data_dir . '/'
	  . $node->safe_psql('postgres', "SELECT pg_relation_filepath('items_v')");

	$node->stop;
	poke($path, $offset, 999);
	$node->start;

	for my $statement (
		'SELECT FROM items ORDER BY v <-> random_vector(0, 16) LIMIT 1',
		'INSERT INTO items VALUES (0, NULL)',
		"SELECT flash_info('items_v')",
		"SELECT flash_prewarm('items_v')")
	{
		is($node->safe_psql('postgres', "SET enable_sort = off; SELECT error_of(\$\$$statement\$\$)"),
			$expected, $statement);
	}

	is($node->safe_psql('postgres', $state), 'unreadable|t|', 'flash_stat_indexes says so');

	$node->safe_psql('postgres', 'REINDEX INDEX items_v');
	is($node->safe_psql('postgres', $state), 'valid|t|1', 'until it is rebuilt');
	searches_work($node, 'items_v', 'REINDEX repairs it');
}

is_refused($VERSION_OFFSET,
	'0A000 index "items_v" has format version 999, but this build of flash reads up to version 2');
is_refused($MAGIC_OFFSET, 'XX002 index "items_v" has no valid metapage');

# Each field that sizes or selects something, in an index of its own.
my %FIELD = (kind => 40, dimensions => 44, tables => 56, hashes => 60, bucket_bits => 64,
	reservoir_size => 68, insert_probes => 72, reservoir_fraction => 76, buckets => 80, blocks => 84,
	sequence => 88, columns => 104, appended => 112, version => $VERSION_OFFSET, keeps_features => 116,
	tally => 120, first_reserved => 136, last_reserved => 148);
my %VALUE = (dense => "'{1,2}'::real[]", sparse => "'{1:2}/9'::flash_sparse", set => "'{1,2}'::int[]");

# These have inverted lists, and the others have format 1.
my %LISTED = (listed_sparse => $VALUE{sparse}, listed_set => $VALUE{set});
%VALUE = (%VALUE, %LISTED);
my $format = 'its kind of record does not suit its format';
my $columns = 'it is for other columns than the index has';
my $dimensions = 'its dimensions are out of range';
my $option = 'an option is out of range';
my @cases = (
	(map { [ dense => kind => $_, $columns ] } 0, 2, 9, 999),
	[ set => kind => 1, $columns ],
	(map { [ dense => columns => $_, $columns ] } 1, 9),
	[ dense => dimensions => 16001, $dimensions ],
	[ sparse => dimensions => 1 << 31, $dimensions ],
	[ set => dimensions => 1023, $dimensions ],
	[ dense => tables => 129, $option ],
	[ dense => hashes => 33, $option ],
	[ set => hashes => 9, $option ],
	[ set => hashes => 1 << 30, $option ],
	[ dense => bucket_bits => 25, $option ],
	[ dense => reservoir_size => 1025, $option ],
	[ dense => insert_probes => 17, $option ],
	(map { [ dense => reservoir_fraction => unpack('L', pack('f', $_)), $option ] } -1, 2, 'NaN'),
	[ dense => buckets => 3, $option ],
	[ sparse => buckets => 2, $option ],
	[ dense => blocks => 0, 'it counts too few blocks' ],
	[ dense => appended => 2, 'it counts too few blocks' ],
	[ dense => sequence => 2, 'it names itself as the open page' ],
	[ listed_set => kind => 4, $columns ],
	[ listed_set => keeps_features => 0, $format ],
	[ set => kind => 5, $format ],
	[ dense => version => 2, $format ],
	[ listed_set => dimensions => 1023, $dimensions ],
	[ listed_sparse => buckets => 1, $option ],
	[ sparse => buckets => 3, $option ],
	[ listed_set => first_reserved => 1 ],
	[ set => keeps_features => 1 ],
	[ dense => tally => 1 ],
	[ dense => last_reserved => 1 << 31 ]);

$node->safe_psql('postgres', join('', map { <<END } 0 .. $#cases));
CREATE TABLE case$_ AS SELECT $VALUE{$cases[$_][0]} AS v, 1 AS id;
CREATE INDEX case${_}_v ON case$_ USING flash (v) WITH (buckets = @{[ $LISTED{ $cases[$_][0] } ? 'auto' : 'lsh' ]});
END
my @files = split(/\n/, $node->safe_psql('postgres',
	"SELECT pg_relation_filepath(format('case%s_v', n)) FROM generate_series(0, $#cases) AS n"));
$node->stop;
poke($node->data_dir . "/$files[$_]", $FIELD{ $cases[$_][1] }, $cases[$_][2]) for 0 .. $#cases;
$node->start;
is($node->safe_psql('postgres', "SELECT DISTINCT state FROM flash_stat_indexes WHERE relname ~ '^case'"),
	'unreadable', 'flash_stat_indexes notices each fault');

for my $n (0 .. $#cases)
{
	my ($kind, $field, $number, $fault) = @{ $cases[$n] };
	my $operator = $kind =~ /set/ ? '<%>' : '<->';
	my $error = $fault
	  ? qq{XX002 index "case${n}_v" has a damaged metapage: $fault}
	  : qq{0A000 index "case${n}_v" uses a feature of a later release of flash};

	$fault //= 'its reserved bytes are not zero: it is damaged, or from a later release';
	is($node->safe_psql('postgres', <<~END), "$error\nmetapage|$fault\n1|0", "$kind, $field = $number");
		SET enable_sort = off;
		SET client_min_messages = error;
		SELECT DISTINCT error_of(statement) FROM unnest(ARRAY[
			\$\$SELECT FROM case$n ORDER BY v $operator $VALUE{$kind} LIMIT 1\$\$,
			\$\$INSERT INTO case$n VALUES ($VALUE{$kind})\$\$,
			\$\$SELECT FROM flash_knn_graph('case${n}_v', 1, key => 'id')\$\$,
			\$\$SELECT flash_info('case${n}_v')\$\$,
			\$\$SELECT flash_prewarm('case${n}_v')\$\$]) AS statement;
		SELECT part, problem FROM flash_check('case${n}_v');
		REINDEX INDEX case${n}_v;
		SELECT rows, (SELECT count(*) FROM flash_check('case${n}_v')) FROM flash_info('case${n}_v');
		END
}

done_testing();
