# An index turns from inverted lists to LSH tables under cursors, inserters and checks, on a standby,
# and before a crash.  A crash may also leave the parts of a long value without their row.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashWorkload qw(run catch_up close_gates wait_at_gate complaints);
use Test::More;

my $primary = start_node('primary', <<'END', allows_streaming => 1);
wal_consistency_checking = generic
max_standby_streaming_delay = -1
flash.recall = 1
enable_sort = off
END

# After the turn, the index of the column goes on storing features, and that of the expression hashes.
my @indexes = ([ by_column => 's' ], [ by_expression => 'gated(id, s)' ]);

run($primary, <<'END');
CREATE TABLE items (id int, s int[]);
CREATE FUNCTION gated(id int, s int[]) RETURNS int[] IMMUTABLE AS $$
BEGIN
	IF current_setting('test.gate', true) = id::text THEN
		PERFORM pg_advisory_xact_lock_shared(1);
	END IF;
	RETURN s;
END $$ LANGUAGE plpgsql;
CREATE PROCEDURE add_rows(first int, last int, size int) AS $$
	INSERT INTO items SELECT id, topic_set(id, id % 10, size) FROM generate_series(first, last) AS id
$$ LANGUAGE sql;
CALL add_rows(1, 1100, 12);
CREATE INDEX by_column ON items USING flash (s);
CREATE INDEX by_expression ON items USING flash (gated(id, s));
CALL add_rows(1101, 1200, 12);

CREATE VIEW state AS
SELECT DISTINCT buckets, is_complete(index, '<%>', topic_set(0, 3, 12)::text),
	is_exact(index, '<%>', 'VALUES (topic_set(0, 3, 12)), (topic_set(0, 4, 300))', 30),
	ARRAY(SELECT problem FROM flash_check(index)) AS problems
FROM unnest('{by_column,by_expression}'::regclass[]) AS index, flash_info(index);
END
my $prewarm = "SELECT flash_prewarm('by_column') > 0 AND flash_prewarm('by_expression') > 0";

$primary->backup('backup');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'backup', has_streaming => 1);
$standby->start;
is(run($standby, "TABLE state; $prewarm"), "inverted|t|t|{}\nt", 'the indexes start with lists');

sub ordered
{
	my ($value) = @_;

	return "SELECT $value <%> topic_set(0, 3, 12) AS distance, id FROM items ORDER BY 1";
}
my $expected = run($primary, 'SELECT distance + 0, id FROM (' . ordered('s') . ' OFFSET 0) AS rows ORDER BY 1');

# Some cursors have given rows by the time of the turn, and some have only their snapshots.
my @cursors;
for my $node ($primary, $standby)
{
	my $session = $node->background_psql('postgres');

	$session->query_safe('BEGIN');
	for my $fetched (0, 20)
	{
		for my $index (@indexes)
		{
			my $name = "$index->[0]_$fetched";
			my $declare = "DECLARE $name NO SCROLL CURSOR FOR " . ordered($index->[1]);

			$session->query_safe("CALL assert_scans('$index->[0]', \$\$$declare\$\$); $declare");
			push @cursors, { node => $node, session => $session, name => $name,
				rows => [ $fetched ? split(/\n/, $session->query_safe("FETCH $fetched $name")) : () ] };
		}
	}
}

# An inserter waits between two of its rows, and a check of each server between the pages and the
# rest.  The inserter's copy of the metapage is then out of date, and so are the checks' images.
my @keepers = map { close_gates($_, 1) } $primary, $standby;
my $inserter = start_psql($primary, 'SET test.gate = 2003', 'CALL add_rows(2001, 2006, 400)');
my @checks = map { $_->background_psql('postgres') } $primary, $standby;
$_->query_until(qr/started/, "SET test.gate = 500;\n\\echo started\nSELECT count(*) FROM flash_check('by_expression');\n")
  for @checks;
wait_at_gate($primary, 1, 2);
wait_at_gate($standby, 1, 1);

run($primary, "CALL add_rows(3001, 3450, 500); $prewarm");
catch_up($primary, $standby);
run($standby, $prewarm);
$_->quit for @keepers;
ok($inserter->finish, 'an insert that began before the turn ends after it');
is($_->query_safe('') =~ s/\s//gr, '0', 'a check that began before the turn finds nothing wrong') for @checks;
$_->quit for @checks;

for my $cursor (@cursors)
{
	my @rows = (@{ $cursor->{rows} }, split(/\n/, $cursor->{session}->query_safe("FETCH ALL $cursor->{name}")));
	my @sorted = split(/\n/, $expected);

	is_deeply([ [ map { s/\|.*//r } @rows ], [ sort @rows ] ], [ [ map { s/\|.*//r } @sorted ], [ sort @sorted ] ],
		"cursor $cursor->{name} on the @{[ $cursor->{node}->name ]} gives its rows once and in order");
}
$_->{session}->quit for @cursors[ 0, -1 ];

catch_up($primary, $standby);
is(run($_, 'TABLE state'), 'lsh|t|t|{}', 'after the turn, on the ' . $_->name) for $primary, $standby;

# No checkpoint has seen the turn.
$primary->stop('immediate');
$primary->start;
is(run($primary, 'TABLE state'), 'lsh|t|t|{}', 'after a crash');

# A standby is promoted when it has replayed some parts of a long value, but not the record of its row.
# That is the state in which a crash at that moment leaves an index.
run($primary, <<'END');
CREATE TABLE long (s int[]);
ALTER TABLE long ALTER s SET STORAGE EXTERNAL;
INSERT INTO long SELECT topic_set(id, id, 5) FROM generate_series(1, 1200) AS id;
CREATE INDEX long_s ON long USING flash (s);
END
catch_up($primary, $standby);
$standby->stop;

my ($start, $end, $size) = split(/\n/, run($primary, <<'END'));
SELECT pg_current_wal_insert_lsn();
INSERT INTO long VALUES (topic_set(0, 0, 20000));
SELECT pg_current_wal_insert_lsn();
SELECT pg_relation_size('long_s');
END
my $records = (PostgreSQL::Test::Utils::run_command(
	[ 'pg_waldump', '--path', $primary->data_dir . '/pg_wal', '--rmgr=Generic', "--start=$start", "--end=$end" ]))[0];
my @positions = $records =~ /lsn: ([0-9A-F]+\/[0-9A-F]+)/g;

cmp_ok(scalar @positions, '>', 40, 'the value has many parts');
$standby->append_conf('postgresql.conf', "recovery_target_lsn = '$positions[-10]'\nrecovery_target_action = promote");
$standby->start;
wait_until('it is promoted', sub { run($standby, 'SELECT pg_is_in_recovery()') eq 'f' });

my $long = "SELECT rows, is_complete('long_s', '<%>', topic_set(0, 0, 99)::text), (SELECT count(*) FROM flash_check('long_s')),
	page_bytes > $size - 3 * 8192, page_bytes <= $size FROM flash_info('long_s')";
is(run($standby, $long), '1200|t|0|t|t', 'parts without a row are no row, and no damage');
is(run($standby, "VACUUM (INDEX_CLEANUP ON) long; INSERT INTO long VALUES (topic_set(0, 0, 15000)); $long"),
	'1201|t|0|t|t', 'VACUUM frees their space');

is(join("\n", grep { !/replication|WAL|primary server/ } map { complaints($_) } $primary, $standby), '', 'no error');
done_testing();
