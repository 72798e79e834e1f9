# In every kind of index, new rows reuse the space of dead ones, and scans stay correct.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../support";
use FlashWorkload;
use Test::More;

my $rows = 1200;
my $node = start_workload_node('main', $rows, '');

run($node, <<END);
CREATE TABLE fresh AS SELECT index, page_bytes, image_bytes FROM indexes, flash_info(index);
END

# Each row is updated twenty times, half of them between one VACUUM and the next.
run($node, join('', map { <<END } 1 .. 40));
UPDATE items SET seed = seed + $rows WHERE id % 2 = $_ % 2;
VACUUM (INDEX_CLEANUP ON) items;
END
run($node, 'SELECT flash_prewarm(index) FROM indexes');
is( run($node, "SELECT index, fresh.page_bytes, now.page_bytes, fresh.image_bytes, now.image_bytes
		FROM fresh, flash_info(index) AS now
		WHERE now.page_bytes >= 2 * fresh.page_bytes OR now.image_bytes >= 2 * fresh.image_bytes"),
	'', 'pages and images stay under twice their fresh size');
is_sound($node, 'after the updates');

run($node, 'REINDEX TABLE items');
cursors_outlast_reuse($node, $node);
is_sound($node, 'after the cursors');

done_testing();
