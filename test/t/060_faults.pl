# A fault of a backend, of the service or of the system costs one query at most.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = service_node('faults');
my $device = test_device();
my $service = service_pid($node);
my $AUTO = 'SET gpusort.device = auto;';
my $LOST = qr/ERROR:  58000: lost connection to the gpusort service/;
my $session;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub recovered_ok
{
	my ($name, @sessions) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	clean_ok($node, $name, @sessions);
	return is(outcome($node), $device, "$name: the next sort runs");
}

# Cancels and kills.
for my $mode ([ 'load', '' ], [ 'parallel load', PARALLEL ])
{
	my ($load, $setup) = @$mode;

	$session = start_load($node, SPILL . $setup);
	sql('SELECT pg_cancel_backend(' . $session->pid . ')');
	like(release_load($node, $session), qr/ERROR:  57014/, "a $load can be cancelled");
	recovered_ok("a cancelled $load", $session);

	$session = start_load($node, SPILL . $setup);
	sql('SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted');
	like(release_load($node, $session), qr/57P01/, "a process is killed in a $load");
	$session->quit;
	recovered_ok("a killed $load");
}

$session = open_cursor($node, SPILL);
like($session->query(q{SET statement_timeout = 50; SELECT drain('c'), pg_sleep(600); ROLLBACK}),
	qr/57014.*statement timeout/, 'a reader times out');
recovered_ok('a timeout', $session);

$session = GpuSort::Session->new($node, SPILL);
$session->query("DO 'DECLARE b bool; BEGIN SELECT pg_cancel_backend(pg_backend_pid()) INTO b "
	  . "FROM (@{[SORT]} OFFSET 0) s; END'");
recovered_ok('a cancel as the sort ends', $session);

$session = open_cursor($node, SPILL);
sql('SELECT pg_terminate_backend(' . $session->pid . ')');
recovered_ok('a killed reader');
$session->quit;
is(service_pid($node), $service, 'the service has outlived all that');

# The service dies.
$session = start_load($node, SPILL . PARALLEL);
my $reader = open_cursor($node);
kill 'KILL', $service;
await_log($node, qr/service \(PID $service\) failed: .*signal 9/, 1, 'its death is logged');
is(scalar(() = lanes_mapped($reader->pid)), 1, 'a reader keeps its mapping');
like($reader->query(q{MOVE 10 c; ROLLBACK}), qr/^$/, 'and the rows that it holds');
like(release_load($node, $session), $LOST, 'a load fails');
$service = service_pid($node, $service);
recovered_ok('a killed service', $session, $reader);

$reader = open_cursor($node);
kill 'KILL', $service;
like($reader->query(q{SELECT drain('c'); ROLLBACK}), $LOST, 'a read fails, and is not cut short');
$service = service_pid($node, $service);
recovered_ok('a service killed under a reader', $reader);

# The service is stopped.
$reader = open_cursor($node);
kill 'STOP', $service;
is(outcome($node, $AUTO), 'no_service', 'core sorts while the service is stopped');
is(sql('SELECT DISTINCT state, reason FROM gpusort_devices'),
	'unavailable|the service is not responding', 'the view says why');
$reader->start(q{SELECT drain('c'); ROLLBACK});
await_sql($node, "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $reader->pid);
sql('SELECT pg_cancel_backend(' . $reader->pid . ')');
like($reader->answer, qr/57014/, 'a wait for it can be cancelled');
kill 'CONT', $service;
is(service_pid($node), $service, 'it is used again once it goes on');
recovered_ok('a pause', $reader);

$reader = open_cursor($node);
configure($node, service_timeout => '500ms');
kill 'STOP', $service;
like($reader->query(q{SELECT drain('c'); ROLLBACK}), $LOST, 'a wait for it is bounded');
await_log($node, qr/service \(PID $service\) is not responding/, 1, 'it is killed');
configure($node, service_timeout => '30s');
$service = service_pid($node, $service);
recovered_ok('a stopped service', $reader);

# No descriptors.
sub limit_files
{
	my ($pid, $limit) = @_;
	return system_or_bail('prlimit', "--pid=$pid", "--nofile=$limit:");
}

my ($soft, $hard) = slurp_file("/proc/$service/limits") =~ /open files\s+(\d+)\s+(\d+)/;
is($soft, $hard, 'the service has raised its limit on descriptors');

# CUDA may need descriptors sooner than the sort does, and that is a GPU's fault.
$session = start_load($node, 'SET gpusort.device = cpu; SET gpusort.debug_memory_rows = 45000');
limit_files($service, 3);
is(outcome($node, $AUTO), 'no_service', 'core sorts if the service has no descriptors');
like(release_load($node, $session), qr/ERROR:  53000: .*Too many open files/,
	'a sort that needs a file fails');
limit_files($service, $soft);

# Where there is a GPU, its driver may not survive that, and the service is replaced.
if (sql(q{SELECT bool_or(device = 'GPU 0') FROM gpusort_devices}) eq 't')
{
	kill 'KILL', $service;
	$service = service_pid($node, $service);
}
recovered_ok('no descriptors in the service', $session);

$session = GpuSort::Session->new($node, 'CREATE EXTENSION dblink; BEGIN');
my $cursors = join ';',
  map { "DECLARE c$_ CURSOR FOR SELECT * FROM t WHERE ctid < '(30,0)' ORDER BY k; MOVE c$_" } 1 .. 200;
is($session->query("$AUTO @{[SPILL]} SELECT FROM gpusort_stats_reset(); $cursors"),
	'', 'a backend may open more sorts than it has descriptors for');
is( $session->query(
		    "SELECT count(dblink_connect('d' || i, \$\$@{[ $node->connstr('postgres') ]}\$\$)) "
		  . 'FROM generate_series(1, 5) i'),
	5, 'and leaves some to other extensions');
$session->query(q{COMMIT; SELECT dblink_disconnect(unnest(dblink_get_connections()))});
is(sql('SELECT sorts > 0, fallback_no_service > 0, sorts + fallbacks FROM gpusort_stats'),
	't|t|200', 'since core takes the rest');
recovered_ok('no descriptors in a backend', $session);

# The service cannot start.
configure($node, debug_service_program => '/bin/false');
kill 'KILL', $service;
ok(await(sub { log_lines($node, qr/failed: .*exit code 1/) >= 3 }), 'a failing service is retried');
is(outcome($node, $AUTO . 'SET gpusort.min_rows = 0'), 'no_service', 'core sorts meanwhile');
cmp_ok(log_lines($node, qr/failed: .*exit code 1/), '<', 12, 'with a back-off');
configure($node, debug_service_program => '/nonexistent');
ok(await(sub { log_lines($node, qr{could not start the gpusort service "/nonexistent"}) }),
	'a missing program is logged');
like(outcome($node), qr/55000: could not reach .*could not be started/, 'a forced device says so');
configure($node, debug_service_program => '');
recovered_ok('a service that could not start');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
is(outcome($node, $AUTO), 'no_service', 'core sorts if there is no worker slot');
like(sql('SELECT DISTINCT reason FROM gpusort_devices'), qr/max_worker_processes/,
	'and the view says why');

done_testing();
