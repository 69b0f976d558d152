"""Runs a graph of nodes, in one process or many."""
