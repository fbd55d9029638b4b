# What the tests of the service share: a table to sort, ways to hold a sort in
# each phase, the mock's knobs, and the check that nothing was left behind.
package GpuSort::Service;

use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use Exporter 'import';
use File::Basename qw(dirname);
use File::Find qw(find);
use GpuSort::Session;
use GpuSort::Test qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time usleep);

our @EXPORT_OK = qw(ROWS PARALLEL SORT SPILL await await_log await_sql clean_ok configure
  digest knob lanes_mapped log_lines mock_node open_cursor open_files outcome proc_status
  release_load service_node service_pid start_load supervisor_pid temporary_files);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

# The sorted table fills more pages than a reader fetches ahead.
sub ROWS { return 50000 }
sub SORT { return 'SELECT * FROM t ORDER BY k' }
sub SPILL { return q{SET gpusort.sort_memory = '1MB';} }

sub PARALLEL
{
	return 'SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0;'
	  . 'SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off;';
}

my $GATE = 1;    # an advisory lock
my (%stock, %idle_sockets);

my $SCHEMA = <<"SQL";
CREATE TABLE t AS
	SELECT id, (id::int8 * 7919 % @{[ROWS]})::int AS k, repeat(md5(id::text), 5) AS pad
	FROM generate_series(1, @{[ROWS]}) id;
ANALYZE t;

CREATE FUNCTION gate() RETURNS bool LANGUAGE plpgsql PARALLEL SAFE AS
	'BEGIN PERFORM pg_advisory_xact_lock_shared($GATE); RETURN true; END';

-- Fetches the rest of a cursor over SORT, and returns how many rows it has had.
CREATE FUNCTION drain(c refcursor) RETURNS int LANGUAGE plpgsql AS \$\$
DECLARE
	r t;
	n int := 1;
BEGIN
	LOOP
		FETCH c INTO r;
		EXIT WHEN NOT FOUND;
		ASSERT r.k = n AND r.pad = repeat(md5(r.id::text), 5), 'wrong row';
		n := n + 1;
	END LOOP;
	RETURN n;
END \$\$;
SQL

# Waits until the code returns true, and returns whether it did.
sub await
{
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		return 0 if time > $deadline;
		usleep(10_000);
	}
	return 1;
}

sub await_sql
{
	my ($node, $sql) = @_;

	await(sub { $node->safe_psql('postgres', $sql) eq 't' }) or die "never true: $sql\n";
	return;
}

sub log_lines
{
	my ($node, $pattern) = @_;
	return scalar grep { /$pattern/ } split /\n/, slurp_file($node->logfile);
}

