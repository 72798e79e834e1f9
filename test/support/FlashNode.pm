# What the TAP tests of the index share: a server with helpers.sql loaded, and a table to search.
package FlashNode;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT = qw(start_node start_psql eventually wait_until add_rows searches_work image_files);

my $helpers = slurp_file(dirname(__FILE__) . '/helpers.sql');

# start_node(NAME, SETTINGS, arguments of new and of init...)
sub start_node
{
	my ($name, $settings, @arguments) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @arguments);

	$node->init(@arguments);
	$node->append_conf('postgresql.conf', <<~END);
		search_path = 'test, public'
		flash.device = cpu
		jit = off
		autovacuum = off
		log_statement = none
		$settings
		END
	$node->start;
	$node->safe_psql('postgres', "CREATE EXTENSION flash;\n$helpers");
	return $node;
}

# Runs statements in a session of their own, and does not wait.  The result is IPC::Run's.
sub start_psql
{
	my ($node, @statements) = @_;
	my @psql = ($node->installed_command('psql'), '-XAtq', '-d', $node->connstr('postgres'));

	return IPC::Run::start([ @psql, map { ('-c', $_) } @statements ], '<', '/dev/null');
}

# eventually(FUNCTION [, SECONDS between calls]): the function's first true result, or in the end 0.
sub eventually
{
	my ($function, $interval) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (time < $deadline)
	{
		my $result = $function->();

		return $result if $result;
		sleep($interval // 0.03);
	}
	return 0;
}

# wait_until(WHAT, arguments of eventually...): the same, for what the test cannot go on without.
sub wait_until
{
	my ($what, @arguments) = @_;

	return eventually(@arguments) || die "timed out waiting until $what";
}

# A statement that inserts (id, v).
sub add_rows
{
	my ($table, $first, $last) = @_;

	return "INSERT INTO $table SELECT id, CASE WHEN id % 101 > 0 THEN topic_vector(id, id % 20, 16) END
		FROM generate_series($first, $last) AS id;";
}

# Passes if the index has the default recall, and gives every row.
sub searches_work
{
	my ($node, $index, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is( $node->safe_psql('postgres', <<~END), 't|t', $name);
		SELECT is_complete('$index', '<=>', random_vector(0, 16)::text), recall('$index', '<->',
			'SELECT topic_vector(-i, i, 16) FROM generate_series(0, 9) AS i') >= 0.95
		END
}

# The segment files of all indexes.
sub image_files
{
	my ($node) = @_;
	my @files = glob('"' . $node->data_dir . '/pg_flash/*/*"');

	return @files;
}

1;
