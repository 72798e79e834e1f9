# The tables whose indexes are kept in test/stored.
#
# Those files have the rows' TIDs, hashes and filter keys, so an entry here and history() never change.
# Each table fits one page, where every version of PostgreSQL gives a row the same TID.
package FlashStored;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Test::More;

our @EXPORT = qw(@TABLES %LABELS create_table create_index insert_rows history is_whole);

our %LABELS = (
	int2 => [ -32768, 0, 300 ],
	int4 => [ -70000, 1, 2147483647 ],
	int8 => [ '-9223372036854775808', -1, 5000000000 ],
	date => [ '1999-12-31', '2024-02-29', 'infinity' ],
	timestamp => [ '-infinity', '1970-01-01 00:00:01', '2024-02-29 12:34:56.789012' ],
	timestamptz => [ '1969-07-20 20:17+00', '2024-02-29 12:00+05:30', 'infinity' ],
	bool => [ 'false', 'true', 'true' ],
	uuid => [
		'00000000-0000-0000-0000-000000000000', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
		'ffffffff-0000-4000-8000-000000000001'
	],
	text => [ '', 'en', "caf\xc3\xa9, and more than twelve bytes" ],
	varchar => [ 'a', 'a ', 'B' ],
	bpchar => [ 'de  ', 'fr', ' x' ]);

my @dense = map { "'$_'" } '{1,2,3,4,5}', '{-0.5,0.25,1e-3,7,0}', '{3e4,-2e4,1,0,-6e3}', '{0,0,0,0,0}';
my @vectors = map { tr/{}/[]/r } @dense;
my @sparse = map { "'$_/1000000'" } '{1:0.5,10:-2,1000000:7}', '{10:1,11:3}', '{500:1e-20}', '{}';

# Over 8,000 dimensions, a code has 4 bits for each.
my @wide = map { "ARRAY(SELECT i * i % $_ - 100 FROM generate_series(1, 8001) AS i)" } 251, 199;

# Features in parts, with gaps of 64 bits and of none, and weights with a palette and without.
my @long_sets = map {"ARRAY(SELECT $_ FROM generate_series(1::bigint, 300) AS i)"} '(i - 1) * (1 - i % 2 * 2) << 54', 'i - 9';
my @weights = map {"(SELECT flash_sparse_from_arrays(array_agg(i * i), array_agg($_), 1000000)
	FROM generate_series(1, 400) AS i)"} 'i % 3 - 1.5', '(i % 37 + 1) / 8.0';
$long_sets[0] = "($long_sets[0] || '{9223372036854775807}')";

# An index of these turns to LSH tables when it has about 45 rows.
my @turning = ((map {"ARRAY(SELECT i * i + $_ FROM generate_series(1, 600) AS i)"} 0, 0, 1), "'{1,4,5}'");

# 'info' is what flash_info says from dimensions to seed, without cells.  A filter column is named by
# its type.  Values repeat, so that the files compress.
#
# 'info_2' is the same for a file of format 2.  A table has no file of a format for which it has no
# info.  'key' is the index's expression, if it has one.
our @TABLES = (
	{   name => 'dense', type => 'real[]', values => \@dense,
		filters => [qw(int2 int4 int8 date timestamp timestamptz bool uuid)],
		options => 'buckets = learned, dimensions = 5, seed = 7',
		info => '5|learned||||||1|7' },
	{   name => 'wide', type => 'real[]', values => \@wide, filters => [],
		options => 'buckets = lsh, seed = 2147483647',
		info => '8001|lsh||||||1|2147483647' },
	{   name => 'sparse', type => 'flash_sparse', values => \@sparse, filters => [qw(text varchar bpchar)],
		options => 'tables = 3, hashes_per_table = 9, bucket_bits = 5, reservoir_size = 17, '
		  . 'insert_probes = 2, reservoir_fraction = 0.5, seed = 11',
		info => '1000000|lsh|3|9|5|17|2|0.5|11' },
	{   name => 'integers', type => 'integer[]', filters => [],
		values => [ map { "'$_'" } '{3,1,2,1}', '{-2147483648,2,2147483647}', '{}' ],
		info => '|lsh||||||1|0', info_2 => '|inverted||||||1|0' },
	{   name => 'bigints', type => 'bigint[]', filters => [qw(bool int4)],
		values => [ map { "'$_'" } '{1,5000000000}', '{-9223372036854775808,-1,1}', '{}' ],
		options => 'tables = 5, hashes_per_table = 2, seed = 12',
		info => '|lsh|5|2||||1|12' },
	{   name => 'texts', type => 'text[]', filters => [qw(text uuid)],
		values => [ map { "'$_'" } '{to,be,or,not,to,be}', "{\"\",be,\"caf\xc3\xa9, and a long word\"}", '{}' ],
		options => 'seed = 13',
		info => '|lsh||||||1|13', info_2 => '|inverted||||||1|13' },
	{   name => 'vectors', type => 'vector', values => \@vectors, filters => [qw(int4)], pgvector => 1,
		info => '5|learned||||||1|0' },
	{   name => 'halfvecs', type => 'halfvec', values => \@vectors, filters => [], pgvector => 1,
		options => 'tables = 4, seed = 14',
		info => '5|lsh|4|||||1|14' },
	{   name => 'sparsevecs', type => 'sparsevec', values => \@sparse, filters => [qw(text)], pgvector => 1,
		options => 'seed = 15',
		info => '1000000|lsh||||||1|15', info_2 => '1000000|inverted||||||1|15' },
	{   name => 'long_sets', type => 'bigint[]', filters => [qw(int4)],
		values => [ @long_sets, "'{-9223372036854775808,-1,1}'", "'{}'" ],
		options => 'buckets = inverted, seed = 16',
		info_2 => '|inverted||||||1|16' },
	{   name => 'weights', type => 'flash_sparse', values => [ @weights, @sparse ], filters => [qw(text)],
		options => 'buckets = inverted',
		info_2 => '1000000|inverted||||||1|0' },
	{   name => 'turned', type => 'integer[]', values => \@turning, filters => [],
		info_2 => '|lsh||||||1|0' },
	{   name => 'turned_key', type => 'integer[]', values => \@turning, filters => [qw(bool)], key => '(v[1:])',
		info_2 => '|lsh||||||1|0' });

