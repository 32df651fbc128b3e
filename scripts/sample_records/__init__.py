"""The records that `scripts/samples` stores, with a module for each workflow."""
