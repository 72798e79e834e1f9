# What the tests of an image's files share: a small indexed table, and whether its files are kept.
package FlashImages;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use File::Basename qw(basename);
use FlashNode;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Test::More;

our @EXPORT = qw(start_image_node clone_node in_database sql create_items other_rows remove_rows prewarm
  image_directory current_files file_versions copy_files blocks_read is_right keeps discards);

our $database = 'postgres';

# Calls a function, during which those of this module work in another database.
sub in_database
{
	(local $database, my $function) = @_;

	return $function->();
}

sub sql
{
	my ($node, $statements) = @_;

	return $node->safe_psql($database, $statements);
}

# Statements that make the table anew, with an index and its image.  The kind may be UNLOGGED.
sub create_items
{
	my ($rows, $kind) = @_;

	return "SET client_min_messages = warning; DROP TABLE IF EXISTS items;
		CREATE @{[ $kind // '' ]} TABLE items (id int, v real[]);
		@{[ add_rows('items', 1, $rows) ]}
		CREATE INDEX items_v ON items USING flash (v);";
}

# start_image_node(NAME, SETTINGS, arguments of init...): 3,000 items, and WAL that is quick to copy.
# Unless the settings allow workers, only the test's own statements make files.
sub start_image_node
{
	my ($name, $settings, %arguments) = @_;
	my $node = start_node($name, "shared_buffers = 16MB\nrestart_after_crash = on\nflash.max_workers = 0\n$settings",
		%arguments, extra => [ '--wal-segsize=1', @{ $arguments{extra} // [] } ]);

	sql($node, create_items(3000));
	return $node;
}

# A server, not yet started, with a copy of a stopped server's data directory or of a backup.
sub clone_node
{
	my ($name, $directory) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	system_or_bail('cp', '-a', $directory, $node->data_dir);
	$node->append_conf('postgresql.conf', 'port = ' . $node->port);
	return $node;
}

# Like add_rows(), but with other values, whose records take the same slots.
sub other_rows
{
	return add_rows('items', @_) =~ s/topic_vector\(id, id/topic_vector(-id, 7 + id/r;
}

# The index is vacuumed however few rows go.
sub remove_rows
{
	my ($condition) = @_;

	return "DELETE FROM items WHERE $condition; VACUUM (INDEX_CLEANUP ON) items;";
}

sub prewarm
{
	return "SELECT flash_prewarm('items_v');";
}

sub image_directory
{
	my ($node) = @_;

	return $node->data_dir . '/pg_flash/' . sql($node, <<~'END');
		SELECT format('%s%s.%s.%s.-1', CASE relpersistence WHEN 'u' THEN 'pgsql_tmp_' END,
			coalesce(nullif(reltablespace, 0), dattablespace), pg_database.oid, relfilenode)
		FROM pg_class, pg_database WHERE pg_class.oid = 'items_v'::regclass AND datname = current_database()
		END
}

# The paths of the segments and deletion bitmaps in an image's directory, or of one of those kinds.
sub current_files
{
	my ($directory, $kind) = @_;
	my @files = sort(glob("\"$directory/*.@{[ $kind // '{segment,deletions}' ]}\""));

	return @files;
}

# The names and inodes of those files.  A comparison with none would prove nothing.
sub file_versions
{
	my @files = current_files(@_) or die "$_[0] has no files";

	return [ map { basename($_) . ' ' . (stat)[1] } @files ];
}

# Copies the current files of an image, and returns the paths of those that the target did not have.
sub copy_files
{
	my ($source, $target) = @_;
	my @files = grep { !-e ("$target/" . basename($_)) } current_files($source) or die "$source has no other files";

	system_or_bail('mkdir', '-p', $target);
	system_or_bail('cp', @files, $target);
	return map { "$target/" . basename($_) } @files;
}

# The blocks of the index that a search reads, once its backend has mapped the image.
sub blocks_read
{
	my ($node) = @_;
	my $search = 'SELECT id FROM items ORDER BY v <-> random_vector(1, 16) LIMIT 50';
	my $fetched = "pg_stat_get_xact_blocks_fetched('items_v'::regclass)";
	my @counts = split(/\n/, sql($node, "BEGIN; SET enable_sort = off; CALL assert_scans('items_v', '$search');"
			. "SELECT count(*) FROM ($search) AS s; SELECT $fetched;" x 2));

	return $counts[3] - $counts[1];
}

# Passes if the plans use the index, and it gives what a sort gives: all rows, and the nearest.
sub is_right
{
	my ($node, $name) = @_;
	my $queries = 'SELECT topic_vector(i, 5 * i, 16) FROM generate_series(1, 5) AS i';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(sql($node, <<~END), "t\nt\nt", "$name: searches are right");
		SELECT recall('items_v', '<->', '$queries') >= 0.9;
		SET flash.recall = 1;
		SELECT is_exact('items_v', '<->', '$queries');
		SELECT is_complete('items_v', '<->', random_vector(0, 16)::text);
		SELECT * FROM flash_check('items_v');
		END
}

# Passes if searches are right, and use just the files that file_versions() listed.
sub keeps
{
	my ($node, $versions, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is_right($node, $name);
	is_deeply([ sql($node, "SELECT segments FROM flash_info('items_v')"), file_versions(image_directory($node)) ],
		[ scalar(grep {/\.segment /} @$versions), $versions ], "$name: the files are kept");
}

# Passes if searches are right, the files are gone, the log gives the reason, and a new image follows.
sub discards
{
	my ($node, $files, $reason, $name) = @_;
	my $names = join('|', map { quotemeta(basename($_)) } @$files);
	my %contents = map { ($_ => slurp_file($_)) } grep {-e} @$files;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is_right($node, $name);

	# A bitmap that is made again has the same name.
	is_deeply([ grep { -e && slurp_file($_) eq $contents{$_} } @$files ], [], "$name: the files are discarded");
	ok(slurp_file($node->logfile) =~ m{discarded file "\S*/(?:$names)".*\n.*DETAIL: .*$reason},
		"$name: the log says why");
	is(sql($node, prewarm() . "SELECT unfolded_rows < 200 FROM flash_info('items_v'); SELECT * FROM flash_check('items_v')") =~ s/^\d+\n//r,
		't', "$name: a sound image replaces them");
}

1;
