# What the TAP tests of the device service share: one server, a table to search, and the log.
package FlashService;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(start_device_node $program $has_gpu $search
  outcome logged service_pid reload_with restart_with resume_with fallbacks script faulty_program set_fault);

our ($program, $has_gpu);

# With so many dimensions this search rules out no cell, so auto expects a GPU to be quicker.
our $search = q{SELECT ARRAY(SELECT id FROM items ORDER BY v <-> array_fill(0.5::real, '{48}') LIMIT 5)};

my $node;
my $fault;
my $log_start = 0;

# Takes the arguments of init.  Skips the test if there is no service or no device.
sub start_device_node
{
	$node = PostgreSQL::Test::Cluster->new('main');
	$node->init(@_);

	# ALTER SYSTEM takes only settings that are known.
	$node->append_conf('postgresql.conf',
		"autovacuum = off\nlog_statement = none\nsession_preload_libraries = flash");
	$node->start;

	$program = $node->safe_psql('postgres',
		q{SELECT setting || '/flash_service' FROM pg_config WHERE name = 'PKGLIBDIR'});
	plan skip_all => 'flash_service was not built' unless -x $program;
	my ($devices) = run_command([ $program, 'list' ]);
	plan skip_all => 'there is no OpenCL device' unless $devices =~ /^device\t.*\t$/m;
	$has_gpu = $devices =~ /\tgpu\t/;

	$node->safe_psql('postgres', q{
		CREATE EXTENSION flash;
		SET flash.device = cpu;
		CREATE TABLE items AS
		SELECT n AS id, ARRAY(SELECT hashint4(n * 48 + i) / 2e9::float8 FROM generate_series(0, 47) AS i)::real[] AS v
		FROM generate_series(1, 30000) AS n;
		CREATE INDEX items_v ON items USING flash (v);
		ANALYZE items});
	return $node;
}

# The rows of a statement under a flash.device, or its error.
sub outcome
{
	my ($device, $statement, $server) = @_;
	my (undef, $out, $err) = ($server // $node)->psql('postgres',
		"SET flash.device = $device; SET flash.recall = 0.9999; $statement");
	return $out . $err;
}

# How often the log has matched a pattern since restart_with().
sub logged
{
	my ($pattern) = @_;
	return scalar(() = slurp_file($node->logfile, $log_start) =~ /$pattern/g);
}

# The process ID of the latest service that has started since restart_with().
sub service_pid
{
	return (slurp_file($node->logfile, $log_start) =~ /flash device service \(PID (\d+)\)/g)[-1]
	  // die 'no service has started';
}

sub reload_with
{
	my ($name, $value) = @_;
	$node->safe_psql('postgres', "ALTER SYSTEM SET $name = '$value'");
	$node->reload;
	$node->poll_query_until('postgres', "SHOW $name", $value) or die "$name was not set";
}

sub stop_with
{
	my (%settings) = @_;
	$node->safe_psql('postgres', 'ALTER SYSTEM RESET ALL');
	$node->safe_psql('postgres', "ALTER SYSTEM SET $_ = '$settings{$_}'") for keys %settings;
	$node->stop;
	$log_start = -s $node->logfile;
}

# Restarts with just these settings, and with nothing on the device.
sub restart_with
{
	stop_with(@_);
	unlink $node->data_dir . '/pg_flash/device_images';
	$node->start;
	$node->safe_psql('postgres', q{SET flash.device = cpu; SELECT flash_prewarm('items_v')});
}

# The same, but the images that were on the device may go back there.
sub resume_with
{
	stop_with(@_);
	$node->start;
}

# Whether the CPU has done a kernel's work in its place, and why.
sub fallbacks
{
	my ($kernel) = @_;
	return $node->safe_psql('postgres',
		"SELECT fallbacks > 0, fallback_cause FROM flash_stat_kernels WHERE kernel = '$kernel'");
}

# Writes a program for flash.device_program, and returns its path.
sub script
{
	my ($name, $commands) = @_;
	my $path = $node->basedir . "/$name";
	append_to_file($path, "#!/usr/bin/env bash\n$commands\n");
	chmod 0700, $path;
	return $path;
}

# Returns a program whose device is the GPU of faulty_driver.c, and the file that names its fault.
sub faulty_program
{
	my $driver = $node->basedir . '/faulty_driver.so';

	$fault = $node->basedir . '/fault';
	system_or_bail(qw(cc -shared -fPIC -D_GNU_SOURCE -o), $driver, dirname(__FILE__) . '/faulty_driver.c');
	return (script('faulty',
		qq{ulimit -c 0; FLASH_FAULT="$fault" LD_PRELOAD="\$LD_PRELOAD $driver" exec "$program" "\$@"}), $fault);
}

sub set_fault
{
	unlink $fault;
	append_to_file($fault, @_) if @_;
}

1;
