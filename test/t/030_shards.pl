# With postgres_fdw partitions, each shard sorts in gpusort and the coordinator merges.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(new_node start_node test_device_name);
use PostgreSQL::Test::Utils;
use Test::More;

my $device = test_device_name();
my $rows = 'SELECT i AS id, hashint4(i) % 1000 AS k, md5(i::text) AS note '
  . 'FROM generate_series(1, 20000) i';

# The coordinator does not need the extension.
my $coordinator = new_node('coordinator');
$coordinator->start;
$coordinator->safe_psql('postgres', q{
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE events (id int, k int, note text) PARTITION BY HASH (id)});

my @shards;
for my $number (0, 1)
{
	my $shard = start_node("shard$number", conf => q{
		gpusort.min_rows = 1000
		shared_preload_libraries = auto_explain
		auto_explain.log_analyze = on
		auto_explain.log_min_duration = 0
	});
	my ($host, $port) = ($shard->host, $shard->port);

	$shard->safe_psql('postgres', 'CREATE TABLE events (id int, k int, note text)');
	$coordinator->safe_psql('postgres', qq{
		CREATE SERVER shard$number FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres',
					 fetch_size '3000', batch_size '1000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$number;
		CREATE FOREIGN TABLE events$number PARTITION OF events
			FOR VALUES WITH (MODULUS 2, REMAINDER $number)
			SERVER shard$number OPTIONS (table_name 'events')});
	push @shards, $shard;
}
$coordinator->safe_psql('postgres', "INSERT INTO events $rows; ANALYZE events");

for my $order ('k, id', 'note DESC', 'k DESC, id OFFSET 15000 LIMIT 10')
{
	my $query = "SELECT * FROM events ORDER BY $order";
	my @offsets = map { -s $_->logfile } @shards;

	like($coordinator->safe_psql('postgres', "EXPLAIN $query"),
		qr/Merge Append.*\n.*Sort Key.*(\n *->  Foreign Scan.*){2}\z/,
		"$order: the coordinator only merges");
	ok( $coordinator->safe_psql('postgres', $query) eq
		  $coordinator->safe_psql('postgres', "$rows ORDER BY $order"),
		"$order: the order is stock's");
	like(slurp_file($shards[$_]->logfile, $offsets[$_]), qr/DECLARE.*Device: $device/s,
		"$order: shard $_ used its device")
	  for 0, 1;
}

done_testing();
