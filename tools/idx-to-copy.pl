# usage: perl idx-to-copy.pl COUNT LABELS IMAGES
# Writes the first images of an IDX data set as binary COPY rows (id int, label int, pixels real[]).
use strict;
use warnings;
use autodie;

use constant FLOAT4_OID => 700;

my ($count, $labels_path, $images_path) = @ARGV;

sub take
{
	my ($file, $length) = @_;
	read($file, my $bytes, $length) == $length or die "the data set ends early\n";
	return $bytes;
}

open my $labels, '<:raw', $labels_path;
open my $images, '<:raw', $images_path;
take($labels, 8);
my ($height, $width) = unpack 'x8 N N', take($images, 16);

my $pixels = $height * $width;
my $array_header = pack 'N5', 1, 0, FLOAT4_OID, $pixels, 1;
my @element = map { pack 'N f>', 4, $_ } 0 .. 255;

binmode STDOUT;
print "PGCOPY\n\377\r\n\0", pack('N N', 0, 0);
for my $id (1 .. $count)
{
	my $array = join '', $array_header, @element[ unpack 'C*', take($images, $pixels) ];
	print pack('n N4 N/a*', 3, 4, $id, 4, ord take($labels, 1), $array);
}
print pack('n', 0xFFFF);
