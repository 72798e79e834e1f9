\echo Use "ALTER EXTENSION flash_pgvector UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs this script too, after that of 1.0.
