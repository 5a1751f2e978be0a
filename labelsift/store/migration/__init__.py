"""Bringing a store of an earlier format to the present one. No other code knows the earlier formats."""
