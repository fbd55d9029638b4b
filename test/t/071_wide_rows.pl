# Rows far wider than a page, and as many columns as a table can have.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device);
use Test::More;

my $node = service_node('wide_rows');
my $device = test_device();
my $ALL = 'SET gpusort.min_rows = 0;';

# Sizes on both sides of half a page and of a page, for large pages and for small.
my $wide = 'SELECT k, repeat(pad, (ARRAY[1, 102, 103, 205, 3276, 3277, 6554, 60000])[id % 8 + 1]) '
  . 'AS wide FROM t WHERE id <= 24 OFFSET 0';
like(outcome($node, $ALL . $_->[0], "SELECT * FROM ($wide) w ORDER BY $_->[1]"), qr/^$device/, $_->[2])
  for [ '', 'k', 'wide rows are sorted' ],
  [ SPILL, 'k', 'within little memory' ],
  [ SPILL, 'wide COLLATE "C"', 'and by a wide key' ];

my $columns = join ', ', map { "nullif(k + $_, id)::int2 AS c$_" } 1 .. 1600;
$node->safe_psql('postgres', "CREATE TABLE many AS SELECT $columns FROM t WHERE k < 1200");
is(outcome($node, $ALL . SPILL, 'SELECT * FROM many ORDER BY c1600 DESC, c1'),
	"$device spilled", '1,600 columns are sorted');
clean_ok($node, 'wide rows');

done_testing();
