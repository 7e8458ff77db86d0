"""Spans, quantities, formulas, verdicts, the solver and findings. No I/O."""
