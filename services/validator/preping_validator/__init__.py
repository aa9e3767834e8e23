"""The validator: scores, and the evidence for them."""
