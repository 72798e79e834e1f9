# meta.pl DIRECTORY: checks that an unpacked archive's META.json describes what is in it.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);
use Test::More;

sub contents
{
	open(my $file, '<', $_[0]) or die "could not open $_[0]: $!";
	local $/;
	return <$file>;
}

my ($directory) = @ARGV;
chdir $directory or die "could not enter $directory: $!";
my $meta = decode_json(contents('META.json'));

ok($meta->{$_}, "$_, which PGXN requires") for qw(abstract maintainer license meta-spec);
like($directory, qr{/\Q$meta->{name}-$meta->{version}\E$}, 'the name and the version');
is_deeply([ sort map { "$_.control" } keys %{ $meta->{provides} } ], [ sort glob '*.control' ], 'the extensions');

while (my ($name, $extension) = each %{ $meta->{provides} })
{
	my ($version) = contents("$name.control") =~ /^default_version = '(.*)'/m;

	like($extension->{version}, qr/^\Q$version\E\.\d+$/, "the version of $name");
	ok(-f, "the file $_") for grep { defined } @$extension{qw(file docfile)};
}

done_testing();
