# Text sorts as in stock in each kind of collation, and in several encodings.
use strict;
use warnings FATAL => 'all';

use GpuSort::Test qw(new_node);
use GpuSort::Verify qw(load_sql);
use PostgreSQL::Test::Utils;
use Test::More;

# Few machines have these locales.  Czech sorts "ch" as one letter, after "h".
my $locales = PostgreSQL::Test::Utils::tempdir();
for my $locale (qw(cs_CZ.UTF-8 de_DE.ISO-8859-1 ja_JP.EUC-JP))
{
	my ($source, $charmap) = split /\./, $locale;

	run_log([ 'localedef', '-i', $source, '-f', $charmap, "$locales/$locale" ])
	  or plan skip_all => "localedef cannot make $locale";
}
local $ENV{LOCPATH} = $locales;

my $node = new_node(
	'collations',
	init => [ extra => [ '--locale=C', '--encoding=UTF8' ] ],
	conf => 'gpusort.min_rows = 0');
$node->start;
$node->safe_psql('postgres', 'CREATE EXTENSION gpusort');
my $has_icu = $node->safe_psql('postgres', "SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'");
my $version = $node->safe_psql('postgres', 'SHOW server_version_num');

# The alphabets have 16 characters each, written as the encoding's bytes.
my %alphabets = (
	UTF8 => 'chCH\xc4\x8d\xc3\xa9e\xcc\x81\xc3\x9f 1\x02\xe2\x80\x8d\xe6\x97\xa5\xf0\x9f\x99\x82-',
	LATIN1 => 'aA\xe4\xc4s\xdf\xff\xad 1\x02\xbd\xa0e\xe6-',
	EUC_JP => 'aA\xa4\xab\xa4\xac\xa5\xab\x8e\xb6\xb0\xa1\xc6\xfc\x8f\xb0\xa1\xa3\xc1\xa1\xbc 1\x02\x5c~',
	SQL_ASCII => 'chCH\xc4\x8d\xc3\xa9\xff\x80\xe6 1\x02\xf0-');

# Rows of random characters, of all ASCII ones, and of long mixed-case ASCII.
sub create_database
{
	my ($name, $encoding, $options) = @_;

	$node->safe_psql('postgres',
		"CREATE DATABASE $name TEMPLATE template0 ENCODING '$encoding' $options");
	$node->safe_psql($name, 'CREATE EXTENSION gpusort');
	load_sql($node, $name, 'verify.sql');
	$node->safe_psql(
		$name, qq{
		CREATE TABLE words (id serial, v text);
		INSERT INTO words (v) SELECT nullif(spell(i, E'$alphabets{$encoding}', i % 6), '1')
		FROM generate_series(1, 900) i;
		INSERT INTO words (v) SELECT 'c' || chr(1 + i % 127) || chr(1 + pick(i, 1, 127))
		FROM generate_series(1, 508) i;
		INSERT INTO words (v) SELECT repeat(spell(i % 3, 'cccccccCcccccccc', 20), i % 8) ||
			spell(i, 'cChHcChH 1029-cC', 3) || spell(i, E'$alphabets{$encoding}', i % 5 / 4)
		FROM generate_series(1, 400) i});
	return;
}

# In the backend, and then on a device.  A first key of another type keeps stock from
# abbreviating, which leaves the order to the comparator.
sub arrays_sort_like_stock
{
	my ($database, $v) = @_;
	my $sql = qq{
		SET gpusort.enabled = off;
		CREATE TEMP TABLE arrays AS
		SELECT array_agg($v ORDER BY id) whole,
			array_agg(id ORDER BY id / 9999, $v, id) ids,
			array_agg($v ORDER BY id / 9999, $v, id) sorted,
			array_agg($v ORDER BY id / 9999, $v, id) FILTER (WHERE id <= 1000) head,
			array_agg($v ORDER BY id / 9999, $v, id) FILTER (WHERE id > 1000) tail
		FROM words;
		SELECT 'ok' FROM arrays WHERE gpu_argsort(whole) = ids;
		SET gpusort.enabled = on;
		SELECT 'ok' FROM arrays WHERE gpu_argsort(whole) = ids
			AND gpu_merge(head, tail)::text COLLATE "C" = sorted::text};

	is($node->safe_psql($database, $sql), "ok\nok", "arrays of $v in $database");
	return;
}

sub sorts_like_stock
{
	my ($database, $collation) = @_;
	my $v = "v COLLATE \"$collation\"";

	is( $node->safe_psql(
			$database, qq{
			SELECT verify('SELECT id FROM words ORDER BY $v, id'),
				verify('SELECT id FROM words ORDER BY left($v, 1) DESC, id % 2, ($v)::bpchar DESC, id'),
				verify('SELECT id FROM words ORDER BY $v NULLS FIRST, id DESC OFFSET 500 LIMIT 300'),
				verify('SELECT count(*), min(id) FROM words GROUP BY $v ORDER BY $v')}),
		'ok|ok|ok|ok',
		"$collation in $database");
	arrays_sort_like_stock($database, $v);
	return;
}

