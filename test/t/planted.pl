# Functions, operators and types that a database's owner has planted are never used for a superuser.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashNode;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('main', '');

sub values_of
{
	return split(/\n/, $node->safe_psql('postgres', @_));
}

my ($sharedir) = values_of("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'");
my ($has_pgvector) = values_of("SELECT name FROM pg_available_extensions WHERE name = 'vector'");
my %scripts = map { (s{.*/}{}r => slurp_file($_) =~ s/--.*//gr) } glob("\"$sharedir/extension/flash*--*.sql\"");
my %is_word = map { (lc($_) => 1) } map { /\w+/g } values %scripts;
my %is_builtin = map { ($_ => 1) }
  values_of("SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace");

# No decoy fits every call that could be written, so the scripts are read as well.
for my $name (sort keys %scripts)
{
	my $code = $scripts{$name} =~ s/'[^']*'/''/gr =~ s/FUNCTION \d+ \w+//gr;

	# Nothing planted is on this search path, which holds until the block sets another.
	$code =~ s/SET LOCAL search_path = pg_catalog, pg_temp;.*?(?=pg_catalog\.set_config\()//gs;

	my $blocks = join('', $code =~ /^DO \$\$(.*?)\$\$/msg) =~ s/\$sql\$.*?\$sql\$//gsr;

	$blocks =~ s/OPERATOR\(pg_catalog\.\W+?\)|(MESSAGE|DETAIL|HINT) =|:=//g;
	is(join(' ', grep { $is_builtin{ lc($_) } } $code =~ /(?<![.\w])(\w+)\(/g), '', "$name qualifies its calls");
	is(join(' ', $blocks =~ /[-+\/<>=~!@#%^&|]+/g), '', "$name qualifies its operators");
}

# An index's functions could change what a later statement refers to.
like($scripts{'flash--1.0--1.1.sql'}, qr/EXECUTE item\.rebuild(?:(?!\$\$).)*\$\$;\s*\z/s, 'indexes are rebuilt last');

# A decoy fails when it is called.  It is chosen if it fits the arguments better than the real thing.
sub function
{
	my ($name, $arguments, $result) = @_;

	return "CREATE FUNCTION $name($arguments) RETURNS $result LANGUAGE plpgsql
		AS \$\$ BEGIN RAISE 'planted $name($arguments) ran as %', current_user; END \$\$;\n";
}

sub operators
{
	my ($schema, $left, $right, $result, @names) = @_;

	return function("$schema.decoy", "$left, $right", $result),
	  map { "CREATE OPERATOR $schema.$_ (LEFTARG = $left, RIGHTARG = $right, FUNCTION = $schema.decoy);\n" } @names;
}

sub builtin_functions
{
	my ($schema) = @_;

	return map {
		my $name = $_;
		map { function("$schema.\"$name\"", $_, 'text') } 'text', 'text[]', 'text, text',
		  'text, regnamespace, text, integer'
	} grep { $is_word{$_} } sort keys %is_builtin;
}

sub builtin_operators
{
	my ($schema) = @_;

	return map { operators($schema, @$_, 'boolean', qw(= <> < > ~ ||)) } [qw(text text)], [qw(name name)],
	  [qw(name text)], [qw(oid oid)];
}

sub types
{
	my ($schema) = @_;

	return function("$schema.refuse", '', 'boolean'),
	  map { "CREATE DOMAIN $schema.\"$_\" AS pg_catalog.text CHECK ($schema.refuse());\n" }
	  qw(vector halfvec sparsevec), grep { $is_word{$_} }
	  values_of("SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace");
}

# These make a name ambiguous where a script gives it without its argument types.
sub overloads
{
	my ($schema) = @_;

	return map { function("$schema.$_", 'point', 'text') }
	  uniq sort map { /CREATE FUNCTION (\w+)\(/g } values %scripts;
}

# Passes if the statements give that output, and neither an error nor a warning.
sub gives
{
	my ($database, $statements, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $output, $errors) = $node->psql($database, "SET search_path = ''; $statements");

	return is($errors . $output, $expected, $name);
}

sub plant
{
	my ($database, @statements) = @_;

	$node->safe_psql($database, "SET ROLE planter; SET search_path = ''; BEGIN; @statements COMMIT;");
}

my $uses_of_decoys = "SELECT pg_describe_object(used.refclassid, used.refobjid, 0)
	FROM pg_depend AS member JOIN pg_depend AS used USING (classid, objid)
		JOIN pg_shdepend AS owned ON (owned.classid, owned.objid) = (used.refclassid, used.refobjid)
	WHERE member.deptype = 'e' AND owned.refobjid = 'planter'::regrole AND owned.classid <> 'pg_namespace'::regclass";

# flash_pgvector's scripts also have the schemas of flash and of pgvector on their path.
$node->safe_psql('postgres', 'CREATE ROLE planter');
my %decoys = (
	functions => \&builtin_functions, operators => \&builtin_operators, types => \&types, overloads => \&overloads);
for my $kind (sort keys %decoys)
{
	$node->safe_psql('postgres', "CREATE DATABASE $kind OWNER planter");
	$node->safe_psql($kind, 'CREATE SCHEMA pgvector; CREATE EXTENSION vector SCHEMA pgvector') if $has_pgvector;
	plant($kind, 'CREATE SCHEMA classes;', map { $decoys{$kind}->($_) } qw(public classes));

	gives($kind, "CREATE EXTENSION flash SCHEMA public VERSION '1.0'", '', "planted $kind: flash is created");
	gives($kind, 'SET client_min_messages = warning; ALTER EXTENSION flash UPDATE', '', "planted $kind: and updated");
  SKIP:
	{
		skip 'pgvector is not installed', 1 unless $has_pgvector;
		gives($kind, "CREATE EXTENSION flash_pgvector SCHEMA classes VERSION '1.0';
			SET client_min_messages = warning; ALTER EXTENSION flash_pgvector UPDATE",
			'', "planted $kind: flash_pgvector is created and updated");
	}
	gives($kind, $uses_of_decoys, '', "planted $kind: the extensions depend on none");
}

# The SQL that functions write.  For a column of a domain, an operator on that domain fits best, and
# it may be in the very schema that the real one is named with.
$node->safe_psql('postgres', 'CREATE DATABASE searches OWNER planter');
$node->safe_psql('searches', <<~'END');
	CREATE EXTENSION flash SCHEMA public;
	SET search_path = public;
	CREATE DOMAIN embedding AS real[];
	CREATE TABLE items (id int PRIMARY KEY, v embedding);
	INSERT INTO items SELECT i, ARRAY[i, 1] FROM generate_series(1, 2500) AS i;
	CREATE INDEX items_v ON items USING flash (v) WITH (recall = 1);
	ANALYZE items;
	END
plant('searches', builtin_functions('public'), builtin_operators('public'), types('public'),
	operators('public', 'public.embedding', 'real[]', 'float8', '<->', '<=>', '<#>'),
	operators('public', 'float8', 'integer', 'float8', '+'), function('public.hashtid', 'tid', 'integer'),
	function('public.flash_within', 'public.embedding, real[], float8, text', 'boolean'));

my %calls = (
	q{id FROM public.flash_search('public.items_v', '{7,1}', 1, metric => 'l2')} => 7,
	q{id FROM public.flash_search('public.items_v', '{7,1}', 5, metric => 'l2', max_distance => 0.5)} => 7,
	q{id FROM public.flash_search_batch('public.items_v', 'SELECT 1, ARRAY[7, 1]', 1, metric => 'l2')} => 7,
	q{target FROM public.flash_knn_graph('public.items_v', 1, metric => 'l2', sources => 'id = 1')} => 2,
	q{count(*) FROM public.flash_pairs('public.items_v', 1, metric => 'l2', filter => 'id <= 10')} => 9,
	q{count(*) FROM public.flash_duplicates('public.items_v', 1, metric => 'l2', filter => 'id <= 10')} => 10,
	q{count(*) > 0 FROM public.flash_explain('public.items_v', '{7,1}')} => 't',
	q{recall FROM public.flash_recall('public.items_v', 3, 'l2', samples => 2)} => 1);

for my $path ("''", 'public')
{
	gives('searches', "SET search_path = $path; SELECT $_", $calls{$_}, "search_path $path: $_") for sort keys %calls;
}

done_testing();