# The functions below return statements.

sub create_table
{
	my ($table) = @_;
	my $columns = join('', map { ", \"$_\" $_" } @{ $table->{filters} });

	return "DROP TABLE IF EXISTS $table->{name};
		CREATE TABLE $table->{name} (id int, v $table->{type}$columns);
		ALTER TABLE $table->{name} ALTER v SET STORAGE EXTERNAL;";
}

sub create_index
{
	my ($table, $options) = @_;
	my $columns = join('', map { ", \"$_\"" } @{ $table->{filters} });

	return "CREATE INDEX $table->{name}_v ON $table->{name} USING flash (@{[ $table->{key} // 'v' ]}$columns)"
	  . ($options ? " WITH ($options);" : ';');
}

# An expression that goes through the values as a number grows, and then gives a NULL.
sub cycle
{
	my ($number, $type, @values) = @_;

	return sprintf('CASE (%s) %% %d %s END',
		$number, @values + 1, join(' ', map { "WHEN $_ THEN $values[$_]::$type" } keys @values));
}

# Neighbouring filter columns have their NULLs in different rows.
sub insert_rows
{
	my ($table, $first, $last) = @_;
	my @columns = cycle('id', $table->{type}, @{ $table->{values} });

	push @columns, cycle('id / 2 + ' . @columns, $_, map { "'$_'" } @{ $LABELS{$_} })
	  for @{ $table->{filters} };
	return "INSERT INTO $table->{name} SELECT id, " . join(', ', @columns)
	  . " FROM generate_series($first, $last) AS id;";
}

# Leaves 40 rows, some from the build.  An index of sets or of sparse vectors has then reused its
# first page, added one after that, and has an empty slot.
sub history
{
	my ($table, $create_index) = @_;

	return join("\n",
		create_table($table), insert_rows($table, 1, 24), $create_index,
		"DELETE FROM $table->{name} WHERE id <= 12; VACUUM $table->{name};",
		insert_rows($table, 25, 53),
		"DELETE FROM $table->{name} WHERE id = 30; VACUUM $table->{name};");
}

# The functions below check an index.

sub conditions_on
{
	my ($type) = @_;
	my @labels = @{ $LABELS{$type} };

	return map { "\"$type\" $_" } 'IS NULL', (map { "= '$_'" } @labels),
	  $type =~ /^(int|date|time)/ ? ("< '$labels[1]'", ">= '$labels[1]'") : ();
}

sub rows_of
{
	return 'unnest(ARRAY[' . join(', ', map { '$$' . $_ . '$$' } @_) . '])';
}

# The helpers raise an error unless the plan reads the index.
sub is_whole
{
	my ($node, $table, $name) = @_;
	my $run = sub { $node->safe_psql('postgres', "SET flash.recall = 1; @_") };
	my $index = "'$table->{name}_v'";
	my @operators = $table->{type} =~ /^(integer|bigint|text)\[/ ? ('<%>') : ('<->', '<=>', '<#>');
	my $queries = join(' UNION ALL ', map { "SELECT CAST($_ AS $table->{type})" } @{ $table->{values} }[ 0, 1 ]);
	my $query = "CAST($table->{values}[0] AS $table->{type})::text";
	my @conditions = map { conditions_on($_) } @{ $table->{filters} };

	is($run->("SELECT part, slot, problem FROM flash_check($index) LIMIT 5"), '', "$name: flash_check");
	is( $run->("SELECT operator FROM @{[ rows_of(@operators) ]} AS operator
			WHERE is_exact($index, operator, \$\$$queries\$\$, 25)"),
		join("\n", @operators), "$name: searches are exact");
	is($run->("SELECT is_complete($index, '$operators[0]', $query)"), 't', "$name: every row is found");
	return unless @conditions;

	is( $run->("SELECT condition FROM @{[ rows_of(@conditions) ]} AS condition,
				filtered($index, '$operators[0]', $query, condition)
			WHERE rows > 0 AND same AND dropped = 0"),
		join("\n", @conditions), "$name: filters");
}

1;
