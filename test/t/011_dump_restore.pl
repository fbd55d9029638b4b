# A restored database is accelerated like the one that was dumped.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(preload_setting sorts_like_stock start_node);
use Test::More;

my $node = start_node('main', conf => 'gpusort.min_rows = 0');
my $folder = $node->backup_dir;

$node->safe_psql('postgres', 'CREATE DATABASE shop');
$node->safe_psql('shop', q{
	CREATE EXTENSION gpusort;
	CREATE TABLE t AS SELECT hashint4(i) AS k FROM generate_series(1, 5000) i;
	CREATE MATERIALIZED VIEW sorted AS SELECT k FROM t ORDER BY k});
my $setting = preload_setting($node, 'shop');
my $sorted = $node->safe_psql('shop', 'TABLE sorted');

$node->command_ok([ qw(pg_dump -f), "$folder/plain.sql", 'shop' ], 'plain dump');
$node->command_ok([ qw(pg_dump -Fd -j2 -f), "$folder/directory", 'shop' ], 'parallel dump');

my %restores = (
	plain => [ qw(psql -Xq -v ON_ERROR_STOP=1 -d shop -f), "$folder/plain.sql" ],
	parallel => [ qw(pg_restore -e -j2 -d shop), "$folder/directory" ],
	'with settings' => [ qw(pg_restore -e -j2 --clean --create -d postgres), "$folder/directory" ],
);
for my $name (sort keys %restores)
{
	$node->safe_psql('postgres', 'DROP DATABASE shop; CREATE DATABASE shop');
	$node->command_ok($restores{$name}, "$name: restored");
	sorts_like_stock($node, 'shop', 'SELECT k FROM t ORDER BY k', $name);
	ok($node->safe_psql('shop', 'TABLE sorted') eq $sorted, "$name: the view is refreshed");
	is(preload_setting($node, 'shop'), $setting, "$name: the same setting");
}

done_testing();
