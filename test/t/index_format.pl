# An index in an unknown format, or with no metapage, gets a clear error, and REINDEX mends it.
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

sub is_refused
{
	my ($offset, $expected) = @_;
	my $path = $node->data_dir . '/'
	  . $node->safe_psql('postgres', "SELECT pg_relation_filepath('items_v')");

	$node->stop;
	open(my $file, '+<:raw', $path) or die "could not open $path: $!";
	seek($file, $offset, 0) and print($file pack('L', 999)) and close($file)
	  or die "could not write $path: $!";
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

	$node->safe_psql('postgres', 'REINDEX INDEX items_v');
	searches_work($node, 'items_v', 'REINDEX mends it');
}

is_refused($VERSION_OFFSET,
	'0A000 index "items_v" has format version 999, but this build of flash reads version 1');
is_refused($MAGIC_OFFSET, 'XX002 index "items_v" has no valid metapage');

done_testing();
