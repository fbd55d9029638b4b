# The service trusts no client, a client checks the service, and sorts stay apart.
use strict;
use warnings FATAL => 'all';

use GpuSort::Service qw(:all);
use GpuSort::Session;
use Cwd qw(getcwd);
use File::Copy qw(cp);
use PostgreSQL::Test::Utils;
use Socket;
use Test::More;

# From src/common/protocol.h.
my $MAGIC = 0x54525347;
my ($OPEN, $ATTACH) = (1, 2);
my ($JOIN, $ADD, $LEAVE, $FINISH, $READ, $GRANT) = (1 .. 6);
my @STATUSES = qw(ok needs_space busy version no_memory no_locale no_gpu out_of_memory
  abandoned bad_request);

my $node = mock_node('isolation', undef, '--allow-group-access');
my $program = PostgreSQL::Test::Utils::tempdir() . '/service';
my $original = $node->safe_psql('postgres', 'SHOW gpusort.debug_service_program');
cp($original, $program) or die "could not copy $original: $!\n";
configure($node, debug_service_program => $program);
$node->restart;
my $service = service_pid($node);
my $version = 0;

sub exchange
{
	my ($client, $message) = @_;
	my $reply = '';

	send($client->{socket}, $message, 0);
	recv($client->{socket}, $reply, 1000, 0);
	return $client->{status} = 'hung up' if $reply eq '';
	(undef, $version, $client->{id}, undef, my $status) = unpack 'L L Q L L', $reply;
	return $client->{status} = $STATUSES[$status];
}

