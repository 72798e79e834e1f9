\echo Use "CREATE EXTENSION flash" to load this file. \quit
