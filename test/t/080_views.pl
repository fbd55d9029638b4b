# What the views show, and to whom.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device test_device_name);
use Test::More;

my $node = service_node('views');
my $device = test_device();
my $name = test_device_name();

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

$node->restart;
unlink $node->data_dir . '/pg_stat_tmp/gpusort.lock';
is(sql('TABLE gpusort_activity'), '', 'a new server has no sorts');
ok(!-e $node->data_dir . '/pg_stat_tmp/gpusort.lock', 'and asking starts no service');
service_pid($node);
is(sql("SELECT state, reason, sorts, used_bytes FROM gpusort_devices WHERE device = '$name'"),
	'ready||0|0', 'gpusort_devices starts it, and shows the device');
is(sql(q{SELECT count(*) > 1, every(state = 'ready' OR reason <> '') FROM gpusort_devices}),
	't|t', 'a GPU is ready, or has a reason');
is(sql("SET gpusort.enabled = off; SELECT reason FROM gpusort_devices WHERE device = '$name'"),
	'gpusort.enabled is off', 'which may be a setting');

sql('CREATE ROLE sorter; CREATE ROLE other; CREATE ROLE member IN ROLE sorter; '
	  . 'CREATE ROLE monitor IN ROLE pg_read_all_stats; GRANT SELECT ON t TO sorter');
my $session = start_load($node, SPILL . 'SET SESSION AUTHORIZATION sorter');
my $pid = $session->pid;
await_sql($node, 'SELECT runs > 1 FROM gpusort_activity');
is( sql('SELECT pid, datname, device, phase, processes, rows BETWEEN 1 AND 40000, memory_bytes, '
		  . q{disk_bytes > 0, sort_start BETWEEN pg_postmaster_start_time() AND clock_timestamp() }
		  . 'FROM gpusort_activity'),
	"$pid|postgres|$name|loading|1|t|1048576|t|t",
	'gpusort_activity shows a sort\'s progress');
is(sql("SELECT sorts, used_bytes >= 1048576 FROM gpusort_devices WHERE device = '$name'"),
	'1|t', 'and gpusort_devices its memory');
is(sql("SET ROLE $_; SELECT phase FROM gpusort_activity"), 'loading', "$_ may see it")
  for qw(sorter member monitor);
is(sql('SET ROLE other; TABLE gpusort_activity') =~ s/\|\d+\|/|oid|/r,
	"$pid|oid|postgres||||||||", 'others see only that there is one');
is(release_load($node, $session), 'right', 'the sort finishes');
$session->quit;

$session = start_load($node, PARALLEL);
is(sql('SELECT processes > 1 FROM gpusort_activity'), 't', 'workers are counted');
is(release_load($node, $session), 'right', 'and finish');
$session->quit;

$session = open_cursor($node);
is(sql('SELECT phase, rows FROM gpusort_activity'), 'returning|' . ROWS, 'a cursor is returning');
my $service = service_pid($node);
kill 'STOP', $service;
$session->start(q{SELECT drain('c')});
my $wait = sql('SHOW server_version_num') >= 170000 ? 'GpuSortRead' : 'Extension';
ok( await(sub { sql('SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $session->pid) eq $wait }),
	'its wait shows in pg_stat_activity');
like(($node->psql('postgres', 'TABLE gpusort_activity'))[2], qr/WARNING: .*not responding/,
	'a service that is silent is not taken for an idle one');
kill 'CONT', $service;
is($session->answer, ROWS, 'the cursor goes on');
$session->quit;
service_pid($node);

my $before = sql('SELECT stats_reset FROM gpusort_stats');
sql('SELECT gpusort_stats_reset();' . digest(SORT) . ';' . SPILL . digest(SORT));
sql(digest('SELECT * FROM t WHERE k + 0 < 10 ORDER BY k'));
is( sql("SET ROLE other; SELECT sorts, ${device}_sorts, rows, total_time > 0, spills, spill_bytes > 8e6, "
		  . "fallbacks, fallback_few_rows, stats_reset > '$before' FROM gpusort_stats"),
	'2|2|100000|t|1|t|1|1|t',
	'anyone may see the totals');
like(($node->psql('postgres', 'SET ROLE monitor; SELECT gpusort_stats_reset()'))[2],
	qr/permission denied/, 'but not reset them');
kill 'KILL', $service;
service_pid($node, $service);
is(sql('SELECT sorts, service_failures FROM gpusort_stats'), '2|1', 'they outlive the service');
sql('SELECT gpusort_stats_reset()');
like(sql('TABLE gpusort_stats'), qr/^(0\|)+[^|]+$/, 'a reset clears them all');

done_testing();
