# The memory budgets hold, follow a reload, and are shared fairly by a crowd.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = service_node('budgets', "max_connections = 210\ngpusort.keep_warm = 1h");
my $device = test_device();
my $service = service_pid($node);
my $AUTO = 'SET gpusort.device = auto;';

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub set_budgets
{
	my ($size) = @_;

	configure($node, cpu_memory => $size, gpu_memory => $size);
	await_sql($node, "SELECT every(budget_bytes = pg_size_bytes('$size')) FROM gpusort_devices");
	return;
}

sub within_budgets
{
	return sql('SELECT every(used_bytes <= budget_bytes) FROM gpusort_devices') eq 't';
}

is(sql(q{SELECT budget_bytes = total_bytes / CASE device WHEN 'CPU' THEN 10 ELSE 2 END }
		. "FROM gpusort_devices WHERE device ILIKE '$device%' LIMIT 1"),
	't', 'the default budget is a share of the memory');
is(slurp_file("/proc/$service/oom_score_adj"),
	"1000\n", 'the service is the OOM killer\'s first choice');

my $session = open_cursor($node, SPILL);
is(sql('SELECT memory_bytes FROM gpusort_activity'), 1 << 20, 'gpusort.sort_memory holds');
$session->quit;

is(outcome($node), $device, 'a sort fits the default budget');
my @warm = lanes_mapped($service);
$session = open_cursor($node);
my ($lane) = lanes_mapped($session->pid);
ok((grep { $_ == $lane } @warm), 'the next sort gets a warm lane');

set_budgets('8MB');
is($session->query(q{SELECT drain('c'); COMMIT}), ROWS, 'a sort outlives a lower budget');
$session->quit;
ok(await(\&within_budgets), 'which then holds');

# A sanitizer or the CUDA driver would dwarf the budget.
my $measurable = slurp_file("/proc/$service/maps") !~ /lib[at]san|libcuda/;
$session = start_load($node);
ok(within_budgets(), 'a sort larger than the budget stays within it');
cmp_ok(proc_status($service, 'VmRSS'), '<', (8 + 6) * 1024, 'as the kernel counts too')
  if $measurable;
is(release_load($node, $session), 'right', 'and gives the right answer');
$session->quit;
is(outcome($node, PARALLEL), "$device spilled", 'so does one with workers');

set_budgets('512kB');
is(outcome($node, $AUTO), 'no_memory', 'with no room at all, core sorts');
is(outcome($node, $AUTO . PARALLEL), 'no_memory', 'and gets the workers\' rows');
like(outcome($node), qr/53200: could not get memory/, 'unless the device is forced');

set_budgets('20MB');
$session = start_load($node);
like(outcome($node), qr/^$device/, 'a lone sort leaves room for the next');
is(release_load($node, $session), 'right', 'and finishes too');
$session->quit;

# More sorts in one session than there is room for: none can wait for another.
$session = GpuSort::Session->new($node, "$AUTO SELECT gpusort_stats_reset(); BEGIN");
$session->query("DECLARE c$_ CURSOR FOR SELECT * FROM t WHERE k < 2000 ORDER BY k; MOVE c$_")
  for 1 .. 70;
is(sql('SELECT sorts > 5, fallback_no_memory > 0, sorts + fallbacks FROM gpusort_stats'),
	't|t|70', 'open cursors fill the budget, and later ones go to core');
ok(within_budgets(), 'within the budget');
is(outcome($node, $AUTO), 'no_memory', 'a newcomer does not wait for them');
is($session->query(join ' + ', 'SELECT 0', map { "drain('c$_')" } 1 .. 70),
	70 * 2000, 'and each has its own rows');
$session->quit;

set_budgets('200MB');
$session = open_cursor($node, SPILL);
my $loading = start_load($node, SPILL);
kill 'STOP', $session->pid, $loading->pid;
is(outcome($node), $device, 'stopped backends hold up nobody');
kill 'CONT', $session->pid, $loading->pid;
is($session->query(q{SELECT drain('c')}), ROWS, 'one goes on reading');
is(release_load($node, $loading), 'right', 'and one goes on loading');
$_->quit for $session, $loading;

my $small = digest('SELECT * FROM t WHERE ctid < \'(60,0)\' ORDER BY k');
my $expected = sql("SET gpusort.enabled = off; $small");
my $threads = proc_status($service, 'Threads');
my ($cores) = run_command(['nproc']);
sql('SELECT gpusort_stats_reset()');
$node->pgbench('-n -c 200 -t 2', 0, [qr{processed: 400/400}], [qr/^$/], 'a crowd',
	{ crowd => "$AUTO SELECT 1 / (($small) = '$expected')::int" });
is(sql('SELECT sorts > 50, sorts + fallbacks FROM gpusort_stats'), 't|400', 'is served');
cmp_ok(proc_status($service, 'Threads'), '<=', $threads + $cores, 'with no thread for each');
is(service_pid($node), $service, 'by the same service');

configure($node, keep_warm => '20ms');
clean_ok($node, 'an idle service');
ok(await(sub { proc_status($service, 'VmRSS') < 8 * 1024 }), 'which has given its memory back')
  if $measurable;

done_testing();
