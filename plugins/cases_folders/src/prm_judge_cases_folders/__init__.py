"""Cases from LeRobot datasets and benchmark folders."""
