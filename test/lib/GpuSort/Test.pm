# What the TAP tests share: nodes with gpusort, and proof that a device sorted.
package GpuSort::Test;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(device_of new_node pg_config private_installation start_node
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
