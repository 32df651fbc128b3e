"""The data behind `scripts/measure-rival`."""
