# pg_upgrade keeps a database accelerated, and a later drop still leaves nothing.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use GpuSort::Test qw(new_node pg_config preload_setting sorts_like_stock start_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $old_bindir = $ENV{GPUSORT_OLD_BINDIR}
  or plan skip_all => 'GPUSORT_OLD_BINDIR does not name an older server with gpusort';

# The default for checksums differs between versions, and the two have to agree.
my @options = (
	conf => 'gpusort.min_rows = 0',
	init => [ extra => [qw(--data-checksums --locale=C --encoding=UTF8)] ]);
my $query = 'SELECT k FROM t ORDER BY k';

my $old = start_node('old', @options, install_path => dirname($old_bindir));
$old->safe_psql('postgres',
	'CREATE TABLE t AS SELECT hashint4(i) AS k FROM generate_series(1, 5000) i');
sorts_like_stock($old, 'postgres', $query, 'before');
$old->stop;

my $new = new_node('new', @options);
cmp_ok($old->pg_version->major, '<', $new->pg_version->major, 'the versions differ');

# pg_upgrade leaves scripts in the current folder.
chdir $new->basedir or die "could not enter the node's folder: $!\n";
command_ok(
	[
		'pg_upgrade', '--no-sync', '-b', $old_bindir, '-B', pg_config('--bindir'),
		'-d', $old->data_dir, '-D', $new->data_dir, '-s', $new->host,
		'-p', $old->port, '-P', $new->port
	],
	'upgraded');
chdir '..' or die "could not leave the node's folder: $!\n";

$new->start;
sorts_like_stock($new, 'postgres', $query, 'after');
$new->safe_psql('postgres', 'DROP EXTENSION gpusort');
is(preload_setting($new, 'postgres'), '', 'a drop leaves no setting');

done_testing();
