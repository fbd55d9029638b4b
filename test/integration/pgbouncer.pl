# Sorts are accelerated through PgBouncer in transaction mode.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(sample_device start_node test_device_name);
use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $program = first { -x } map { "$_/pgbouncer" } split(/:/, $ENV{PATH}), '/usr/sbin';
plan skip_all => 'PgBouncer is not installed' unless $program;

my $node = start_node('main');
my ($host, $port) = ($node->host, $node->port);
my $pool_port = PostgreSQL::Test::Cluster::get_free_port();
my $user = $node->safe_psql('postgres', 'SELECT current_user');
my $config = $node->basedir . '/pgbouncer.ini';
my @pooled = (connstr => "host=$host port=$pool_port dbname=postgres");

append_to_file($config, <<"END");
[databases]
postgres = host=$host port=$port user=$user
[pgbouncer]
unix_socket_dir = $host
listen_port = $pool_port
auth_type = any
pool_mode = transaction
default_pool_size = 1
END
my $pgbouncer = IPC::Run::start([ $program, $config ]);
END { local $? = $?; $pgbouncer->kill_kill if $pgbouncer }

for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	last if -e "$host/.s.PGSQL.$pool_port";
	usleep(100_000);
}

is(sample_device($node, 'postgres', @pooled), test_device_name(), 'a client is accelerated');
is(sample_device($node, 'postgres', @pooled, before => 'BEGIN; SET LOCAL gpusort.enabled = off'),
	'core', 'a transaction can opt out');

my $backend = $node->safe_psql('postgres', 'SELECT pg_backend_pid()', @pooled);
is( $node->safe_psql('postgres', q{
		SET gpusort.min_rows = 0;
		BEGIN;
		DECLARE c CURSOR FOR SELECT i FROM generate_series(1, 1000) i ORDER BY -i;
		FETCH c;
		COMMIT}, @pooled),
	1000, 'a client leaves a sort half read');
is(sample_device($node, 'postgres', @pooled, before => 'DISCARD ALL'),
	test_device_name(), 'the next client is accelerated');
is($node->safe_psql('postgres', 'SELECT pg_backend_pid()', @pooled),
	$backend, 'in the same backend');

done_testing();
