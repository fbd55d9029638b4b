# The choice among several GPUs, which the mock service provides.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = mock_node('several_gpus');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub device_of
{
	my ($session) = @_;
	return sql('SELECT device FROM gpusort_activity WHERE pid = ' . $session->pid);
}

sub load
{
	return sql('SELECT sorts FROM gpusort_devices WHERE sorts IS NOT NULL') =~ s/\n/ /gr;
}

knob($node, 'gpus', 4);
knob($node, 'gpu3.open', 'error');
{
	local $ENV{CUDA_VISIBLE_DEVICES} = '2,0';
	$node->restart;
}
my $service = service_pid($node);
like(slurp_file("/proc/$service/environ"), qr/(^|\0)CUDA_VISIBLE_DEVICES=2,0\0/,
	'the server\'s CUDA_VISIBLE_DEVICES reaches the driver');
is(sql('SELECT device, state FROM gpusort_devices'),
	"CPU|ready\nGPU 0|ready\nGPU 1|ready\nGPU 2|ready\nGPU 3|unavailable", 'each GPU has a row');

my @sessions = map { open_cursor($node, $_) } '', SPILL, '';
is(join(', ', map { device_of($_) } @sessions), 'GPU 0, GPU 1, GPU 2', 'sorts spread over the GPUs');
push @sessions, open_cursor($node);
is(device_of($sessions[3]), 'GPU 1', 'among equals, to the one with the most room');
shift(@sessions)->quit;
await(sub { load() eq '0 0 2 1' });
push @sessions, open_cursor($node);
is(device_of($sessions[3]), 'GPU 0', 'and to one that has become free');

knob($node, "gpu$_.free", 0) for 0, 2;
push @sessions, open_cursor($node);
is(device_of($sessions[4]), 'GPU 1', 'full GPUs are passed over');
knob($node, 'gpu1.sort', 'error');
like(outcome($node), qr/GPU 1 failed/, 'one GPU fails');
knob($node, 'gpu1.sort');
is(outcome($node), 'cpu', 'the CPU sorts while the others are full');
knob($node, "gpu$_.free") for 0, 2;
is(outcome($node), 'gpu', 'and they do once they have room');

for my $session (@sessions)
{
	my $device = device_of($session);

	like($session->query(q{SELECT drain('c'); ROLLBACK}),
		$device eq 'GPU 1' ? qr/GPU 1 failed/ : qr/^@{[ROWS]}$/,
		"a sort on $device shares its GPU's fate alone");
}
service_pid($node, $service);
clean_ok($node, 'several GPUs', @sessions);

configure($node, gpu_memory => '0');
await_sql($node, q{SELECT budget_bytes = 0 FROM gpusort_devices WHERE device = 'GPU 2'});
is(outcome($node), 'cpu', 'a budget of nothing turns the GPUs off');
like(sql(q{SELECT reason FROM gpusort_devices WHERE device = 'GPU 0'}), qr/gpusort.gpu_memory/,
	'and the view says so');

done_testing();
