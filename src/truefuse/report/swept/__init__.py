"""A measure against the settings that a sweep varies, in figures and in words."""
