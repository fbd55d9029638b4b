# A psql session that a test can leave waiting, and that may be killed.
package GpuSort::Session;

use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;

my $END = 'end of answer';

# Connects, and runs "setup" if it is given.
sub new
{
	my ($class, $node, $setup) = @_;
	my $self = bless { input => '', output => '' }, $class;

	$self->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	$self->{psql} = IPC::Run::start(
		[
			$node->installed_command('psql'), qw(-XAtq -v VERBOSITY=verbose -f - -d),
			$node->connstr('postgres')
		],
		'<', \$self->{input}, '>', \$self->{output}, '2>&1',
		$self->{timer});
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	my $output = $self->query($setup // '');
	die "could not set up a session: $output\n" if $output =~ /ERROR/;
	return $self;
}

sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

# Sends SQL, and does not wait.
sub start
{
	my ($self, $sql) = @_;

	$self->{timer}->start;
	$self->{input} .= "$sql;\n\\echo $END\n";
	$self->{psql}->pump_nb while length $self->{input};
	return $self;
}

# Waits for all that the SQL printed, errors and their SQLSTATEs included.
sub answer
{
	my ($self) = @_;

	$self->{psql}->pump while $self->{output} !~ /$END\n/ && $self->{psql}->pumpable;
	my $answer = $self->{output} =~ s/\n?$END\n//r;
	$self->{output} = '';
	return $answer;
}

sub query
{
	my ($self, $sql) = @_;
	return $self->start($sql)->answer;
}

sub quit
{
	my ($self) = @_;

	$self->{input} .= "\\q\n" if $self->{psql}->pumpable;
	$self->{psql}->finish;
	return;
}

1;
