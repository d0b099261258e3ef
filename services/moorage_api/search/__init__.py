"""Filters, sorts and counts jobs by scanning their columns, which suits any combination."""
