# Acceleration follows the extension, and a drop leaves nothing behind.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(new_node preload_setting sample_device test_device_name);
use Test::More;

my $device = test_device_name();
my $node = new_node('main');
$node->start;
my $has_login_triggers = $node->pg_version >= 17;
my @as_alice = (extra_params => [ '-U', 'alice' ]);

sub sql
{
	my ($sql, @options) = @_;
	return $node->safe_psql('shop', $sql, @options);
}

# A session in which the setting has not loaded the library.
sub sql_without_preload
{
	my @arguments = @_;
	local $ENV{PGOPTIONS} = '-c session_preload_libraries=';
	return sql(@arguments);
}

sub leftovers
{
	return preload_setting($node, 'shop') . sql('SELECT evtname FROM pg_event_trigger');
}

$node->safe_psql('postgres', 'CREATE ROLE alice LOGIN; CREATE DATABASE shop OWNER alice');
is(sample_device($node, 'shop'), 'core', 'core sorts at first');

is(sample_device($node, 'shop', before => 'BEGIN; CREATE EXTENSION gpusort; ROLLBACK'),
	'core', 'a rolled-back creation does not accelerate its connection');
is(leftovers(), '', 'and leaves nothing');

is(sample_device($node, 'shop', before => 'CREATE EXTENSION gpusort'),
	$device, 'the creating connection is accelerated');
is(sample_device($node, 'shop'), $device, 'and later ones');
is(sample_device($node, 'shop', @as_alice), $device, 'of ordinary roles too');
is(preload_setting($node, 'shop'), $has_login_triggers ? '' : 'gpusort',
	'the setting is used only where it must be');
is(sample_device($node, 'postgres', before => "LOAD 'gpusort'"),
	'core', 'another database is untouched');

my (undef, undef, $error) = $node->psql('shop', 'SELECT gpusort_activate()', @as_alice);
like($error, qr/permission denied for function/, 'activation is for superusers');

$node->safe_psql('postgres', 'CREATE DATABASE copy TEMPLATE shop');
is(sample_device($node, 'copy'), $has_login_triggers ? $device : 'core',
	'a copy of the database inherits a trigger, but no setting');
$node->safe_psql('copy', 'SELECT gpusort_activate(); SELECT gpusort_activate()');
is(sample_device($node, 'copy'), $device, 'one call activates the copy');
is(preload_setting($node, 'copy'), preload_setting($node, 'shop'), 'a second adds nothing');
$node->safe_psql('postgres', 'DROP DATABASE copy');
is(sample_device($node, 'shop'), $device, 'the copy is dropped while the service runs on');

sql('BEGIN; DROP EXTENSION gpusort; ROLLBACK');
is(sample_device($node, 'shop'), $device, 'a rolled-back drop changes nothing');

is(sample_device($node, 'shop', before => 'DROP EXTENSION gpusort'),
	'core', 'a drop ends acceleration at once');
is(leftovers(), '', 'and leaves nothing');

sql('BEGIN; CREATE EXTENSION gpusort; DROP EXTENSION gpusort; COMMIT');
is(leftovers(), '', 'nor does one in the creating transaction');

sql('CREATE EXTENSION gpusort');
sql_without_preload('DROP EXTENSION gpusort');
is(leftovers(), '', 'nor one by a connection that had not loaded the library');

sql('CREATE SCHEMA "Odd name" AUTHORIZATION alice; CREATE EXTENSION gpusort SCHEMA "Odd name"');
is(sample_device($node, 'shop', @as_alice), $device, 'any schema will do');
sql('CREATE SCHEMA moved AUTHORIZATION alice; ALTER EXTENSION gpusort SET SCHEMA moved');
is(sample_device($node, 'shop', @as_alice), $device, 'and it can be changed');
sql('DROP SCHEMA moved CASCADE', @as_alice);
is(leftovers(), '', "a drop by the schema's owner leaves nothing");

# Libraries that were being preloaded stay so, and their list comes back as it was.
for my $owner ('SYSTEM', 'ROLE ALL', 'DATABASE shop')
{
	sql("ALTER $owner SET session_preload_libraries = '\$libdir/auto_explain'");
	$node->restart;
	my $before = preload_setting($node, 'shop');

	sql_without_preload('CREATE EXTENSION gpusort');
	is(sample_device($node, 'shop'), $device, "ALTER $owner: gpusort is loaded");
	is(sql('SHOW auto_explain.log_analyze'), 'off', "ALTER $owner: so is the other library");
	sql('DROP EXTENSION gpusort');
	is(leftovers(), $before, "ALTER $owner: a drop restores the list");
	sql("ALTER $owner RESET session_preload_libraries");
}

sql(q{ALTER SYSTEM SET session_preload_libraries = 'not_installed_yet'});
sql('CREATE EXTENSION gpusort');
is(($node->psql('shop', 'SELECT 42'))[1], 42, 'a list that is not yet in force is not copied');
sql_without_preload('DROP EXTENSION gpusort; ALTER DATABASE shop RESET ALL');

sql(q{ALTER SYSTEM SET session_preload_libraries = 'auto_explain'});
$node->restart;
$node->append_conf('postgresql.conf', 'mistyped = on');
sql_without_preload('CREATE EXTENSION gpusort');
is(sql(q{SELECT current_setting('auto_explain.log_analyze', true)}),
	'off', 'one that is in force is, despite a mistake elsewhere in the files');
$node->adjust_conf('postgresql.conf', 'mistyped', undef);
sql('DROP EXTENSION gpusort; ALTER SYSTEM RESET session_preload_libraries');

for my $setting ('session_preload_libraries', 'shared_preload_libraries')
{
	sql("ALTER SYSTEM SET $setting = 'gpusort'");
	$node->restart;
	sql('CREATE EXTENSION gpusort');
	is(sample_device($node, 'shop'), $device, "$setting works");
	is(preload_setting($node, 'shop'), '', "$setting makes a setting needless");
	sql("DROP EXTENSION gpusort; ALTER SYSTEM RESET $setting");
}

done_testing();
