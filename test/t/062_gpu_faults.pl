# Faults of a GPU, its driver and the disk, as the mock service acts them out.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = mock_node('gpu_faults');
my $GPU = 'SET gpusort.device = gpu;';
my $CPU = 'SET gpusort.device = cpu;';
my $LOST = qr/58000: lost connection/;
my ($service, $session);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }
sub gpu { return sql(q{SELECT state, reason FROM gpusort_devices WHERE device <> 'CPU'}) }
sub trace { return slurp_file($node->data_dir . '/mock.trace') }

# The supervisor is what remembers faults.
sub end_supervisor
{
	my $supervisor = supervisor_pid($node);

	kill 'TERM', $supervisor;
	await(sub { !-e "/proc/$supervisor" });
	return;
}

knob($node, 'trace', '');
knob($node, 'gpu0.open', 'hang');
$node->restart;
is(outcome($node, 'SET gpusort.min_rows = 0'), 'cpu', 'the CPU serves while the GPU starts');
$session = GpuSort::Session->new($node, $GPU)->start('EXPLAIN ANALYZE ' . SORT);
await_sql($node, "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $session->pid);
knob($node, 'gpu0.open');
like($session->answer, qr/Device: GPU 0/, 'a sort that must have it waits');
$service = service_pid($node);
clean_ok($node, 'a slow start', $session);
ok(await(sub { trace() =~ /unpin\n(.*\n)*gpu0 trim 0\n\z/ }), 'an idle service gives GPU memory back');
is(scalar(() = trace() =~ /^unpin$/mg), scalar(() = trace() =~ /^pin$/mg),
	'having unpinned each lane before it unmapped it');

$session = start_load($node, $GPU);
my $reserved = $node->safe_psql('postgres', q{SELECT used_bytes FROM gpusort_devices WHERE device = 'GPU 0'});
ok($reserved > 0 && await(sub { trace() =~ /gpu0 trim $reserved\n\z/ }), 'but not what a paused sort has reserved');
is(release_load($node, $session), 'right', 'which then finishes');
$session->quit;
ok(await(sub { trace() =~ /gpu0 trim 0\n\z/ }), 'and gives it back');

sub switches
{
	return join ' ', map { slurp_file($_) =~ /ctxt_switches:\s*(\d+)/g }
	  glob "/proc/$service/task/$service/status /proc/" . proc_status($service, 'PPid') . '/status';
}
ok(await(sub { my $before = switches(); usleep(1_200_000); switches() eq $before }),
	'and then neither it nor its supervisor wakes up');

# Another program fills the GPU.
knob($node, 'gpu0.free', 0);
is(outcome($node), 'cpu', 'the CPU sorts if the GPU is full');
like(sql('EXPLAIN ANALYZE ' . SORT), qr/no room in the GPU's memory/, 'and EXPLAIN says why');
knob($node, 'gpu0.free');
$session = start_load($node, q{SET gpusort.sort_memory = '32MB'});
knob($node, 'gpu0.free', 0);
sql('SELECT gpusort_stats_reset()');
is(release_load($node, $session), 'right', 'a sort survives the GPU filling up');
is(sql('SELECT gpu_sorts, spills FROM gpusort_stats'), '1|1', 'by spilling');
knob($node, 'gpu0.free');
clean_ok($node, 'a full GPU', $session);

knob($node, 'disk', 'full');
like(outcome($node, SPILL . $_), qr/ERROR:  53100: .*No space left/, 'a full disk is an error')
  for '', PARALLEL;
knob($node, 'disk');
clean_ok($node, 'a full disk');

# A long call is not a hung one.
configure($node, service_timeout => '400ms');
knob($node, 'gpu0.sort', 'slow');
$session = GpuSort::Session->new($node, 'SET statement_timeout = 1500');
like($session->query(digest(SORT)), qr/57014/, 'a long sort lasts until it is cancelled');
clean_ok($node, 'a cancel while sorting', $session);
is(service_pid($node), $service, 'and the service is not replaced');
knob($node, 'gpu0.sort');

# Nor is freeing a huge file.
configure($node, service_timeout => '1s');
knob($node, 'disk', 'slow');
$session = open_cursor($node, SPILL);
truncate $_, 50 * 2**30 or die "could not extend $_: $!\n"
  for grep { -f } temporary_files($node->data_dir . '/base');
$session->query('COMMIT');
clean_ok($node, 'a huge file', $session);
is(service_pid($node), $service, 'is freed by the same service');
knob($node, 'disk');

knob($node, 'gpu0.gather', 'hang');
like(outcome($node), $LOST, 'a call that hangs fails its sort');
knob($node, 'gpu0.gather');
await_log($node, qr/a call to a GPU did not return/, 1, 'and is blamed on the GPU');
configure($node, service_timeout => '30s');
$service = service_pid($node, $service);
is(outcome($node), 'gpu', 'the next service has the GPU again');

knob($node, 'gpu0.load', 'hang');
$session = GpuSort::Session->new($node)->start(digest(SORT));
await(sub { trace() =~ /gpu0.load hangs/ });
is(outcome($node, $CPU), 'cpu', 'other sorts go on while a call hangs');
sql('SELECT pg_cancel_backend(' . $session->pid . ')');
like($session->answer, qr/57014/, 'and a cancel does not wait for it');
is(scalar(() = lanes_mapped($service)) > 0, 1, 'its lane stays with the device');
knob($node, 'gpu0.load');
clean_ok($node, 'a hung call', $session);

$session = start_load($node, q{SET gpusort.sort_memory = '32MB'});
knob($node, 'gpu0.reserve', 'hang');
$session->{keeper}->query('SELECT pg_advisory_unlock_all()');
await(sub { trace() =~ /gpu0.reserve hangs/ });
is(sql('SELECT phase, rows > 0 FROM gpusort_activity'),
	'loading|t', 'the views answer while a GPU allocates');
is(outcome($node, $CPU), 'cpu', 'and other sorts go on');
knob($node, 'gpu0.reserve');
is(release_load($node, $session), 'right', 'as does that one afterwards');
clean_ok($node, 'a slow allocation', $session);

# Errors.
end_supervisor();
for my $call (qw(load sort gather))
{
	$service = service_pid($node);
	is(gpu(), 'ready|', 'the GPU is in use');
	$session = open_cursor($node, $CPU);
	knob($node, "gpu0.$call", 'error');
	like(outcome($node, PARALLEL), qr/58000: .*GPU 0 failed: mock error in $call/,
		"an error in $call fails its sort");
	knob($node, "gpu0.$call");
	await_log($node, qr/LOG:.*GPU 0 failed: mock error in $call/, 1, 'and is logged');
	like(gpu(), qr/^failed/, 'the GPU is out of use');
	is(outcome($node), 'cpu', 'the CPU takes new sorts');
	is($session->query(q{SELECT drain('c'); COMMIT}), ROWS, 'and finishes its old one');
	service_pid($node, $service);
	clean_ok($node, "an error in $call", $session);
}
is(gpu(), 'set aside|set aside after repeated faults', 'three faults set the GPU aside');
await_log($node, qr/has set GPU 0 aside/, 1, 'with one line in the log');
is(outcome($node), 'cpu', 'the CPU serves');
like(outcome($node, $GPU), qr/55000: could not sort on a GPU: set aside/, 'unless a GPU is forced');
$service = service_pid($node);
$node->reload;
service_pid($node, $service);
is(outcome($node), 'gpu', 'a reload brings it back');

# A driver that is broken from the start.
knob($node, 'gpu0.open', 'error');
end_supervisor();
is(gpu(), 'unavailable|mock error in open', 'the view says why a GPU did not open');
is(outcome($node), 'cpu', 'and the CPU serves');

knob($node, 'driver', 'crash');
end_supervisor();
await(sub { gpu() =~ /^set aside/ });
await_log($node, qr/has set all GPUs aside/, 1, 'a driver that keeps crashing is set aside');
is(outcome($node), 'cpu', 'and the CPU serves');
clean_ok($node, 'a broken driver');

done_testing();
