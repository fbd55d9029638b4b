# PostGIS values as payload, as a later key and in a key's expression.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(sorts_with_type);
use Test::More;

# Every hundredth shape is large enough to be stored out of line.
sorts_with_type(
	extension => 'postgis',
	library => 'postgis-3',
	value => 'ST_Buffer(ST_Point(hashint4(i) % 180, hashint4(-i) % 90), 1, '
	  . 'CASE WHEN i % 100 = 0 THEN 500 ELSE 1 END)',
	distance => 'v <-> ST_Point(10, 20)');

done_testing();
