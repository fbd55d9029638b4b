# Long ICU strings give only the first bytes of their keys, unless those tie.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(start_node);
use GpuSort::Verify qw(load_sql);
use Test::More;

my $node = start_node(
	'long_icu_strings',
	init => [ extra => [ '--locale=C', '--encoding=UTF8' ] ],
	conf => 'gpusort.min_rows = 1000');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

plan skip_all => 'the server has no ICU'
  unless sql(q{SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'});

# Titles differ early, in pairs, and paths only at their end.  Statuses repeat.
load_sql($node, 'postgres', 'verify.sql');
sql(q{
	CREATE COLLATION any_case (PROVIDER = icu, LOCALE = 'und-u-ks-level1', DETERMINISTIC = false);
	CREATE TABLE t AS SELECT id,
		repeat(spell(id / 2, U&'aAbB -eE\00E9\00C9\0436\0416\00DFs12', id / 2 % 9 * 4), 5) ||
			nullif(id % 40, 0) AS title,
		repeat(U&'\0436/', 60) || md5(id::text) AS path,
		repeat(U&'\00E9t\00E9 ', 30) || pick(id, 1, 40) AS status
	FROM generate_series(1, 3000) id;
	ANALYZE t});

sub keys_are_short
{
	my ($order, $short, $settings) = @_;

	is( sql(
			($settings // '')
			  . qq{; SELECT verify('SELECT id FROM t ORDER BY $order, id', having_ => '@."Short Keys" == $short')}
		),
		'ok',
		$order);
	return;
}

for my $collation ('"und-x-icu"', '"sv-x-icu"', 'any_case')
{
	keys_are_short("title COLLATE $collation", 'true');
	keys_are_short("id % 3, title::bpchar COLLATE $collation DESC", 'true');
	keys_are_short("path COLLATE $collation", 'false');

	# With room to remember 8 keys, they keep displacing each other.
	keys_are_short("status COLLATE $collation", 'false', "SET work_mem = '$_'") for qw(64kB 4MB);
	is( sql(
			"SELECT gpu_argsort(array_agg(title COLLATE $collation ORDER BY id)) = "
			  . "array_agg(id ORDER BY title COLLATE $collation, id) FROM t"),
		't', "an array in $collation");
}

done_testing();
