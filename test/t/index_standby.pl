# A standby answers as its primary does, keeps an image of its own, and can take over.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use Test::More;

my $primary = start_node('primary', 'wal_consistency_checking = generic', allows_streaming => 1);
$primary->safe_psql('postgres', <<END);
CREATE TABLE items (id int, v real[]);
@{[ add_rows('items', 1, 3000) ]}
CREATE INDEX items_v ON items USING flash (v);
CREATE UNLOGGED TABLE unlogged (LIKE items INCLUDING INDEXES);
END
$primary->backup('backup');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
is(scalar image_files($standby), 0, 'a backup has no image');
$standby->start;

sub replays
{
	my ($name, $statements) = @_;
	my $exact = "SET flash.recall = 1;
		SELECT given FROM both_answers('items_v', '<->',
			'SELECT topic_vector(i, i, 16) FROM generate_series(0, 4) AS i', 10, 'true');
		SELECT rows, null_rows FROM flash_info('items_v')";

	$primary->safe_psql('postgres', $statements);
	$primary->wait_for_catchup($standby);
	is($standby->safe_psql('postgres', $exact), $primary->safe_psql('postgres', $exact),
		"$name: the same answers");
	searches_work($standby, 'items_v', "$name: searches on the standby");
}

replays('inserts', add_rows('items', 3001, 3500));
is($standby->safe_psql('postgres', "SELECT flash_prewarm('items_v') > 0"),
	't', 'the standby makes an image');
replays('slots reused under that image',
	'DELETE FROM items WHERE id % 7 = 0; VACUUM items;' . add_rows('items', 4001, 4400));
replays('a new build', 'TRUNCATE items;' . add_rows('items', 5001, 7000) . 'REINDEX INDEX items_v');

my (undef, undef, $error) = $standby->psql('postgres', "SELECT flash_info('unlogged_v_idx')");
like($error, qr/cannot access temporary or unlogged relations during recovery/,
	'an unlogged index is refused');

$primary->stop('immediate');
$standby->promote;
searches_work($standby, 'items_v', 'the first query after a failover');
$standby->safe_psql('postgres', add_rows('items', 8001, 8500) . add_rows('unlogged', 1, 1500));
searches_work($standby, 'items_v', 'rows that came after it');
searches_work($standby, 'unlogged_v_idx', 'an unlogged index after it');

done_testing();
