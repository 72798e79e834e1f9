"""A module for each suite: add_arguments(parser) and run(context).  __main__ lists them."""
