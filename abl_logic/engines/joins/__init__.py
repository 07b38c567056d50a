"""Sums over programs that branch like a tree, which no one order of variables suits."""
