# The array functions: the manual's examples, and calls that lose their device.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(new_node start_node test_device);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('functions');

# In the manual, a query is one line, and the comment after it is its output.
my %examples = slurp_file('docs/functions.md') =~ /^(SELECT .*;)\n-- (.*)$/mg;
for my $query (sort keys %examples)
{
	my (undef, $output, $error) = $node->psql('postgres', $query);

	is($error =~ /(ERROR: .*)/ ? $1 : $output, $examples{$query}, $query);
}
for my $function (qw(gpu_sort gpu_argsort gpu_sort_by_key gpu_merge))
{
	ok((grep { /\b$function\(/ } keys %examples), "$function has an example");
}

my $countdown = 'ARRAY(SELECT generate_series(50000, 1, -1))';
my $check = "SELECT gpu_sort($countdown) = ARRAY(SELECT generate_series(1, 50000))";

# The output of some SQL, followed by what it adds to the given counters.
sub counted
{
	my ($server, $sql, $counters) = @_;

	$server->safe_psql('postgres', 'SELECT gpusort_stats_reset()');
	return $server->safe_psql('postgres', "$sql; SELECT $counters FROM gpusort_stats");
}

my $sorts = test_device() . '_sorts';

is(counted($node, $check, "$sorts, rows, fallbacks"),
	"t\n1|50000|0", 'a large array goes to the chosen device');
is(counted($node, "SET gpusort.min_rows = 50001; $check", 'sorts, fallbacks'),
	"t\n0|0", 'a small array is no fallback');
is(counted($node, "SET gpusort.enabled = off; $check", 'sorts, fallback_disabled'),
	"t\n0|1", 'gpusort.enabled applies');
is(counted($node, "SET gpusort.sort_memory = '1MB'; $check", "$sorts, spills"),
	"t\n1|1", 'gpusort.sort_memory applies');

my $force_parallel = $node->safe_psql('postgres',
	"SELECT name FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')");
$node->safe_psql('postgres', "CREATE TABLE arrays AS SELECT $countdown a");
like(
	counted(
		$node, "SET $force_parallel = on; EXPLAIN ANALYZE SELECT gpu_sort(a) FROM arrays",
		$sorts),
	qr/Workers Launched: 1\n\s*Single Copy: true.*\n1$/s,
	'a parallel worker can use a device');

(undef, undef, my $refusal) = $node->psql('postgres',
	q{SELECT gpu_merge(a, a) IS NULL FROM (SELECT ARRAY[repeat('x', 1 << 29)] a OFFSET 0) half});
like($refusal, qr/ERROR:  result is too large for an array/, 'a result past 1 GB is refused');

# Cancel a call that waits for a service that has stopped answering.
my $service = $node->safe_psql('postgres', 'SELECT max(service_pid) FROM gpusort_devices');
my ($output, $error) = ('', '');

kill 'STOP', $service or die "could not stop the service: $!";
my $psql = IPC::Run::start(
	[ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', $check, '-c', $check ],
	'>', \$output, '2>', \$error,
	IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
ok( $node->poll_query_until(
		'postgres', "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
		 WHERE wait_event_type = 'Extension' AND backend_type = 'client backend'"),
	'the call waits for the service');
$psql->pump until $error =~ /\n/;
kill 'CONT', $service;
$psql->finish;
like($error, qr/canceling statement due to user request/, 'it can be cancelled');
is($output, "t\n", 'the next call on that connection works');
$node->stop;

# With no slot for its supervisor, the service cannot start.
my $alone = new_node('no_service', conf => 'max_worker_processes = 0');

$alone->start;
$alone->safe_psql('postgres', 'CREATE EXTENSION gpusort');
is(counted($alone, "SET gpusort.device = auto; $check", 'sorts, fallbacks'),
	"t\n0|1", 'without a service, the backend sorts');
isnt($alone->psql('postgres', $check), 0, 'unless a device was asked for');
$alone->stop;

done_testing();
