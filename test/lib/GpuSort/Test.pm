# What the TAP tests share: nodes with gpusort, and proof that a device sorted.
package GpuSort::Test;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(device_of new_node pg_config preload_setting
  private_installation sample_device sorts_like_stock sorts_with_type start_node
  test_device test_device_name);

# "cpu" or "gpu"
sub test_device
{
	return $ENV{GPUSORT_TEST_DEVICE} // 'cpu';
}

# The same, as EXPLAIN prints it.
sub test_device_name
{
	return test_device() eq 'gpu' ? 'GPU 0' : 'CPU';
}

# A stopped node whose sorts must run on the test's device.  Options:
#   conf          more lines for postgresql.conf
#   init          a reference to arguments for Cluster's init()
#   install_path  the installation to use
sub new_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name,
		$options{install_path} ? (install_path => $options{install_path}) : ());

	$node->init(@{ $options{init} // [] });
	$node->append_conf('postgresql.conf', 'gpusort.device = ' . test_device());
	$node->append_conf('postgresql.conf', $options{conf} // '');
	return $node;
}

# A running node with the extension in database "postgres".  Options as above.
sub start_node
{
	my @arguments = @_;
	my $node = new_node(@arguments);

	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION gpusort');
	return $node;
}

# Runs a query in a new connection and returns what EXPLAIN ANALYZE gives as its
# first device: "GPU 0", "CPU" or "none"; or "core" if the plan has no GpuSort.
# Option "before" is SQL to run first; others are passed on to safe_psql().
sub device_of
{
	my ($node, $database, $query, %options) = @_;
	my $before = delete $options{before} // '';
	my $plan = $node->safe_psql($database, "$before; EXPLAIN (ANALYZE) $query", %options);

	return $plan =~ /^\s*Device: (GPU \d+|\w+)/m ? $1 : 'core';
}

# The same for a sort that needs no table, and that gpusort takes where it is active.
sub sample_device
{
	my ($node, $database, %options) = @_;
	my $before = ($options{before} // '') . '; SET gpusort.min_rows = 0';

	return device_of($node, $database,
		'SELECT i FROM generate_series(1, 1000) i ORDER BY -i',
		%options, before => $before);
}

# Tests that a query runs on the test's device, and gives what core gives.
sub sorts_like_stock
{
	my ($node, $database, $query, $name) = @_;
	my $stock = $node->safe_psql($database, "SET gpusort.enabled = off; $query");

	is(device_of($node, $database, $query), test_device_name(), "$name: on the device");
	ok($stock ne '' && $node->safe_psql($database, $query) eq $stock,
		"$name: in stock's order");
	return;
}

# Tests a column of another extension's type, with that extension's library loaded
# before and after ours.  "value" is an expression of the integer i.
sub sorts_with_type
{
	my (%type) = @_;

	plan skip_all => "$type{extension} is not installed"
	  unless -e pg_config('--sharedir') . "/extension/$type{extension}.control";

	my $node = start_node('main', conf => 'gpusort.min_rows = 0');
	$node->safe_psql('postgres', qq{
		CREATE EXTENSION $type{extension};
		CREATE TABLE t AS SELECT i, hashint4(i) % 5 AS few, $type{value} AS v
		FROM generate_series(1, 2000) i});

	for my $libraries ("gpusort,$type{library}", "$type{library},gpusort")
	{
		local $ENV{PGOPTIONS} = "-c session_preload_libraries=$libraries";
		sorts_like_stock($node, 'postgres', "SELECT i, v FROM t ORDER BY $_", "$libraries: $_")
		  for 'few, i', 'few, v DESC, i', "$type{distance}, i";
	}
	return;
}

# What ALTER DATABASE has stored for a database.
sub preload_setting
{
	my ($node, $database) = @_;

	return $node->safe_psql($database, q{
		SELECT unnest(setconfig) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
		WHERE datname = current_database()}) =~ s/^session_preload_libraries=//r;
}

# One value from pg_config, of the given installation or the one in PATH.
sub pg_config
{
	my ($option, $install_path) = @_;
	my $program = $install_path ? "$install_path/bin/pg_config" : 'pg_config';
	my ($value) = run_command([ $program, $option ]);

	return $value;
}

# An install_path whose files, which are links, a test may delete or replace.
sub private_installation
{
	my $relocate = dirname(__FILE__) . '/../../relocate';
	my ($bindir, $error) =
	  run_command([ $relocate, 'pg_config', PostgreSQL::Test::Utils::tempdir() ]);

	die "could not copy the installation: $error\n" if $error;
	return dirname($bindir);
}

1;
