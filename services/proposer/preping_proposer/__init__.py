"""The proposer: what to practise next, and keeping a run moving."""
