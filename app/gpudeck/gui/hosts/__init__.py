"""What can be done with hosts: adding, importing, logging in, running a command."""
