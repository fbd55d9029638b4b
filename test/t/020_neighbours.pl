# pg_stat_statements and auto_explain work with gpusort, whichever is loaded first.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(sorts_like_stock start_node test_device_name);
use PostgreSQL::Test::Utils;
use Test::More;

my $device = test_device_name();
my $query = 'SELECT k FROM t ORDER BY k';
my $node = start_node('main', conf => q{
	gpusort.min_rows = 0
	auto_explain.log_analyze = on
});
$node->safe_psql('postgres', q{
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE t AS SELECT hashint4(i) AS k FROM generate_series(1, 5000) i});

for my $libraries ('gpusort, pg_stat_statements, auto_explain',
	'pg_stat_statements, auto_explain, gpusort', 'pg_stat_statements, auto_explain')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	sorts_like_stock($node, 'postgres', $query, $libraries);

	my $offset = -s $node->logfile;
	$node->safe_psql('postgres', qq{
		SELECT pg_stat_statements_reset();
		SET pg_stat_statements.track_planning = on;
		SET auto_explain.log_min_duration = 0;
		$query});
	like(slurp_file($node->logfile, $offset), qr/\(GpuSort\).*Device: $device/s,
		"$libraries: auto_explain logs the device");
	is( $node->safe_psql('postgres',
			"SELECT plans, calls, rows FROM pg_stat_statements WHERE query = '$query'"),
		'1|1|5000', "$libraries: pg_stat_statements counts the query");
}

done_testing();
