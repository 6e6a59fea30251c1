"""What the judges that ask a model server share. It comes with prm-judge, and has no hooks."""
