# ./dev demo: searches Fashion-MNIST (Zalando Research) in a throw-away cluster.

readonly FASHION=/usr/share/datasets/fashion-mnist
readonly DEMO_QUERIES=100

# copy_images TABLE SET COUNT: loads (id, label, pixels) from a pair of IDX files.
copy_images() {
	perl tools/idx-to-copy.pl "$3" <(zcat "$FASHION/$2-labels-idx1-ubyte.gz") \
		<(zcat "$FASHION/$2-images-idx3-ubyte.gz") |
		demo_psql --command "COPY $1 FROM STDIN (FORMAT binary)"
}

demo_psql() {
	"$bindir/psql" --no-psqlrc --quiet --set ON_ERROR_STOP=1 --pset pager=off --pset footer=off "$@"
}

run_demo() {
	need dataset-fashion-mnist
	[[ -d $FASHION ]] || die "the demo needs $FASHION, from Debian's dataset-fashion-mnist"
	stage
	make_scratch
	start_cluster shared_buffers=512MB max_wal_size=2GB

	say "loading Fashion-MNIST into $("$PG_CONFIG" --version)"
	demo_psql --file tools/demo-tables.sql
	copy_images items train 60000
	copy_images queries t10k "$DEMO_QUERIES"
	demo_psql --file tools/demo.sql
}
