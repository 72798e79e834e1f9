# After a crash, WAL brings back every committed record, and no image outlives it.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

my $node = start_node('main', 'wal_consistency_checking = generic');

$node->safe_psql('postgres', <<END);
CREATE TABLE built (id int, v real[]);
CREATE TABLE filled (LIKE built);
CREATE UNLOGGED TABLE unlogged (LIKE built);
CHECKPOINT;

@{[ add_rows('built', 1, 3000) ]}
CREATE INDEX built_v ON built USING flash (v);
DELETE FROM built WHERE id % 3 = 0;
VACUUM built;
@{[ add_rows('built', 3001, 3500) ]}

CREATE INDEX unlogged_v ON unlogged USING flash (v);
@{[ add_rows('unlogged', 1, 2000) ]}
SELECT flash_prewarm('unlogged_v');

CREATE INDEX filled_v ON filled USING flash (v);
@{[ add_rows('filled', 1, 1500) ]}
END
my @old_files = image_files($node);
cmp_ok(scalar @old_files, '>=', 2, 'there are images before the crash');

$node->stop('immediate');
$node->start;
is(scalar(grep { -e } @old_files), 0, 'the old images are gone');
is( $node->safe_psql(
		'postgres', "SELECT rows, segments
		FROM unnest('{built_v,filled_v,unlogged_v}'::regclass[]) AS index, flash_info(index)"),
	"2500|0\n1500|0\n0|0",
	'logged indexes have their records, and the unlogged one is empty');

searches_work($node, 'built_v', 'an index that was built, vacuumed and added to');
searches_work($node, 'filled_v', 'an index that was filled by inserts');

# The free space map is not logged, so VACUUM has to find the room again.
my $size = $node->safe_psql('postgres', "SELECT pg_relation_size('built_v')");
$node->safe_psql('postgres',
	'VACUUM built;' . add_rows('built', 4001, 4300) . add_rows('unlogged', 5001, 7000));
is($node->safe_psql('postgres', "SELECT pg_relation_size('built_v')"),
	$size, 'space that was freed before the crash is reused');
searches_work($node, 'built_v', 'rows that came after the crash');
searches_work($node, 'unlogged_v', 'an unlogged index that was filled again');

done_testing();
