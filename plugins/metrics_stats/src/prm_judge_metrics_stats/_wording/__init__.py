"""The answers as sentences, tables and warnings."""
