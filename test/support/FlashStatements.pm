# Generates random statements on the tables of differential.sql, each with what must hold of its rows.
#
# A case has a script for the schema with flash indexes, a script for the schema without them, and a
# function that is given the lines of both and returns what is wrong, or nothing.  In a statement,
# {VALUE} is a constant that may be sent as a parameter instead.
package FlashStatements;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use List::Util qw(first max min uniq);

our @EXPORT = qw(statement_kinds random_case);

# The radii hold from none to a few hundred of the rows.
my @metrics = (
	{ name => 'cosine', column => 'v', operator => '<=>', radii => [ 0.2, 0.55 ] },
	{ name => 'l2', column => 'v', operator => '<->', radii => [ 1.5, 2.4 ] },
	{ name => 'ip', column => 'v', operator => '<#>', radii => [ -4.2, -2.3 ] },
	{ name => 'jaccard', column => 's', operator => '<%>', radii => [ 0.3, 0.8 ] });

sub pick { return $_[ rand @_ ]; }
sub chance { return rand() < $_[0]; }
sub number { return int rand $_[0]; }

sub random_query
{
	my ($metric) = @_;
	my $is_set = $metric->{column} eq 's';
	my $type = $is_set ? 'int[]' : 'real[]';

	return "{NULL::$type}" if chance(0.03);
	return "(SELECT $metric->{column} FROM items WHERE id = {@{[ number(4500) ]}::int})" if chance(0.15);
	return "{topic_set(@{[ number(9000) ]}, @{[ number(30) ]}, 12)::$type}" if $is_set;
	return "{random_vector(@{[ number(9000) ]}, 16, @{[ chance(0.03) ? 0 : 1 ]})::$type}";
}

sub random_radius
{
	my ($least, $most) = @{ $_[0]{radii} };

	return sprintf('{(%.3f)::float8}', $least + rand($most - $least));
}

sub within
{
	my ($metric, $query) = @_;
	my @values = ("t.$metric->{column}", $query);

	@values = reverse @values if chance(0.2);
	return "flash_within($values[0], $values[1], @{[ random_radius($metric) ]}, '$metric->{name}')";
}

# A decreasing function of a distance.  The last two give many rows one value.
sub random_similarity
{
	my $form = pick('1 - %s', '{1::int} - %s', '%s * -1', '(2 - %s) / 2', '1 / (9 + %s)', '(1 - %s)::real',
		'round((1 - %s)::numeric, 2)');

	return sub { '(' . sprintf($form, $_[0]) . ')' };
}

sub threshold
{
	my ($metric, $distance) = @_;
	my $radius = random_radius($metric);
	my $similarity = random_similarity();

	return pick("$distance < $radius", "$distance <= $radius", "$radius > $distance",
		map { $similarity->($distance) . " $_ " . $similarity->($radius) } qw(> >=));
}

# Most of these pass so few rows that a search lists them, from another index or from the table.
sub narrow_filter
{
	my $doc = "{@{[ number(150) ]}::int}";
	my $tag = "{ARRAY[@{[ number(30) ]}]::int[]}";
	my $owned = "FROM docs WHERE owner @{[ pick('=', '=', '<') ]} {@{[ number(42) ]}::int}";

	return pick(
		"t.doc = $doc", "t.doc + 0 = (SELECT $doc)", "t.doc IN ($doc, 3, 4)", 't.doc IS NULL',
		"t.tags && $tag", "(t.tags @> $tag OR t.doc = $doc)", "t.id::text LIKE '%@{[ number(100) ]}'",
		"t.doc IN (SELECT id $owned)", "t.price IN (SELECT id $owned)", "t.doc NOT IN (SELECT id $owned)",
		map { "$_ (SELECT $owned AND docs.id = t.doc)" } 'EXISTS', 'NOT EXISTS');
}

sub random_filter
{
	return narrow_filter() if chance(0.45);
	return pick(
		"t.tenant = {@{[ number(6) ]}::int}", "{@{[ number(9) ]}::bigint} < t.tenant",
		"t.tenant IN (1, @{[ number(10) ]})", "t.tenant = ANY ({ARRAY[2, 3, NULL]::int[]})",
		't.flag', 'NOT t.flag', 't.flag IS NULL', 't.flag IS NOT TRUE',
		"t.lang = {'l@{[ number(4) ]}'::text}", "t.price < {@{[ 20 + number(80) ]}::int}",
		"t.id > {@{[ number(4000) ]}::int}", 't.v IS NOT NULL', '(t.tenant = 1 OR t.price > 50)');
}

