"""Samples, as monitoring systems send them: one value of one series at one time. From their bytes to rows."""
