"""Example networks; see README.md in this folder for their source and licence."""
