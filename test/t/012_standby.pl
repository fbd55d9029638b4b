# Standbys sort without a GPU, and take logins without the package.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test
  qw(new_node pg_config private_installation sample_device test_device_name);
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = new_node('primary', init => [ allows_streaming => 1 ]);
$primary->start;
$primary->backup('base');
my $has_login_triggers = $primary->pg_version >= 17;

sub start_standby
{
	my ($name, @options) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name, @options);

	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->append_conf('postgresql.conf', 'gpusort.device = auto');
	local $ENV{CUDA_VISIBLE_DEVICES} = '-1';
	$standby->start;
	$primary->wait_for_catchup($standby);
	return $standby;
}

my $bare_installation = private_installation();
unlink glob(pg_config('--pkglibdir', $bare_installation) . '/gpusort*')
  or die "could not remove gpusort: $!\n";
my $bare = start_standby('bare', install_path => $bare_installation);

my (undef, undef, $message) = $primary->psql('postgres', 'CREATE EXTENSION gpusort');
$primary->wait_for_catchup($bare);
my (undef, $answer, $warning) = $bare->psql('postgres', 'SELECT 42');
is($answer, 42, 'a standby without the package takes logins');
$bare->stop;

if ($has_login_triggers)
{
	is($message, '', 'the primary has nothing to warn of');
	like($warning, qr/WARNING:  gpusort is not active/, 'the standby warns');
}
else
{
	is(sample_device($primary, 'postgres'), 'core', 'the primary holds back');
	my ($line) = $message =~ /every standby, run: (.*)/;
	is($line, 'SELECT public.gpusort_activate();', 'and says what to run');
	$primary->safe_psql('postgres', $line);
}
is(sample_device($primary, 'postgres'), test_device_name(), 'the primary is accelerated');

my $standby = start_standby('equipped');
is(sample_device($standby, 'postgres'), 'CPU', 'a standby with no GPU uses the CPU device');

# A login on the primary would tidy up after the login trigger, so there is none.
my $dropped = $primary->safe_psql('postgres',
	'DROP EXTENSION gpusort; SELECT pg_current_wal_flush_lsn()');
$standby->poll_query_until('template1', "SELECT pg_last_wal_replay_lsn() >= '$dropped'")
  or die "the standby did not catch up\n";
my (undef, undef, $refusal) = $standby->psql('postgres', 'SELECT');
is($refusal, '', 'a standby takes logins after a drop');
is(sample_device($standby, 'postgres', before => "LOAD 'gpusort'"),
	'core', 'a drop reaches the standby');

if ($has_login_triggers)
{
	$primary->safe_psql('postgres', q{
		CREATE EXTENSION gpusort;
		CREATE FUNCTION greet() RETURNS event_trigger LANGUAGE plpgsql
		AS $$BEGIN RAISE WARNING 'welcome'; END$$;
		CREATE EVENT TRIGGER greeting ON login EXECUTE FUNCTION greet();
		DROP EXTENSION gpusort});
	my (undef, undef, $greeting) = $primary->psql('postgres', 'SELECT');
	like($greeting, qr/welcome/, 'a drop spares other login triggers');
}

done_testing();
