# Indexes and sparse vectors that a release has stored open whole.
#
# test/stored/N has index files of format version N, as flash wrote them.  If this test fails, fix the
# code: neither those files nor the bytes below may change.
use strict;
use warnings FATAL => 'all';

use File::Basename qw(basename);
use File::Path qw(make_path);
use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use FlashStored;
use IO::Compress::Gzip qw(gzip $GzipError);
use IO::Uncompress::Gunzip qw(gunzip $GunzipError);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $STORED = "$FindBin::RealBin/../stored";
my $BLOCK_SIZE = 8192;

# A page starts with its LSN and its checksum, which belong to the cluster that wrote it.
my $LSN_AND_CHECKSUM_SIZE = 10;

plan skip_all => 'the stored bytes are little-endian' if pack('L', 1) ne pack('V', 1);

my $node = start_node('main', "flash.recall = 1\nclient_encoding = UTF8",
	extra => [qw(--data-checksums --locale=C --encoding=UTF8)]);

sub run
{
	return $node->safe_psql('postgres', "SET client_min_messages = warning; @_");
}

plan skip_all => "the stored indexes have blocks of $BLOCK_SIZE bytes, aligned to 8"
  if run('SELECT database_block_size, max_data_alignment FROM pg_control_init()') ne "$BLOCK_SIZE|8";

my $has_pgvector = run("SELECT name FROM pg_available_extensions WHERE name = 'vector'");
my @tables = grep { $has_pgvector || !$_->{pgvector} } @TABLES;

SKIP:
{
	skip "the indexes of pgvector's types: pgvector is not installed", 1 unless $has_pgvector;
	run('CREATE EXTENSION flash_pgvector CASCADE');
}

# The files of some tables' indexes, by the tables' names.
sub index_files
{
	my @names = map { $_->{name} } @_;
	my @paths = split(/\n/, run(map { "SELECT pg_relation_filepath('${_}_v');" } @names));

	return map { ($names[$_] => $node->data_dir . "/$paths[$_]") } keys @names;
}

# Leaves this build's files beside the logs, and requires that each is kept in its format.
sub write_indexes
{
	run((map { history($_, create_index($_, $_->{options})) } @tables), 'CHECKPOINT');

	my %files = index_files(@tables);
	my @names = sort keys %files;
	my @versions = split(/\n/, run(map {"SELECT format_version FROM flash_info('${_}_v');"} @names));

	while (my ($n, $name) = each @names)
	{
		my $directory = "$PostgreSQL::Test::Utils::log_path/stored/$versions[$n]";

		make_path($directory);
		gzip($files{$name} => "$directory/$name.gz", Minimal => 1, Level => 9) or die $GzipError;
		ok(-e "$STORED/$versions[$n]/$name.gz", "$name is kept in this build's format");
	}
}

sub copy_index
{
	my ($source, $target) = @_;

	gunzip($source => \my $pages) or die "could not read $source: $GunzipError";
	substr($pages, $_ * $BLOCK_SIZE, $LSN_AND_CHECKSUM_SIZE) = "\0" x $LSN_AND_CHECKSUM_SIZE
	  for 0 .. length($pages) / $BLOCK_SIZE - 1;

	open(my $file, '>:raw', $target) or die "could not open $target: $!";
	print($file $pages) and close($file) or die "could not write $target: $!";
}

# The new indexes have no options, so any that they show later are those of the files.
sub restore_indexes
{
	my ($version, @stored) = @_;

	run(map { history($_, '') . create_index($_) } @stored);

	my %files = index_files(@stored);

	$node->stop;
	system_or_bail('pg_checksums', '--disable', '--no-sync', $node->data_dir);
	copy_index("$STORED/$version/$_.gz", $files{$_}) for keys %files;
	system_or_bail('pg_checksums', '--enable', '--no-sync', $node->data_dir);
	$node->start;
}

sub opens_whole
{
	my ($version, $table) = @_;
	my $name = "version $version, $table->{name}";
	my $info = "flash_info('$table->{name}_v')";
	my $expected = $table->{ $version == 1 ? 'info' : "info_$version" };

	is( run("SELECT format_version, dimensions, buckets, tables, hashes_per_table, bucket_bits,
				reservoir_size, insert_probes, reservoir_fraction, seed, rows,
				null_rows = (SELECT count(*) FROM $table->{name} WHERE v IS NULL) AND null_rows > 0
			FROM $info"),
		"$version|$expected|40|t", "$name: flash_info");
	is(run("SELECT pg_relation_size('$table->{name}')"), $BLOCK_SIZE, "$name: the table is one page");
	is_whole($node, $table, $name);

	# All but the wide index grow until they have an image, of old records and new ones.
	my $grows = $table->{name} ne 'wide';

	run("DELETE FROM $table->{name} WHERE id % 7 = 0; VACUUM $table->{name};",
		insert_rows($table, 54, $grows ? 2000 : 60));
	is(run("SELECT flash_prewarm('$table->{name}_v') > 0"), 't', "$name: has an image") if $grows;
	is_whole($node, $table, "$name, after VACUUM and INSERT");
	return unless $version == 1 && $table->{info_2};

	is( run("SELECT format_version, buckets FROM $info; REINDEX INDEX $table->{name}_v;
			SELECT format_version, buckets FROM $info"),
		"1|lsh\n2|inverted", "$name: has LSH tables until REINDEX gives it lists");
}

write_indexes();
for my $version (map { basename($_) } glob("\"$STORED/*\""))
{
	my @stored = grep { -e "$STORED/$version/$_->{name}.gz" } @tables;

	restore_indexes($version, @stored);
	opens_whole($version, $_) for @stored;
}

# A flash_sparse of version 1, after its length.  byteasend copies any value of variable length.
my $text = '{1:3,10:-4,70000:12}/100000';
my $bytes = join('',
	'01000000', 'a0860100', '03000000',    # the version, the dimensions and the count
	'0000000000206540',                    # the sum of the squares, 169
	'00000000', '09000000', '6f110100',    # the indices, from 0
	'00004040', '000080c0', '00004041');

run("CREATE FUNCTION sparse_of(bytea) RETURNS flash_sparse STRICT LANGUAGE internal AS 'byteasend';
	CREATE FUNCTION bytes_of(flash_sparse) RETURNS bytea STRICT LANGUAGE internal AS 'byteasend';
	CREATE TABLE kept AS SELECT sparse_of('\\x$bytes') AS v");

is(run('SELECT v FROM kept'), $text, 'a stored sparse vector has its text');
is(run("SELECT abs((v <=> '{1:1}/100000') - (1 - 3 / 13.0)) < 1e-12 FROM kept"), 't', 'and its norm');
is( run('SELECT flash_sparse_send(v) FROM kept'),
	'\x000186a000000003000000010000000a0001117040400000c080000041400000',
	'and its binary form');
is(run("SELECT bytes_of('$text')"), "\\x$bytes", 'this build stores the same bytes');
is( run("SELECT error_of(\$\$SELECT sparse_of(set_byte('\\x$bytes', 0, 99))::text\$\$)"),
	'0A000 sparse vector has format version 99, but this library reads version 1',
	'an unknown version is refused');
is( run("SELECT error_of(\$\$SELECT sparse_of(set_byte('\\x$bytes', 8, 99))::text\$\$)"),
	'XX001 sparse vector of 48 bytes claims to have 99 elements', 'and so is a wrong count');

done_testing();
