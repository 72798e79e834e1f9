"""Data sets and their exact answers.  Nothing in this package knows PostgreSQL."""
