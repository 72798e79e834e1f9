"""The benchmark of flash.  README.md, beside this file, says how to run it."""
