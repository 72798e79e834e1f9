# Catches a server's process in the middle of something, and ends it there.
#
# A process is stopped first and looked at again, so that it cannot have moved on when its fault
# comes.  Only children of the node's postmaster are ever signalled.
package FlashFaults;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use FlashNode;
use List::Util qw(first);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT = qw(server_processes process_file drafts catch_command catch_segment_build inflict recoveries);

# Empty if the process has ended.
sub process_file
{
	my ($pid, $name) = @_;

	return eval { slurp_file("/proc/$pid/$name") } // '';
}

sub postmaster
{
	my ($node) = @_;

	return slurp_file($node->data_dir . '/postmaster.pid') =~ s/\n.*//sr;
}

sub is_child
{
	my ($pid, $postmaster) = @_;

	return process_file($pid, 'status') =~ /^PPid:\s+$postmaster$/m;
}

sub server_processes
{
	my ($node) = @_;
	my $postmaster = postmaster($node);

	return grep { is_child($_, $postmaster) } map { m{(\d+)$} } glob('/proc/[0-9]*');
}

# catch_process(NODE, WHAT, FUNCTION that lists the processes that are at it): one of them, stopped.
sub catch_process
{
	my ($node, $what, $list) = @_;
	my $postmaster = postmaster($node);

	return wait_until("a process is $what", sub {
		my $pid = first { is_child($_, $postmaster) } $list->() or return;

		kill(STOP => $pid);
		wait_until('it stops', sub { process_file($pid, 'status') !~ /^State:\s+[RSD]/m }, 0.001);
		return $pid if grep { $_ == $pid } $list->();
		kill(CONT => $pid);
		return;
	}, 0.001);
}

# Goes by the titles of the clients' processes, which end otherwise while they wait for a lock.
sub catch_command
{
	my ($node, $command) = @_;

	return catch_process($node, "running $command", sub {
		grep { process_file($_, 'cmdline') =~ /\] $command[\s\0]*$/ } server_processes($node);
	});
}

# The segment files that are being written.  Each name ends in the ID of the process that writes it.
sub drafts
{
	my ($node) = @_;

	return grep { m{\.draft\.\d+$} } image_files($node);
}

# catch_segment_build(NODE [, FUNCTION that removes finished segments, so that there is more to do])
sub catch_segment_build
{
	my ($node, $remove) = @_;

	return catch_process($node, 'writing a segment', sub {
		$remove->() if $remove;
		map { /(\d+)$/ } drafts($node);
	});
}

# How often the server has started from a crash.
sub recoveries
{
	my ($node) = @_;

	return scalar(() = slurp_file($node->logfile) =~ /database system was interrupted/g);
}

my %faults = (
	'SIGKILL' => sub {
		my ($node, $pid) = @_;
		my $offset = -s $node->logfile;

		kill(KILL => $pid);
		wait_until('the server has recovered', sub {
			my $log = slurp_file($node->logfile, $offset);

			die "the server did not recover:\n$log" if $log =~ /startup process .* (exited|was terminated)/;
			return $log =~ /ready to accept connections/;
		});
	},
	'immediate shutdown' => sub {
		my ($node, $pid) = @_;

		# A stopped process must have the signal waiting before it goes on.
		kill(QUIT => postmaster($node));
		wait_until('it has been told to quit', sub {
			my $status = process_file($pid, 'status');

			return $status !~ /^State:\s+T/m || $status =~ /^ShdPnd:\s+\w*[4-7c-f]$/m && kill(CONT => $pid);
		}, 0.001);
		$node->stop('immediate', fail_ok => 1);
		$node->start;
	},
	'SIGTERM' => sub {
		my (undef, $pid) = @_;

		kill($_ => $pid) for qw(TERM CONT);
	});

# inflict(NODE, FAULT, PID): returns when the server takes connections again.
sub inflict
{
	my ($node, $fault, $pid) = @_;

	die "process $pid is not the server's" unless is_child($pid, postmaster($node));
	$faults{$fault}->($node, $pid);
}

1;
