"""What people use today for whole-table work: a module for each peer of `bench whole`."""
