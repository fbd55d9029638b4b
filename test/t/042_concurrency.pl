# A sort sees what its snapshot shows while other sessions write, whether the
# leader reads the table alone or workers feed the sort.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(start_node);
use GpuSort::Verify qw(load_sql);
use Test::More;

my $node = start_node(
	'concurrency',
	conf => q{
		autovacuum = off
		gpusort.min_rows = 0
		parallel_setup_cost = 0
		min_parallel_table_scan_size = 0});
load_sql($node, 'postgres', 'verify.sql');
$node->safe_psql(
	'postgres', q{
	CREATE TABLE accounts (id int, balance int, owner text);

	-- Stops a scan in the middle of the table while lock 1 is held.
	CREATE FUNCTION gate(id int) RETURNS bool LANGUAGE plpgsql PARALLEL SAFE AS $$
	BEGIN
		IF id = 2000 THEN
			PERFORM pg_advisory_xact_lock_shared(1);
		END IF;
		RETURN true;
	END $$});

my $reader = $node->background_psql('postgres', on_error_stop => 0);
my $writer = $node->background_psql('postgres', on_error_stop => 0);
my $sorted = 'SELECT * FROM accounts WHERE gate(id) ORDER BY balance, id';
my $digest = "SELECT md5(string_agg(s::text, ',')) FROM ($sorted) s";

sub fill_table
{
	$node->safe_psql(
		'postgres', q{
		TRUNCATE accounts;
		INSERT INTO accounts SELECT id, pick(id, 1, 500), md5(id::text) FROM generate_series(1, 5000) id;
		VACUUM (FREEZE, ANALYZE) accounts});
	return;
}

sub stock_digest
{
	return $node->safe_psql('postgres', "SET gpusort.enabled = off; $digest");
}

# Starts a statement in the reader, and returns once its processes wait for the writer.
sub start_blocked
{
	my ($statement, $processes) = @_;

	$reader->query_until(qr/started\n/, "\\echo started\n$statement;\n");
	$node->poll_query_until('postgres',
		"SELECT count(*) >= $processes FROM pg_locks WHERE NOT granted")
	  or die "never blocked: $statement";
	return;
}

sub finish_blocked
{
	return $reader->query_safe('');
}

sub snapshot_holds
{
	my ($level, $loading, $shape) = @_;

	fill_table();
	my $before = stock_digest();
	$writer->query_safe('SELECT pg_advisory_lock(1)');
	$reader->query_safe("BEGIN ISOLATION LEVEL $level");
	start_blocked($digest, 1);
	$writer->query_safe(
		q{UPDATE accounts SET balance = -balance WHERE id % 3 = 0;
		DELETE FROM accounts WHERE id % 7 = 0;
		INSERT INTO accounts VALUES (0, 0, 'new');
		VACUUM accounts;
		SELECT pg_advisory_unlock(1)});
	is(finish_blocked(), $before, "$level, $loading: changes during the scan are not seen");

	my $after = stock_digest();
	$writer->query_safe('BEGIN; DELETE FROM accounts WHERE id % 2 = 0');
	is( $reader->query_safe("$digest; SELECT verify('$sorted', '$shape')"),
		($level eq 'READ COMMITTED' ? $after : $before) . "\nok",
		"$level, $loading: the next sort has the right snapshot");
	$_->query_safe('ROLLBACK') for $reader, $writer;
	return;
}

# Each transaction writes what the other's sort reads, before or after it does.
sub write_skew_fails
{
	my ($loading, $order) = @_;
	my %steps = (
		read => sub { $_->query_safe($digest) for $reader, $writer },
		write => sub {
			$_->query_safe("INSERT INTO accounts VALUES (0, 0, 'skew')") for $reader, $writer;
		});

	fill_table();
	$_->query_safe('BEGIN ISOLATION LEVEL SERIALIZABLE') for $reader, $writer;
	$steps{$_}->() for @$order;
	$writer->query_safe('COMMIT');
	$reader->query('COMMIT');
	like($reader->{stderr}, qr/could not serialize access/, "$loading: write skew, @$order");
	$reader->{stderr} = '';
	return;
}