# Connects to this node's service, from its folder since a socket's path must be short.
sub greet
{
	my (%hello) = @_;
	my $folder = getcwd();

	socket(my $socket, AF_UNIX, SOCK_SEQPACKET, 0) or die "socket: $!\n";
	chdir $node->data_dir or die "chdir: $!\n";
	connect($socket, pack_sockaddr_un('pg_stat_tmp/gpusort.socket')) or die "connect: $!\n";
	chdir $folder or die "chdir: $!\n";

	my $client = { socket => $socket, sequence => 0 };
	my $message = pack 'L L Q Q x20 L L x16 L a32 a512',
	  $MAGIC, $hello{version} // $version, $hello{purpose} // $OPEN, $hello{id} // 0,
	  0, $hello{feeders} // 2, $hello{nlocales} // 0, $hello{libc} // '', $hello{locale} // 'C';
	exchange($client, substr $message, 0, $hello{length} // length $message);
	return $client;
}

sub request
{
	my ($client, $type, %fields) = @_;
	return exchange($client,
		pack 'L4 Q2', $type, $fields{sequence} // ++$client->{sequence}, $fields{slot} // 0, 0,
		$fields{first} // 0, $fields{end} // 0);
}

sub joined
{
	my (%hello) = @_;
	my $client = greet(%hello);

	request($client, $JOIN) eq 'ok' or die "could not join: $client->{status}\n";
	return $client;
}

# Who may connect.
is((stat $node->data_dir . '/pg_stat_tmp/gpusort.socket')[2] & oct(77),
	0, 'only the server\'s user may open the socket');
is(join(' ', grep { m{/(base|global|pg_wal)/|gpusort\.lock} } open_files($service)),
	'', 'the service has inherited none of the server\'s files');
is(greet(version => 0)->{status}, 'version', 'another version is refused');
is(greet(version => 0, length => 8)->{status}, 'version', 'whatever the size of its hello');
is(greet()->{status}, 'ok', 'the right one is served');
knob($node, 'user', 'other');
is(greet()->{status}, 'hung up', 'another user gets no answer');
knob($node, 'user');

# What they may say.
is(greet(@$_)->{status}, 'bad_request', "a hello with a bad $_->[0] is refused")
  for [ length => 100 ], [ purpose => 9 ], [ feeders => 257 ], [ nlocales => 5 ],
  [ libc => 'x' x 32 ], [ locale => 'x' x 128, nlocales => 1 ];
is(greet(purpose => $ATTACH, id => 1)->{status}, 'abandoned', 'so is an unknown sort');
is(request(greet(), $ADD), 'bad_request', 'a page before the join');
is(request(joined(), @{ $_->[1] }), 'bad_request', $_->[0])
  for [ 'a slot outside the lane', [ $ADD, slot => 4 ] ],
  [ 'a slot that holds no page', [$ADD] ],
  [ 'a request out of sequence', [ $FINISH, sequence => 7 ] ],
  [ 'a read before the finish', [ $READ, end => 1 ] ],
  [ 'a finish with rows missing', [ $FINISH, end => 1 ] ],
  [ 'an unknown request', [99] ];
is(exchange(joined(), 'short'), 'bad_request', 'a request cut short');
{
	my $leader = joined();
	is(request($leader, $FINISH), 'ok', 'an empty sort finishes');
	is(request($leader, $READ, first => 1, end => 2), 'bad_request', 'a read past its end');
}
{
	my $leader = joined();
	is(request(joined(purpose => $ATTACH, id => $leader->{id}), $LEAVE), 'ok', 'a worker leaves');
	is(request($leader, $FINISH), 'ok', 'and the sort finishes');
	is(request(greet(purpose => $ATTACH, id => $leader->{id}), $JOIN), 'no_memory',
		'a later worker is turned away');

	$leader = joined();
	joined(purpose => $ATTACH, id => $leader->{id});
	is(request($leader, $FINISH), 'abandoned', 'one that vanishes fails the sort');
}
clean_ok($node, 'bad requests');

# Lanes.
{
	my $offender = joined();
	my ($lane) = lanes_mapped($service);
	my ($path) = grep { (readlink($_) // '') =~ /gpusort-lane/ } glob "/proc/$service/fd/*";

	ok(!truncate($path, 0) && $!{EPERM}, 'a lane cannot be shrunk under its mappings');
	is(request($offender, 99), 'bad_request', 'a client breaks the protocol');
	my @sessions = map { open_cursor($node) } 1 .. 2;
	my %lanes = map { $_ => 1 } $lane, map { lanes_mapped($_->pid) } @sessions;
	is(scalar keys %lanes, 3, 'no other sort gets its lane, or shares one');
	ok((grep { $_ == $lane } lanes_mapped($service)), 'until it has hung up');
	$_->quit for @sessions;
}
{
	my $deaf = greet();

	local $SIG{PIPE} = 'IGNORE';
	send($deaf->{socket}, pack('L4 Q2', $JOIN, $_), 0) for 1 .. 5000;
	is(outcome($node), 'gpu', 'a client that reads no replies holds up nobody');
}
clean_ok($node, 'lanes');
is(service_pid($node), $service, 'the service has outlived all that');

# What a backend checks.
for my $field (qw(sort sequence))
{
	knob($node, 'reply', $field);
	like(outcome($node), qr/a reply that was not asked for/, "a reply of another $field is an error");
}
knob($node, 'reply', 'version');
is(outcome($node), 'version', 'core sorts if the service has another version');
knob($node, 'reply');
knob($node, 'gpu0.gather', 'stale');
like(outcome($node), qr/a page that was not asked for/, 'a stale page is an error');
knob($node, 'gpu0.gather');
clean_ok($node, 'bad replies');

# Upgrades.
is(greet(nlocales => 1, libc => $_)->{status}, 'version', "libc $_ may not use locales")
  for '1.0', '99.0';
is(greet(libc => '1.0')->{status}, 'ok', 'but may sort without');
is(service_pid($node), $service, 'and the service stays');

my $supervisor = supervisor_pid($node);
my $session = open_cursor($node);
cp($original, "$program.new") and rename "$program.new", $program;
is(greet(version => 0)->{status}, 'version', 'a newer gpusort is refused');
is($session->query(q{SELECT drain('c'); COMMIT}), ROWS, 'the old service finishes its sort');
await_log($node, qr/\(PID $service\) has made way/, 1, 'and makes way');
service_pid($node, $service);
isnt(supervisor_pid($node), $supervisor, 'along with its supervisor');
clean_ok($node, 'an upgrade', $session);

done_testing();
