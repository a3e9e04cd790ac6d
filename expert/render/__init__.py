"""Results, questions and explanations as styled lines, shared by the front ends."""
