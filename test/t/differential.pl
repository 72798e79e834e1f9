# Runs random statements on tables with flash indexes and on copies without, as SQLancer does with its
# oracles.  An index may change only which rows fill an ORDER BY distance LIMIT k.
#
# FLASH_ROUNDS sets how many statements of each kind there are, FLASH_SEED picks others, and
# FLASH_DEVICE another flash.device.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashStatements;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $rounds = $ENV{FLASH_ROUNDS} // 20;
my $ROUNDS_PER_SESSION = 10;
my $tables = slurp_file("$FindBin::RealBin/../support/differential.sql");
my $node = start_node('main', 'flash.device = ' . ($ENV{FLASH_DEVICE} // 'cpu'));

srand($ENV{FLASH_SEED} // 1);

# The indexes of "parts" have tables where those of "items" have cells, and one partition has none.  Of
# sets, the partitions have LSH tables without features, tables with features, and inverted lists.
$node->safe_psql('postgres', <<END);
CREATE ROLE by_tenant;
CREATE ROLE by_price;
CREATE ROLE by_tag;
CREATE ROLE by_owner;
CREATE SCHEMA plain;
SET search_path = plain, test, public;
$tables
CREATE SCHEMA indexed;
SET search_path = indexed, test, public;
$tables
CREATE INDEX ON items USING flash (v, tenant, flag, lang) WITH (buckets = learned);
CREATE INDEX ON items USING flash (s, tenant);
CREATE INDEX ON parts_low USING flash (v, tenant) WITH (buckets = lsh);
CREATE INDEX ON parts_high USING flash (v, tenant) WITH (buckets = lsh);
CREATE INDEX ON parts_low USING flash (s, tenant, lang) WITH (buckets = lsh);
CREATE INDEX parts_high_s ON parts_high USING flash (s, tenant, lang);
CALL turn_to_lsh('parts_high_s', 'INSERT INTO parts_high (id, s) SELECT 2000, \$1 FROM generate_series(1, 100)');
VACUUM parts_high;
SELECT flash_prewarm('parts_high_s');
CREATE INDEX ON parts USING flash (s, tenant, lang);

CREATE VIEW test.flash_scans AS
SELECT sum(pg_stat_get_xact_numscans(c.oid)) AS scans FROM pg_class AS c JOIN pg_am AS a ON a.oid = relam
WHERE amname = 'flash';
END

# Runs each script in a transaction that is rolled back.  Returns its rows, and its scans of flash indexes.
sub run_scripts
{
	my ($schema, @scripts) = @_;
	my $output = $node->safe_psql('postgres', join("\n", "SET search_path = $schema, test, public;", '\pset null NULL', map { <<~END } @scripts));
		BEGIN;
		TABLE flash_scans \\gset
		$_
		RESET ROLE;
		SELECT 'scans ' || (scans - :scans) FROM flash_scans;
		ROLLBACK;
		END
	my @results;

	push @results, { rows => [ split /\n/, $1 ], scans => $2 } while $output =~ /\G(.*?)^scans (\d+)\n?/gms;
	die 'some scripts gave no result' if @results != @scripts;
	return @results;
}

my (%faults, %searches);

for (my $round = 0; $round < $rounds; $round += $ROUNDS_PER_SESSION)
{
	my @cases = map { random_case($_) } (statement_kinds()) x $ROUNDS_PER_SESSION;
	my @given = run_scripts('indexed', map { $_->{indexed} } @cases);
	my @expected = run_scripts('plain', map { $_->{plain} } @cases);

	while (my ($number, $case) = each @cases)
	{
		my $fault = $case->{check}->($given[$number]{rows}, $expected[$number]{rows});

		push @{ $faults{ $case->{kind} } }, "$fault: $case->{indexed}" if $fault;
		$searches{ $case->{kind} }++ if $given[$number]{scans} > 0;
	}
	$node->safe_psql('postgres', 'VACUUM');
}

for my $kind (statement_kinds())
{
	my @faults = @{ $faults{$kind} // [] };

	is(scalar @faults, 0, "$kind keep the promises") or diag $faults[0];
	ok($searches{$kind}, "$kind used an index " . ($searches{$kind} // 0) . ' times');
}

done_testing();
