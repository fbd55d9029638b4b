# Sorts that do not fit in memory, and their temporary files.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use GpuSort::Test qw(test_device);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = service_node('spilling');
my $device = test_device();

is(outcome($node), $device, 'a sort that fits does not spill');
is(outcome($node, SPILL, "SELECT * FROM t ORDER BY $_"), "$device spilled", "spills by $_")
  for (
	'k', 'k % 7 DESC, id', 'pad COLLATE "C"', 'k / 3.0 DESC',
	q{translate(left(pad, 12), 'abc', 'A -') DESC, id},
	'k / 1000, ARRAY[k]');
is(outcome($node, SPILL . PARALLEL), "$device spilled", 'workers spill');
is(outcome($node, SPILL, SORT . ' OFFSET 49000'), "$device spilled", 'an offset skips runs');
is(outcome($node, 'SET gpusort.debug_memory_rows = 6000; SET gpusort.debug_run_rows = 700'),
	"$device spilled", 'sorts more rows than its row indices can number');
is( outcome(
		$node,
		SPILL . 'SET enable_hashjoin = off; SET enable_nestloop = off; SET enable_material = off',
		'SELECT count(*), sum(a.id::int8 * b.id + hashtext(a.pad) - hashtext(b.pad) / 2) '
		  . 'FROM t a JOIN t b ON a.k / 3 = b.k / 3'),
	"$device spilled",
	'a merge join restores its marks');
clean_ok($node, 'spilled sorts');

# 1MB is 32 pages, and a merge needs one at least for each run.
my $session = GpuSort::Session->new($node,
	SPILL . 'BEGIN; DECLARE c SCROLL CURSOR FOR SELECT k, repeat(pad, 5) FROM t ORDER BY k; MOVE c');
is($node->safe_psql('postgres', 'SELECT runs > 32 FROM gpusort_activity'),
	't', 'a sort has more runs than one pass can merge');
is( join(' ',
		map { $session->query("FETCH $_ c") =~ /^(\d+)\|/mg } 'LAST', 'BACKWARD 2',
		'ABSOLUTE 20001', 'RELATIVE -15000', 'RELATIVE 30000', 'FIRST', 'NEXT'),
	'49999 49998 49997 20000 5000 35000 0 1',
	'and scrolls');
$session->query('COMMIT');
clean_ok($node, 'a spilled cursor', $session);

for my $mode ([ 'leader', '' ], [ 'worker', PARALLEL ])
{
	my ($who, $setup) = @$mode;

	$session = GpuSort::Session->new($node, SPILL . $setup . q{SET temp_file_limit = '2MB'});
	like($session->query(digest(SORT)), qr/53400: temporary file size exceeds/,
		"temp_file_limit stops a $who");
	$session->query('SET temp_file_limit = "30MB"');
	like($session->query(digest(SORT)), qr/^\d+:-?\d+$/, 'and is not charged afterwards') for 1 .. 2;
	like($session->query(digest('SELECT * FROM t WHERE 1 / (id - 40000) < 2 ORDER BY k')),
		qr/ERROR:  22012/, "a ${who}'s own error reaches the user");
	clean_ok($node, "errors in a $who", $session);
}

$session = GpuSort::Session->new($node, SPILL . 'BEGIN; SAVEPOINT s');
$session->query('DECLARE c CURSOR FOR ' . SORT . '; MOVE c');
ok(scalar temporary_files($node->data_dir . '/base'), 'a cursor in a savepoint has a file');
$session->query('ROLLBACK TO s');
clean_ok($node, 'a rollback to the savepoint', $session);

$node->safe_psql('postgres',
	q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE scratch LOCATION ''});
$session = open_cursor($node, SPILL . 'SET temp_tablespaces = scratch; SET log_temp_files = 0');
my ($file) = grep { -f } temporary_files($node->data_dir . '/pg_tblspc');
ok($file, 'the file is in temp_tablespaces');
my $size = -s $file;
is($node->safe_psql('postgres', 'SELECT disk_bytes FROM gpusort_activity'),
	$size, 'and no larger than was charged');
is($session->query(q{SELECT drain('c'); COMMIT}), ROWS, 'and gives the right rows');
await_log($node, qr/temporary file: path "pg_tblspc.*runs\.0", size $size$/, 1,
	'log_temp_files reports it');
is(join(' ', temporary_files($node->data_dir . '/pg_tblspc')), '', 'and it is deleted');
clean_ok($node, 'another tablespace', $session);

done_testing();
