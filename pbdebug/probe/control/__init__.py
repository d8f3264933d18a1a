"""Holds the play, and answers and obeys pbdebug while it is held."""
