"""`prmjudge doctor`: check the machine and the judge before a long run."""
