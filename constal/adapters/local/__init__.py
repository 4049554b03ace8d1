from constal.adapters.local.model import LocalModel

__all__ = ["LocalModel"]
