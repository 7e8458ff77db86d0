"""Formulas: their tree, parser and evaluator, guards on them, and the solver that finds a fix."""
