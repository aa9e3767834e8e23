"""Measuring playbooks: evaluation, the method's variants, and benchmark adapters."""