# Passes once the log has so many lines that match, and no more.
sub await_log
{
	my ($node, $pattern, $count, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	await(sub { log_lines($node, $pattern) >= $count });
	return is(log_lines($node, $pattern), $count, $name);
}

# A running node with table "t".  It gives memory back at once, so that leaks show.
sub service_node
{
	my ($name, $conf, @initdb_options) = @_;
	my $node = start_node(
		$name,
		init => [ extra => [ qw(--encoding=UTF8 --locale=en_US.UTF-8), @initdb_options ] ],
		conf => join("\n",
			'gpusort.min_rows = 1000', 'gpusort.keep_warm = 20ms',
			'max_parallel_workers_per_gather = 0', 'log_statement = none',
			'shared_buffers = 32MB', 'autovacuum = off', 'synchronize_seqscans = off', $conf // ''));

	$node->safe_psql('postgres', $SCHEMA);
	return $node;
}

# The same, with build/mock-service and the choice of device left to it.
sub mock_node
{
	my ($name, $conf, @initdb_options) = @_;
	my $top = abs_path(dirname(__FILE__) . '/../../..');
	my $program = "$top/build/mock-service";

	die "$program is missing; run \"make test-programs\"\n" unless -x $program;
	return service_node($name,
		"gpusort.device = auto\ngpusort.debug_service_program = '$program'\n" . ($conf // ''), @initdb_options);
}

# Sets one of the knobs of test/service/mock*.c, or with no word removes it.
sub knob
{
	my ($node, $name, $word) = @_;
	my $file = $node->data_dir . "/mock.$name";

	return unlink $file unless defined $word;
	append_to_file("$file.new", $word);
	return rename "$file.new", $file;
}

# Changes gpusort's settings, and reloads.
sub configure
{
	my ($node, %settings) = @_;

	$node->append_conf('postgresql.conf', "gpusort.$_ = '$settings{$_}'") for keys %settings;
	$node->reload;
	await_sql($node, "SELECT current_setting('gpusort.$_') = '$settings{$_}'")
	  for keys %settings;
	return;
}

sub open_files
{
	my ($pid) = @_;
	return grep { defined } map { readlink } glob "/proc/$pid/fd/*";
}

# The inodes of the lanes that a process has mapped.
sub lanes_mapped
{
	my ($pid) = @_;
	return slurp_file("/proc/$pid/maps") =~ /(\d+)\s+\S*memfd:gpusort-lane/g;
}

sub proc_status
{
	my ($pid, $field) = @_;
	return (slurp_file("/proc/$pid/status") =~ /^$field:\s*(\S+)/m)[0];
}

# Waits for a service other than the given one to be up, with its GPUs.
sub service_pid
{
	my ($node, $old) = @_;
	my $pid;

	await(
		sub {
			$pid = $node->safe_psql('postgres',
				q{SELECT max(service_pid) FROM gpusort_devices HAVING every(state <> 'starting')}
			);
			return $pid && $pid != ($old // 0);
		}) or die "no new service came up\n";
	$idle_sockets{$pid} //= grep { /^socket:/ } open_files($pid);
	return $pid;
}

sub supervisor_pid
{
	my ($node) = @_;
	return proc_status(service_pid($node), 'PPid');
}

# SQL for a value that depends on every row of a query, and on their order.
sub digest
{
	my ($query) = @_;
	return "SELECT count(*) || ':' || sum(n * h) FROM "
	  . "(SELECT row_number() OVER () AS n, hash_record(s) AS h FROM ($query) s) hashes";
}

# Runs a query (SORT by default) after "setup", and compares it with stock's answer.
# Returns the error, or those of gpusort_stats' counts that it raised: "gpu", "cpu",
# "spilled", "no_memory" and so on.
sub outcome
{
	my ($node, $setup, $query) = @_;
	my $sql = digest($query // SORT);
	my $expected = $stock{$sql} //=
	  $node->safe_psql('postgres', "SET gpusort.enabled = off; $sql");
	my (undef, $output, $error) = $node->psql(
		'postgres',
		"SELECT FROM gpusort_stats_reset(); @{[ $setup // '' ]}; $sql;"
		  . 'SELECT to_json(s) FROM gpusort_stats s',
		extra_params => [qw(-v VERBOSITY=verbose)]);
	my ($answer, $stats) = split /\n/, $output;

	return $error if $error ne '';
	return "wrong answer: $answer" if $answer ne $expected;
	return join ' ',
	  map { s/_sorts|fallback_//r =~ s/spills/spilled/r }
	  $stats =~ /"(\w+_sorts|spills|fallback_\w+)":[1-9]/g;
}

# A session with cursor "c" over SORT, of which it has fetched one row.
sub open_cursor
{
	my ($node, $setup) = @_;
	return GpuSort::Session->new($node,
		($setup // '') . '; BEGIN; DECLARE c NO SCROLL CURSOR FOR ' . SORT . '; MOVE c');
}

# A session whose sort has taken most of its rows, and waits for release_load().
sub start_load
{
	my ($node, $setup) = @_;
	my $session = GpuSort::Session->new($node, $setup);

	$session->{keeper} = GpuSort::Session->new($node, "SELECT pg_advisory_lock($GATE)");
	$session->start(digest('SELECT * FROM t WHERE id <> 40000 OR gate() ORDER BY k'));
	await_sql($node,
		    'SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted) AND '
		  . "EXISTS (SELECT FROM gpusort_activity WHERE rows > 0 AND pid = @{[ $session->pid ]})");
	return $session;
}

# Lets that sort go on.  Returns "right", or what it printed instead.
sub release_load
{
	my ($node, $session) = @_;

	$session->{keeper}->quit;
	my $answer = $session->answer;
	return $answer unless $answer =~ /^\d+:/;
	return $answer eq $node->safe_psql('postgres', 'SET gpusort.enabled = off;' . digest(SORT))
	  ? 'right'
	  : "wrong answer: $answer";
}

sub temporary_files
{
	my (@directories) = @_;
	my @found;

	no warnings 'File::Find';    ## no critic (ProhibitNoWarnings)
	find(sub { push @found, $File::Find::name if /^pgsql_tmp\d|^runs\./ }, @directories);
	return @found;
}

sub leftovers
{
	my ($node, @sessions) = @_;
	my $pid = service_pid($node);
	my @found = temporary_files($node->data_dir . '/base');
	my $sockets = grep { /^socket:/ } open_files($pid);

	push @found, "$sockets sockets in the service" if $sockets > $idle_sockets{$pid};
	for my $process ($pid, map { $_->pid } @sessions)
	{
		push @found, map { "$process has $_ open" } grep { /pgsql_tmp|memfd:gpusort/ } open_files($process);
		push @found, map { "$process has lane $_ mapped" } lanes_mapped($process);
	}
	push @found, map { "backend $_ has a socket too many" }
	  grep { 1 < grep { /^socket:/ } open_files($_) } map { $_->pid } @sessions;
	return @found, split /\n/,
	  $node->safe_psql('postgres',
		'SELECT d FROM gpusort_devices d WHERE sorts > 0 OR used_bytes > 0; TABLE gpusort_activity');
}

# Passes if no file, descriptor or memory stays behind, in the service or in the
# given sessions, which it then ends; and if the cluster has not restarted.
sub clean_ok
{
	my ($node, $name, @sessions) = @_;
	my @found;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	await(sub { !(@found = leftovers($node, @sessions)) });
	push @found, 'a restart of the cluster'
	  if log_lines($node, qr/terminating any other active/) > ($node->{crashes_expected} // 0);
	push @found, 'a leak or a sanitizer\'s report in the log'
	  if log_lines($node, qr/WARNING: .*(leak|not closed)|Sanitizer|runtime error/);
	$_->quit for @sessions;
	return is(join("\n", @found), '', "$name: nothing is left behind");
}

1;