sub icu_sorts_like_stock
{
	my ($database, $options) = @_;
	my $name = $options =~ s/\W+/_/gr;

  SKIP:
	{
		skip 'the server has no ICU', 2 unless $has_icu;
		$node->safe_psql($database, "CREATE COLLATION \"$name\" (PROVIDER = icu, $options)");
		sorts_like_stock($database, $name);
	}
	return;
}

create_database('utf8', 'UTF8', "LOCALE 'cs_CZ.UTF-8'");
create_database('latin1', 'LATIN1', "LOCALE 'de_DE.ISO-8859-1'");
create_database('euc_jp', 'EUC_JP', "LOCALE 'ja_JP.EUC-JP'");
create_database('sql_ascii', 'SQL_ASCII', "LOCALE 'cs_CZ.UTF-8'");

for my $database (qw(utf8 latin1 euc_jp sql_ascii))
{
	sorts_like_stock($database, 'default');
	sorts_like_stock($database, 'C');
	next if $database eq 'sql_ascii';
	icu_sorts_like_stock($database, "LOCALE = 'en-US'");
	icu_sorts_like_stock($database, "LOCALE = 'ja-u-ks-level1', DETERMINISTIC = false");
}

icu_sorts_like_stock('utf8', $_)
  for "LOCALE = 'und', DETERMINISTIC = false", "LOCALE = 'cs'", "LOCALE = 'fr-CA'",
  "LOCALE = 'und-u-kn'", "LOCALE = 'und-u-kf-upper-kr-hani'",
  "LOCALE = 'und-u-ks-identic'",
  ($version >= 160000 ? "LOCALE = 'und', RULES = '&h < c'" : ());

# Two libc locales in one sort, one of which orders by code point.
$node->safe_psql('utf8', "CREATE COLLATION code_points (LOCALE = 'C.UTF-8')");
sorts_like_stock('utf8', 'code_points');
is( $node->safe_psql(
		'utf8',
		q{SELECT verify('SELECT id FROM words ORDER BY left(v, 1) COLLATE code_points, v DESC, id')}),
	'ok',
	'two libc locales');

SKIP:
{
	skip 'the server has no ICU', 6 unless $has_icu;

	# Here some releases of ICU compare digits before letters, and make keys the other way.
	is( $node->safe_psql(
			'utf8', q{
			CREATE COLLATION digits_last (PROVIDER = icu, LOCALE = 'und-u-kf-upper-kr-latn-digit');
			SELECT verify($$SELECT id FROM words ORDER BY id % 2, left(md5(v), 3) COLLATE digits_last, id$$,
				'GpuSort|GpuSort[')}),
		'ok',
		'comparisons win where sort keys contradict them');
	arrays_sort_like_stock('utf8', 'left(md5(v), 3) COLLATE digits_last');

	# ICU must read all of these strings, and one batch of them takes it most of a second.
	# They compress so well that fetching them meets none of core's checks for a cancel.
	my (undef, $fetched, $error) = $node->psql(
		'utf8', q{
		CREATE TABLE ignorable AS SELECT repeat(chr(1), 3000000) v FROM generate_series(1, 16);
		SELECT indexrelid FROM pg_index JOIN pg_class ON indrelid = reltoastrelid
		WHERE relname = 'ignorable' \gset
		BEGIN;
		SELECT pg_stat_get_xact_numscans(:indexrelid) AS before \gset
		SAVEPOINT unhurried;
		SET LOCAL statement_timeout = '100ms';
		SELECT FROM ignorable ORDER BY v COLLATE "und-x-icu";
		ROLLBACK TO unhurried;
		SELECT pg_stat_get_xact_numscans(:indexrelid) - :before},
		on_error_stop => 0);
	like($error, qr/statement timeout/, 'a sort of large strings is cancelled');
	cmp_ok($fetched, '<', 16, 'before it has fetched them all');

	create_database('icu', 'UTF8', "LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'de'");
	sorts_like_stock('icu', 'default');
}

SKIP:
{
	skip 'citext is not installed', 1
	  unless $node->safe_psql('utf8', "SELECT 1 FROM pg_available_extensions WHERE name = 'citext'");
	is( $node->safe_psql(
			'utf8', q{
			CREATE EXTENSION citext;
			SELECT verify('SELECT id FROM words ORDER BY id % 3, v::citext DESC, id'),
				verify('SELECT id FROM words ORDER BY v::citext, id', '(Sort')}),
		'ok|ok',
		'citext is not taken for text');
}

if ($version >= 170000)
{
	create_database('builtin', 'UTF8',
		"LOCALE 'cs_CZ.UTF-8' LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'");
	sorts_like_stock('builtin', 'default');
}

done_testing();
