# pgvector values as payload, as a later key and in a key's expression.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(sorts_with_type);
use Test::More;

sorts_with_type(
	extension => 'vector',
	library => 'vector',
	value => 'ARRAY[hashint4(i) % 10, hashint4(-i) % 100, i]::vector',
	distance => q{v <-> '[1,2,3]'});

done_testing();
