"""A draft contract from sample events. The samples pass it, and it quotes no personal value."""

from registry.authoring.inference.draft import Draft, infer_contract
from registry.authoring.inference.samples import Samples, sample_file

__all__ = ["Draft", "Samples", "infer_contract", "sample_file"]
