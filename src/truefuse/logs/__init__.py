"""What the library offers for a log: `check`, `fit`, and what they return and save."""