# The statement meets rows that have changed since its snapshot, and rechecks them.
sub recheck_agrees
{
	my ($loading, $name, $statement, $shape) = @_;
	my %results;

	for my $enabled (qw(off on))
	{
		fill_table();
		$writer->query_safe('BEGIN; UPDATE accounts SET balance = balance + id % 4 * 3 WHERE balance < 6');
		$reader->query_safe("SET gpusort.enabled = $enabled");
		start_blocked($statement, 1);
		$writer->query_safe('COMMIT');
		$results{$enabled} = finish_blocked();
	}
	isnt($results{off}, '', "$loading: $name returns rows");
	is($results{on}, $results{off}, "$loading: $name rechecks as stock does");
	is($reader->query_safe("SELECT verify(\$\$$statement\$\$, '$shape')"),
		'ok', "$loading: $name uses a device");
	return;
}

# The snapshot shows neither these labels nor the renumbering that they cause.
sub new_labels_sort
{
	my ($loading, $shape) = @_;

	$writer->query_safe("CREATE TYPE $loading AS ENUM ('l0', 'l1', 'l2')");
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$writer->query_safe(
		join ';',
		"ALTER TYPE $loading ADD VALUE 'l3' BEFORE 'l0'",
		"ALTER TYPE $loading ADD VALUE 'l4'",
		map { "ALTER TYPE $loading ADD VALUE 'l$_' AFTER 'l1'" } 5 .. 39);
	is( $reader->query_safe(
			qq{SELECT verify(\$\$SELECT id FROM accounts WHERE gate(id)
				ORDER BY ('{@{[ join ',', map { "l$_" } 0 .. 39 ]}}'::${loading}[])[id % 41], balance, id\$\$,
				'$shape')}),
		'ok',
		"$loading: enum labels that are newer than the snapshot");
	$reader->query_safe('COMMIT');
	return;
}

for my $case ([ 'alone', 0, 'GpuSort(Seq Scan' ], [ 'with_workers', 2, 'GpuSort(Gather(Feed' ])
{
	my ($loading, $workers, $shape) = @$case;

	$_->query_safe("SET max_parallel_workers_per_gather = $workers") for $reader, $writer;
	snapshot_holds($_, $loading, $shape) for 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE';
	write_skew_fails($loading, $_) for [qw(read write)], [qw(write read)];
	new_labels_sort($loading, $shape);

	recheck_agrees($loading, 'FOR UPDATE',
		'SELECT * FROM accounts WHERE balance < 8 ORDER BY owner LIMIT 40 FOR UPDATE',
		'LockRows(GpuSort');
	$reader->query_safe('SET enable_hashjoin = off; SET enable_nestloop = off');
	recheck_agrees(
		$loading, 'UPDATE with a merge join',
		q{UPDATE accounts a SET owner = b.owner FROM accounts b
		WHERE a.id = b.id + 1 AND a.balance < 8 RETURNING a.*}, 'Merge Join(GpuSort');
	$reader->query_safe('RESET enable_hashjoin; RESET enable_nestloop');
	recheck_agrees(
		$loading, 'UPDATE with a sorted subquery',
		q{UPDATE accounts a SET owner = (SELECT owner FROM accounts b WHERE b.balance = a.balance
		ORDER BY owner OFFSET 1 LIMIT 1) WHERE balance < 2 RETURNING a.*}, 'Limit(GpuSort');
}

# The leader encodes rows before an enum gains labels, and the workers only after.
fill_table();
$writer->query_safe(
	q{CREATE TYPE tier AS ENUM ('low', 'mid', 'top');
	CREATE TABLE members AS SELECT *, (enum_range(NULL::tier))[id % 4] AS tier FROM accounts;
	CREATE FUNCTION leader_first(id int, leader int) RETURNS bool LANGUAGE plpgsql PARALLEL SAFE AS $$
	BEGIN
		RETURN gate(CASE WHEN id > 4000 OR pg_backend_pid() <> leader THEN 2000 END);
	END $$;
	SELECT pg_advisory_lock(1)});
my $leader = $reader->query_safe('SELECT pg_backend_pid()');
my $by_tier = "SELECT id FROM members WHERE leader_first(id, $leader) ORDER BY tier, id";
start_blocked("SELECT md5(string_agg(id::text, ',')) FROM ($by_tier) s", 3);
$writer->query_safe("ALTER TYPE tier ADD VALUE 'none' BEFORE 'low'; SELECT pg_advisory_unlock(1)");
is( finish_blocked(),
	$node->safe_psql(
		'postgres',
		"SET gpusort.enabled = off; SELECT md5(string_agg(id::text, ',' ORDER BY tier, id)) FROM members"),
	'leader and workers agree on the ranks of an enum that changes');
is($reader->query_safe("SELECT verify('$by_tier', 'GpuSort(Gather(Feed')"), 'ok', 'and feed one sort');

$_->quit for $reader, $writer;
done_testing();
