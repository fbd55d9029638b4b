# Sorts of random tables, by random keys and with random settings, equal stock's.
#
# GPUSORT_TEST_SEED is the first seed, and GPUSORT_TEST_CASES the number of cases.
# test/lib/property.sql draws them.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(start_node);
use GpuSort::Verify qw(load_sql);
use List::Util qw(min);
use Test::More;

my $first = $ENV{GPUSORT_TEST_SEED} // 1;
my $last = $first + ($ENV{GPUSORT_TEST_CASES} // 200) - 1;
my $batch = 50;

my $node = start_node(
	'property',
	init => [ extra => ['--locale=en_US.UTF-8'] ],
	conf => "jit = off\nlog_statement = none\nshared_buffers = 64MB");
load_sql($node, 'postgres', 'verify.sql', 'property.sql');

for (my $from = $first; $from <= $last; $from += $batch)
{
	my @seeds = $from .. min($from + $batch - 1, $last);

	# The seed is printed first, so that a crash leaves it behind too.
	my (undef, $output, $errors) = $node->psql('postgres',
		join '', map { "\\echo -n 'seed $_: '\nSELECT random_case($_);\n" } @seeds);
	my @failures = grep { !/^seed \d+: ok$/ } split /^(?=seed \d+:)/m, $output;

	is(join('', @failures) . $errors, '', "seeds $seeds[0] to $seeds[-1]")
	  or diag('Repeat one with GPUSORT_TEST_SEED=<seed> GPUSORT_TEST_CASES=1.');
}

done_testing();
