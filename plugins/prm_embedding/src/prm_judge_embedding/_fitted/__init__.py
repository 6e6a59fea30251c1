"""The `fit` command, and the `fitted` judge that it makes."""
