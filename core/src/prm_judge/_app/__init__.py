"""The jobs that the commands do, put together from the layers below."""
