"""The model in this process. Only these modules import torch and transformers."""