# Joins a table "g" that has the column "number".  An inner join leaves out some or most of the rows.
sub random_join
{
	my $owned = "(SELECT id, id AS number FROM docs WHERE owner = {@{[ number(42) ]}::int}) AS g";

	return pick('JOIN', 'JOIN', 'LEFT JOIN') . ' '
	  . pick('groups AS g USING (tenant)', map { "$owned ON g.id = t.$_" } qw(doc price));
}

# The parts of a search of the table "t".  Its threshold is a condition that limits its distance.
sub random_search
{
	my $metric = pick(@metrics);
	my $query = random_query($metric);
	my @values = ("t.$metric->{column}", $query);
	my $distance = '(' . join(" $metric->{operator} ", chance(0.2) ? reverse @values : @values) . ')';
	my $table = pick(qw(items items parts));

	return {
		metric => $metric,
		table => $table,
		from => (chance(0.1) ? 'halves' : $table) . ' AS t',
		d => $distance,
		where => join(' AND ', 'true', map { random_filter() } 1 .. pick(0, 0, 1, 1, 2)),
		within => within($metric, $query),
		threshold => chance(0.2) ? within($metric, $query) : threshold($metric, $distance),
		k => pick(1, 10, 10, 50, 300, 2000)
	};
}

sub inlined { return $_[0] =~ s/[{}]//gr; }

# Runs a statement as it is, or with a generic plan.
sub executed
{
	my ($statement) = @_;
	my @values = uniq($statement =~ /\{(.*?)\}/g);
	my %numbers = map { $values[$_] => $_ + 1 } keys @values;

	return inlined($statement) . ';' if !@values || chance(0.6);
	return sprintf('SET LOCAL plan_cache_mode = force_generic_plan; PREPARE s (%s) AS %s; EXECUTE s (%s); DEALLOCATE s;',
		join(', ', map { /.*::(.*)/ } @values), $statement =~ s/\{(.*?)\}/\$$numbers{$1}/gr, join(', ', @values));
}

sub first_difference
{
	my ($given, $expected) = @_;
	my $line = first { ($given->[$_] // 'nothing') ne ($expected->[$_] // 'nothing') } 0 .. max($#$given, $#$expected);

	return if !defined $line;
	return sprintf('row %d is %s, not %s', $line + 1, map { $_->[$line] // 'nothing' } $given, $expected);
}

# The statement must give the same rows in the same order.
sub same
{
	my ($statement) = @_;

	return { indexed => executed($statement), plain => inlined($statement) . ';', check => \&first_difference };
}

sub same_script
{
	return { indexed => inlined($_[0]), plain => inlined($_[0]), check => \&first_difference };
}

# The same rows in any order.
sub same_set
{
	return { %{ same(@_) }, check => sub { first_difference(map { [ sort @$_ ] } @_) } };
}

# Rows begin with their distance.  Those of a page are in the order of all rows, and each is there once.
sub page_fault
{
	my ($page, $all, $has_tie_key) = @_;
	my (%place, %first_at, %seen);
	my $previous = 0;

	while (my ($number, $row) = each @$all)
	{
		$place{$row} = $has_tie_key ? $number : ($first_at{ $row =~ s/\|.*//r } //= $number);
	}
	for my $row (@$page)
	{
		return "$row is not among the rows that match" if !exists $place{$row};
		return "$row comes twice" if $seen{$row}++;
		return "$row is out of order" if $place{$row} < $previous;
		$previous = $place{$row};
	}
	return;
}

# An approximate search may take any of the rows.  It fills its LIMIT unless a threshold ends it.
sub some_of
{
	my ($rows, $k, $may_fall_short, $direction) = @_;
	my $tie_key = pick('', '', ', 2 DESC, 3');
	my $offset = pick(0, 0, 0, 7, 400);
	my $ordered = "$rows ORDER BY 1 " . ($direction // '') . $tie_key;

	return {
		indexed => executed("$ordered LIMIT {${k}::int}" . ($offset ? " OFFSET {${offset}::int}" : '')),
		plain => inlined($ordered) . ';',
		check => sub {
			my ($given, $all) = @_;
			my $wanted = max(0, min($k, @$all - $offset));

			return scalar(@$given) . " rows came, not $wanted"
			  if @$given > $wanted || (@$given < $wanted && !$may_fall_short);
			return page_fault($given, $all, $tie_key);
		}
	};
}

# The statement compares approximate searches with each other, and must find no row.
sub no_rows
{
	return { indexed => executed($_[0]), plain => '', check => \&first_difference };
}

sub pages
{
	my ($s) = @_;
	my $size = pick(300, 700, 1500);
	my $tie_key = pick('', ', 2');
	my $ordered = "SELECT $s->{d}, t.id FROM $s->{from} WHERE $s->{where} ORDER BY 1$tie_key";
	my $statements = join('', map { inlined("$ordered LIMIT $size OFFSET @{[ $_ * $size ]};") } 0 .. 4500 / $size);

	return {
		indexed => $statements,
		plain => inlined($ordered) . ';',
		check => sub {
			my ($given, $all) = @_;

			# PostgreSQL's own sort, which a plan may use, gives tied rows in another order for each page.
			my $fault = first_difference(map { [ sort map { $tie_key ? $_ : s/\|.*//r } @$_ ] } $given, $all);

			$fault //= page_fault([ splice(@$given, 0, $size) ], $all, $tie_key) while @$given && !$fault;
			return $fault;
		}
	};
}

# Each group has its true distance or similarity, so these must give the same rows.
sub nearest_groups
{
	my ($s) = @_;
	my $group = pick('t.id / 3', 't.id % 1500', 'nullif(t.price, 7)', 't.id % 300, t.flag');
	my $rows = "FROM $s->{from} @{[ pick('', random_join()) ]} WHERE $s->{where}";
	my $radius = random_radius($s->{metric});
	my ($value, $aggregate, $direction, $limit) =
	  chance(0.5)
	  ? ($s->{d}, "min($s->{d})", '', $radius)
	  : ("1 - $s->{d}", pick("max(1 - $s->{d})", "1 - min($s->{d})"), pick('DESC', 'DESC NULLS LAST'), "1 - $radius");
	my $bound = pick('IS NOT NULL', map { "$_ $limit" } qw(< <= > >=));
	my $groups = "SELECT $aggregate AS d, ROW($group) AS g $rows GROUP BY $group";
	my $best = "SELECT DISTINCT ON ($group) $value AS d, t.id $rows ORDER BY $group, d $direction, t.id";
	my $statement = pick($groups, "$groups HAVING $aggregate $bound",
		map { "SELECT * FROM ($_) AS s " . pick('', "WHERE d $bound") } $groups, $best);

	return in_any_memory(same("$statement ORDER BY 1 $direction, 2 LIMIT {$s->{k}::int} OFFSET @{[ pick(0, 0, 7, 1490) ]}"));
}

# With little memory, the groups that a statement has returned may not fit.
sub in_any_memory
{
	my ($case) = @_;

	return chance(0.5) ? $case : { %$case, indexed => "SET LOCAL work_mem = 64; $case->{indexed}" };
}

sub near_probe
{
	my ($s) = @_;
	my ($column, $operator) = @{ $s->{metric} }{qw(column operator)};

	return chance(0.4) ? within($s->{metric}, "p.$column") : threshold($s->{metric}, "(t.$column $operator p.$column)");
}

sub top { return "SELECT $_[0]{d} AS d, t.id FROM $_[0]{from} WHERE $_[0]{where} AND $_[1] ORDER BY 1 LIMIT $_[0]{k}"; }

# Each takes the parts of a search.
my %kinds = (
	'top k' => sub { some_of("SELECT $_->{d}, t.id, 0 FROM $_->{from} WHERE $_->{where}", $_->{k}) },
	'top k under a threshold' => sub {
		some_of("SELECT $_->{d}, t.id, 0 FROM $_->{from} WHERE $_->{where} AND $_->{threshold}", $_->{k}, 1);
	},
	'top k within another radius' => sub {
		my $other = pick(grep { $_ != $_[0]{metric} } @metrics);

		some_of("SELECT $_->{d}, t.id, 0 FROM $_->{from} WHERE " . within($other, random_query($other)), $_->{k});
	},
	'top k of a join' => sub {
		some_of("SELECT $_->{d}, t.id, g.number FROM $_->{from} @{[ random_join() ]} WHERE $_->{where}", $_->{k});
	},
	'top k by similarity' => sub {
		my $threshold = pick('true', 'true', $_->{threshold});

		some_of("SELECT @{[ random_similarity()->($_->{d}) ]}, t.id, 0 FROM $_->{from} WHERE $_->{where} AND $threshold",
			$_->{k}, $threshold ne 'true', pick('DESC', 'DESC NULLS LAST'));
	},
	'top k for a joined query' => sub {
		my ($column, $operator) = @{ $_->{metric} }{qw(column operator)};
		my $id = "{@{[ number(4500) ]}::int}";
		my $queries = pick("items AS p ON p.id = $id", "items AS p ON p.id IN ($id, 211) AND p.id <> t.id",
			'probes AS p ON p.id > 3', '(SELECT * FROM probes ORDER BY id DESC LIMIT 1) AS p ON p.id <> t.tenant');

		some_of("SELECT t.$column $operator p.$column, t.id, p.id FROM $_->{from} JOIN $queries WHERE $_->{where}",
			$_->{k}, 0, pick('', 'NULLS FIRST'));
	},
	'thresholds' => sub {
		same("SELECT t.id, $_->{d} FROM $_->{from} WHERE $_->{where} AND $_->{threshold} ORDER BY t.id");
	},
	'pages' => \&pages,
	'set operations' => sub {
		my $top = '(' . top($_, pick('true', $_->{threshold})) . ')';

		no_rows(pick("$top EXCEPT $top", "$top EXCEPT ALL ($top INTERSECT $top)",
			"($top UNION $top) EXCEPT ALL $top"));
	},
	'ranks of a top k' => sub {
		no_rows("SELECT * FROM (SELECT d, lag(d) OVER (ORDER BY d) AS before, rank() OVER (ORDER BY d) AS rank,
			rank() OVER (ORDER BY d + 0) AS right_rank FROM (@{[ top($_, pick('true', $_->{threshold})) ]}) AS s) AS r
			WHERE d < before OR rank <> right_rank");
	},
	'lateral top k' => sub {
		my $d = "t.$_->{metric}{column} $_->{metric}{operator} p.$_->{metric}{column}";
		my $correlated = pick('true', 'true', 't.doc = p.id', 't.doc IN (SELECT id FROM docs WHERE owner = p.id)');

		same_set("SELECT p.id, cardinality(a), a = ARRAY(SELECT unnest(a) ORDER BY 1) FROM probes AS p,
			LATERAL (SELECT ARRAY(SELECT $d FROM $_->{from} WHERE $_->{where} AND $correlated ORDER BY 1
				LIMIT nullif(p.id, 6) * 20)) AS s (a)");
	},
	'whole orderings' => sub {
		my $rest = pick('', 'LIMIT {NULL::int}', 'OFFSET 20');

		same("SELECT $_->{d} FROM $_->{from} WHERE $_->{where} AND @{[ pick('true', $_->{threshold}) ]} ORDER BY 1 $rest");
	},
	'ties' => sub {
		same_set("SELECT t.id FROM $_->{from} WHERE $_->{where} ORDER BY $_->{d} FETCH FIRST $_->{k} ROWS WITH TIES");
	},
	'cursors' => sub {
		same_script("DECLARE c @{[ pick('', 'SCROLL') ]} CURSOR FOR SELECT $_->{d} FROM $_->{from} WHERE $_->{where}
			ORDER BY 1; FETCH $_->{k} FROM c; MOVE 30 IN c; FETCH 100 FROM c;");
	},
	'radii' => sub {
		my $metric = pick(@metrics);
		my $other = pick('true', 'true', within($metric, random_query($metric)), "NOT $_->{threshold}");

		same("SELECT t.id, $_->{d} FROM $_->{from} WHERE $_->{where} AND $_->{within} AND $other
			ORDER BY t.id @{[ pick('', 'LIMIT 10') ]}");
	},
	'radius joins' => sub {
		my $near = near_probe($_) . " AND $_->{where}";

		same_set(pick("SELECT p.id, t.id FROM probes AS p JOIN $_->{from} ON $near",
			"SELECT p.id, t.id FROM probes AS p LEFT JOIN $_->{from} ON $near AND t.tenant = p.id",
			"SELECT p.id FROM probes AS p WHERE NOT EXISTS (SELECT FROM $_->{from} WHERE $near)",
			"SELECT p.id, (SELECT count(*) FROM $_->{from} WHERE $near) FROM probes AS p"));
	},
	'joins on the distance' => sub {
		same("SELECT count(*) FROM $_->{from} JOIN (SELECT DISTINCT $_->{d} AS d FROM items AS t WHERE t.tenant = 1) AS o
			ON o.d = $_->{d} WHERE $_->{where}");
	},
	'windows' => sub {
		same("SELECT $_->{d}, count(*) OVER (ORDER BY $_->{d}) FROM $_->{from} WHERE $_->{where}
			ORDER BY 1 LIMIT {$_->{k}::int}");
	},
	'top k with ranks' => sub {
		my $rank = pick(qw(rank dense_rank)) . '() OVER';
		my $ranked = "SELECT $_->{d}, t.id, $rank (ORDER BY $_->{d}) FROM $_->{from} WHERE $_->{where}";

		return some_of("SELECT $_->{d}, t.id, sign($rank (ORDER BY $_->{d})) FROM $_->{from} WHERE $_->{where}", $_->{k})
		  if chance(0.4);
		no_rows("SELECT * FROM (SELECT place, $rank (ORDER BY d + 0) AS right_place
			FROM ($ranked ORDER BY @{[ pick('1', '3', '3, 2') ]} LIMIT {$_->{k}::int}) AS s (d, id, place)) AS r
			WHERE place <> right_place");
	},
	'top k of distinct rows' => sub {
		my $rows = "$_->{d}, t.id % 2700, 0 FROM $_->{from} @{[ pick('', random_join()) ]} WHERE $_->{where}";

		in_any_memory(some_of(pick("SELECT DISTINCT $rows", "SELECT $rows GROUP BY 1, 2"), $_->{k}));
	},
	'nearest groups' => \&nearest_groups,
	'other groups' => sub {
		my $rows = "FROM $_->{from} WHERE $_->{where}";

		same(pick("SELECT min($_->{d}) $rows", "SELECT DISTINCT ON (1) $_->{d}, t.id $rows ORDER BY 1, 2 LIMIT $_->{k}",
			"SELECT $_->{d}, count(*) $rows GROUP BY 1 ORDER BY 1 LIMIT $_->{k}"));
	},
	'row locks' => sub {
		same("SELECT $_->{d} FROM $_->{table} AS t WHERE $_->{where} ORDER BY 1 LIMIT @{[ min($_->{k}, 300) ]} FOR UPDATE");
	},
	'updates and deletes' => sub {
		my $near = near_probe($_) . " AND $_->{where}";

		same_set(pick("UPDATE $_->{table} AS t SET lang = 'new' WHERE $_->{within} AND $_->{where} RETURNING t.id, $_->{d}",
			"DELETE FROM $_->{table} AS t WHERE $_->{within} AND $_->{where} RETURNING t.id",
			"DELETE FROM $_->{table} AS t USING probes AS p WHERE $near RETURNING t.id",
			"DELETE FROM probes AS p WHERE NOT EXISTS (SELECT FROM $_->{from} WHERE $near) RETURNING p.id"));
	});

sub statement_kinds
{
	my @names = sort keys %kinds;

	return @names;
}

# Settings may change the plan, and which rows an approximate search misses, but nothing else.
sub random_case
{
	my ($kind) = @_;
	my $role = pick('', '', '', '', '', qw(by_tenant by_price by_tag by_owner));

	# Before PostgreSQL 18, plans that all have a disabled node tie, and pages would get any of them.
	my @disabled = grep { $kind ne 'pages' && chance(0.3) } qw(sort seqscan hashjoin hashagg material memoize);
	my @parallel = chance(0.05) ? qw(parallel_setup_cost min_parallel_table_scan_size) : ();
	my $case = do { local $_ = random_search(); $kinds{$kind}->($_) };

	$case->{kind} = $kind;
	$case->{indexed} = join(' ', 'SET LOCAL flash.recall = ' . pick(0.1, 0.5, 0.95) . ';',
		(map { "SET LOCAL enable_$_ = off;" } @disabled), (map { "SET LOCAL $_ = 0;" } @parallel), $case->{indexed});
	$case->{$_} = "SET LOCAL ROLE $role; $case->{$_}" for $role ? qw(indexed plain) : ();
	return $case;
}

1;
