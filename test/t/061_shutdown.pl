# The service ends with its server, however that ends, and never as a bad orphan.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device);
use POSIX qw(WNOHANG);
use PostgreSQL::Test::Utils;
use Test::More;

# Inherit orphans, as a postmaster that is process 1 would, to see how they end.
require 'syscall.ph';    ## no critic (RequireBarewordIncludes)
my $PR_SET_CHILD_SUBREAPER = 36;
syscall(SYS_prctl(), $PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 or die "prctl: $!\n";

my $node = service_node('shutdown', 'restart_after_crash = on');

# "reaped" if the supervisor did that, or else the orphan's wait status.
sub end_of
{
	my ($pid) = @_;
	my $end;

	await(sub { $end = !-e "/proc/$pid" ? 'reaped' : waitpid($pid, WNOHANG) == $pid ? "status $?" : '' });
	return $end;
}

sub postmaster_pid
{
	return proc_status(supervisor_pid($node), 'PPid');
}

sub crash
{
	my ($pid) = @_;

	$node->{crashes_expected}++;
	kill 'KILL', $pid;
	await(sub { log_lines($node, qr/reinitializing/) == $node->{crashes_expected} });
	return $node->poll_query_until('postgres', 'SELECT true');
}

my @endings = (
	[ 'a fast shutdown', 'reaped', sub { $node->stop('fast') } ],
	[ 'an immediate shutdown', 'status 0', sub { $node->stop('immediate') } ],
	[ 'a crash of a backend', 'status 0', sub { crash($_[0]->pid) } ],
	[ 'a kill of the supervisor', 'status 0', sub { crash(supervisor_pid($node)) } ],
	[ 'an end of the supervisor', 'reaped', sub { kill 'TERM', supervisor_pid($node) } ],
	[
		'an immediate shutdown with the service stopped', 'status 0',
		sub {
			my $service = service_pid($node);
			kill 'STOP', $service;
			await(sub { !grep { slurp_file($_) !~ /^State:\s*T/m } glob "/proc/$service/task/*/status" });
			$node->stop('immediate');
		}
	],
	[
		'a kill of the postmaster', 'reaped',
		sub {
			my ($session) = @_;
			my @processes = (postmaster_pid(), supervisor_pid($node), $session->pid);
			$node->kill9;
			end_of($_) for @processes;
			await(sub { waitpid(-1, WNOHANG) <= 0 });
		}
	]);

for my $ending (@endings)
{
	my ($name, $expected, $cause) = @$ending;
	my $service = service_pid($node);
	my $session = open_cursor($node, SPILL);

	$cause->($session);
	is(end_of($service), $expected, "the service ends with $name");
	like($session->query(q{SELECT drain('c')}), qr/connection/, 'and the sort fails');
	$session->quit;
	await(sub { waitpid(-1, WNOHANG); $node->start(fail_ok => 1) }) unless defined $node->{_pid};
	is(outcome($node), test_device(), 'the next sort starts another');
	clean_ok($node, $name);
}

my $service = service_pid($node);
my $session = open_cursor($node);
kill 'TERM', postmaster_pid();
await_log($node, qr/received smart shutdown/, 1, 'a smart shutdown begins');
is($session->query(q{SELECT drain('c')}), ROWS, 'and lets a sort finish');
$session->quit;
is(end_of($service), 'reaped', 'and then ends the service');
ok(await(sub { !-e $node->data_dir . '/postmaster.pid' }), 'and the server');
ok(!-e $node->data_dir . '/pg_stat_tmp/gpusort.socket', 'leaving no socket');
$node->stop('fast', fail_ok => 1);

done_testing();
