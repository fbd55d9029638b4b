# How a service that has to go is replaced, and one that cannot be used is not.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = mock_node('replacement');
my $service = service_pid($node);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

# The service's clock stands at so many seconds after the fault.
sub set_clock { my ($seconds) = @_; return knob($node, 'clock', 1e9 + $seconds) }

my $session = open_cursor($node, 'SET gpusort.device = cpu');
set_clock(0);
knob($node, 'gpu0.reserve', 'error');
is(outcome($node), 'cpu', 'the CPU takes a sort that a broken GPU cannot admit');
knob($node, 'gpu0.reserve');
is(sql(q{SELECT state, reason FROM gpusort_devices WHERE device = 'GPU 0'}),
	'failed|GPU 0 failed: mock error in reserve', 'which is not taken for a full one');
is(sql('SELECT pid FROM gpusort_activity'), $session->pid, 'the view shows who holds up the restart');

for my $minute (0, 1)
{
	set_clock($minute * 60 + 54);
	ok(await(sub { outcome($node) eq 'cpu' }), 'a service that waits to restart takes sorts');
	set_clock($minute * 60 + 55);
	ok(await(sub { outcome($node) eq 'starting' }), 'but not in the last five seconds of a minute');
}
is($session->query(q{SELECT drain('c'); COMMIT}), ROWS, 'the old sort goes on');
$service = service_pid($node, $service);
is(outcome($node), 'gpu', 'and then the GPU is back');
$session->quit;
knob($node, 'clock');

# This one says something and dies, before its supervisor looks and with its settings unread.
my $program = PostgreSQL::Test::Utils::tempdir() . '/service';
my $supervisor = supervisor_pid($node);
append_to_file($program, <<"PERL");
#!$^X
use POSIX ();
select(my \$input = "\\1", undef, undef, undef);
kill 'STOP', $supervisor;
POSIX::write(0, pack('L L a256', 2, 0, 'last words'), 264);
POSIX::close(0);
kill 'CONT', $supervisor;
exit 1;
PERL
chmod oct(700), $program;
configure($node, debug_service_program => $program);
kill 'KILL', $service;
await(sub { log_lines($node, qr/\(PID \d+\) failed/) > 1 });
ok(log_lines($node, qr/gpusort service: last words/), 'what a dying service says is logged');

# A service leaves like this if a preloaded library is older than the package.
configure($node, debug_service_program => '/bin/true');
$node->restart;
my $earlier = log_lines($node, qr/service \(PID \d+\).* version/);
is(outcome($node, 'SET gpusort.device = auto; SET gpusort.min_rows = 0'),
	'no_service', 'core sorts if the installed service does not match the library');
is(log_lines($node, qr/service \(PID \d+\).* version/) - $earlier, 1, 'which is not tried over and over');

done_testing();
