# Compiled expressions work below and above the node.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(sorts_like_stock start_node);
use Test::More;

my $node = start_node('main', conf => q{
	gpusort.min_rows = 0
	jit = on
	jit_above_cost = 0
	jit_inline_above_cost = 0
	jit_optimize_above_cost = 0
});
my (undef, $available) = $node->psql('postgres', 'SELECT pg_jit_available()');
plan skip_all => 'the server has no JIT' unless $available eq 't';

$node->safe_psql('postgres', q{
	CREATE TABLE t AS SELECT i, nullif(hashint4(i) % 50, 7) AS k, md5(i::text) AS note
	FROM generate_series(1, 5000) i});

for my $query ('SELECT note, i + 1 FROM t WHERE i % 3 > 0 ORDER BY k * 2, i',
	'SELECT note || k, sum(i) OVER (PARTITION BY k ORDER BY note) FROM t')
{
	like($node->safe_psql('postgres', "EXPLAIN (ANALYZE) $query"),
		qr/GpuSort.*^JIT:/ms, "$query: compiled");
	sorts_like_stock($node, 'postgres', $query, $query);
}

done_testing();
