# Gives TAP tests the functions of verify.sql, which compare a sort with stock's.
package GpuSort::Verify;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(load_sql);

# Runs files of test/lib in a database.
sub load_sql
{
	my ($node, $database, @files) = @_;

	$node->safe_psql($database, slurp_file(dirname(__FILE__) . "/../$_")) for @files;
	return;
}

1;
