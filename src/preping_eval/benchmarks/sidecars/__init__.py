"""Scripts for another interpreter. They import nothing of ours."""
